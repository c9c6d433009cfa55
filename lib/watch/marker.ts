import { epochSeconds } from '../system/clock.ts';
import { readLine } from '../system/disk.ts';
import type { Context } from '../task/home.ts';

// A time further ahead than this was written before the clock was set back, and must not silence a schedule.
const FUTURE_TOLERANCE_MS = 60_000;

export class Marker {
  constructor(
    private readonly context: Context,
    readonly path: string,
  ) {}

  exists(): boolean {
    return this.context.disk.stat(this.path) !== undefined;
  }

  text(): string {
    return this.exists() ? readLine(this.context.disk, this.path) : '';
  }

  /** Undefined unless it holds a whole number. */
  number(): number | undefined {
    const text = this.text();
    return /^\d+$/.test(text) ? Number(text) : undefined;
  }

  /** Milliseconds since it was written. Infinite if it is absent. */
  age(): number {
    const found = this.context.disk.stat(this.path);
    const age = found ? this.context.clock.now() - found.modifiedMs : Infinity;
    return age < -FUTURE_TOLERANCE_MS ? Infinity : Math.max(0, age);
  }

  /** Milliseconds since the time that `stamp` wrote into it. Undefined if it holds no time that has passed. */
  stampAge(): number | undefined {
    const age = epochSeconds(this.context.clock) - (this.number() ?? Infinity);
    return age >= 0 ? age * 1000 : undefined;
  }

  write(text: string): void {
    this.context.disk.replace(this.path, text);
  }

  /** Leaves the file alone if it says this already. */
  update(text: string): void {
    if (!this.exists() || this.text() !== text.trim()) this.write(text);
  }

  stamp(): void {
    this.write(`${epochSeconds(this.context.clock)}\n`);
  }

  touch(): void {
    this.context.disk.touch(this.path);
  }

  remove(): void {
    if (this.exists()) this.context.disk.remove(this.path);
  }
}

export function marker(context: Context, name: string): Marker {
  return new Marker(context, `${context.home.state}/${name}`);
}

/** The away-mode daemon is doing the triage, so it wants every wake. */
export function isAway(context: Context): boolean {
  return marker(context, '.afk').exists();
}
