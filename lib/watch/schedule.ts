// What the watcher has to look at, and when. File events and observers put things on it; the loop takes them off.
import type { Clock, Instant } from '../system/clock.ts';

/** `signals` and `worker` concern one task. The others concern the home, and have the id ''. */
export type Topic = 'poll' | 'queue' | 'signals' | 'worker' | 'recoveries' | 'host' | 'background';

export class Agenda {
  private readonly start: Instant;
  private readonly due = new Map<Topic, Map<string, number>>();
  private sleeper: AbortController | undefined;

  constructor(private readonly clock: Clock) {
    this.start = clock.mark();
  }

  /** Of two times for one thing, the earlier stands. */
  add(topic: Topic, id = '', inMs = 0): void {
    const times = this.due.get(topic) ?? new Map<string, number>();
    times.set(id, Math.min(times.get(id) ?? Infinity, this.now() + inMs));
    this.due.set(topic, times);
    this.sleeper?.abort();
  }

  has(topic: Topic, id = ''): boolean {
    return this.due.get(topic)?.has(id) ?? false;
  }

  /** Removes what has come due, and returns its ids. */
  take(topic: Topic): string[] {
    const now = this.now();
    const ids: string[] = [];
    for (const [id, time] of this.due.get(topic) ?? []) if (time <= now) ids.push(id);
    for (const id of ids) this.due.get(topic)?.delete(id);
    return ids;
  }

  /** Until something is due. It always lets file events and signals in first. */
  async wait(): Promise<void> {
    do {
      this.sleeper = new AbortController();
      await this.clock.sleep(Math.max(0, this.earliest() - this.now()), this.sleeper.signal);
    } while (this.earliest() > this.now());
    this.sleeper = undefined;
  }

  private earliest(): number {
    let earliest = Infinity;
    for (const times of this.due.values())
      for (const time of times.values()) earliest = Math.min(earliest, time);
    return earliest;
  }

  private now(): number {
    return this.clock.since(this.start);
  }
}
