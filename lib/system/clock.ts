import { type CpuInfo, cpus } from 'node:os';
import { setTimeout } from 'node:timers/promises';

/** A moment that another process can measure from. */
export interface Instant {
  /** Wall time in ISO 8601, for people. */
  readonly at: string;
  readonly boot: string;
  /** Milliseconds for which the machine had been awake. */
  readonly awake: number;
}

export interface Clock {
  /** Wall time in epoch milliseconds. It can jump, so it is never evidence against a worker. */
  now(): number;
  mark(): Instant;
  /** Milliseconds for which the machine has been awake since then. */
  since(instant: Instant): number;
  /** An abort ends the sleep early, and is no error. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

export function createClock(boot: () => string, awake: () => number = awakeByTimer): Clock {
  return {
    now: Date.now,
    mark: () => ({ at: new Date().toISOString(), boot: boot(), awake: awake() }),
    since: (instant) => (instant.boot === boot() ? Math.max(0, awake() - instant.awake) : awake()),
    sleep: (milliseconds, signal) => setTimeout(milliseconds, undefined, { signal }).catch(() => {}),
  };
}

/** On Linux this timer stands still while the machine sleeps. */
export function awakeByTimer(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

/** On macOS Node's timer runs on through sleep, but a processor is charged only for time spent awake. */
export function awakeByProcessors(processors: readonly Pick<CpuInfo, 'times'>[] = cpus()): number {
  if (processors.length === 0) throw new Error('the system does not report its processors');
  // The longest, as a core that was switched off for a while falls behind.
  return Math.max(...processors.map(({ times }) => times.user + times.nice + times.sys + times.idle));
}

/** Looks until there is an answer or the time is up: at once, then soon, then less and less often. */
export async function waitFor<T>(
  clock: Clock,
  timeoutMs: number,
  look: () => T | undefined | false | Promise<T | undefined | false>,
): Promise<T | undefined> {
  const start = clock.mark();
  for (;;) {
    // Read before looking, so that a process that was suspended past its deadline still looks once more.
    const waited = clock.since(start);
    const answer = await look();
    if (answer !== undefined && answer !== false) return answer;
    if (waited >= timeoutMs) return undefined;
    await clock.sleep(Math.min(Math.max(2, waited / 10), 250, timeoutMs - waited));
  }
}

/** For the part of a `waitFor` that starts a program. It runs ever more rarely, and in between gives no answer. */
export function sparingly<T>(clock: Clock, look: () => Promise<T>): () => Promise<T> | undefined {
  const start = clock.mark();
  let dueMs = 0;
  return () => {
    const waited = clock.since(start);
    if (waited < dueMs) return undefined;
    dueMs = waited + Math.min(Math.max(100, waited), 500);
    return look();
  };
}

export function epochSeconds(clock: Clock): number {
  return Math.floor(clock.now() / 1000);
}

/** UTC in whole seconds, as FirstMate writes it. */
export function timestamp(clock: Clock): string {
  return new Date(clock.now()).toISOString().replace(/\.\d+Z$/, 'Z');
}
