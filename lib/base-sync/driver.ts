// Who is at work on a run. A pass that was killed can leave commands behind that still write.
import { type Driver, identify, ownIdentity, probeDriverGone } from '../custody/identity.ts';
import { no, type Probe } from '../custody/probe.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import type { Environment, System } from '../system/system.ts';
import { isSharedDaemon } from '../worker/marks.ts';
import type { Pass } from './pass.ts';
import type { Run } from './run.schema.ts';
import { lastPass } from './state/run.ts';

const MARK = 'FM_BASE_SYNC_DRIVER';
// Long enough for a Git command that lost its driver to finish.
const STRAGGLER_WAIT_MS = 5000;
// Cron can start passes on a stopped run for ever.
const PASSES_KEPT = 200;

export function openPass(run: Run, { processes }: System, at: string): void {
  closeAbandonedPass(run);
  const opened = { index: lastPass(run) + 1, started_at: at, end: null };
  run.passes = [...run.passes, opened].slice(-PASSES_KEPT);
  run.driver = { identity: ownIdentity(processes), children: [] };
}

export function closePass(run: Run): void {
  for (const pass of run.passes) pass.end ??= 'recorded';
  run.driver = null;
}

/** For a run whose driver is proven gone. */
export function closeAbandonedPass(run: Run): void {
  for (const pass of run.passes) pass.end ??= 'unrecorded';
  run.driver = null;
}

/** Every program that a pass starts inherits this, so it can be found even if it was never recorded. */
export function driverEnvironment({ id, driver }: Run): Environment {
  return { FM_BASE_SYNC_RUN: id, [MARK]: driver ? markOf(driver) : undefined };
}

export function recordChild({ place, ledger, track }: Pass, pid: number): void {
  const child = identify(place.processes, pid);
  if (child) ledger.save((run) => run.driver?.children.push(child));
  track(pid);
}

export async function requireDriverGone(system: System, { id, driver, worktree }: Run): Promise<void> {
  if (driver === null) return;
  const probe = (): Probe => probeAllGone(system, driver, worktree);
  if (await waitFor(system.clock, STRAGGLER_WAIT_MS, () => probe().answer === 'yes')) return;
  throw new Refusal(
    'driver-alive',
    `an earlier pass of run ${id} may still write: ${probe().reason}; nothing was changed, wait for it or end it`,
  );
}

function probeAllGone({ processes }: System, driver: Driver, worktree: string): Probe {
  const recorded = probeDriverGone(processes, driver);
  if (recorded.answer !== 'yes' || driver.identity.boot !== processes.boot()) return recorded;
  const living = processes.list().filter(({ state }) => state !== 'zombie');
  const details = processes.inspect(
    living.map(({ pid }) => pid),
    worktree,
  );
  const straggler = living.find(
    (entry) =>
      details.get(entry.pid)?.environment.get(MARK) === markOf(driver) && !isSharedDaemon(processes, entry),
  );
  if (straggler === undefined) return recorded;
  return no('driver-alive', `pid ${straggler.pid} (${straggler.name}), which it started, is still running`);
}

function markOf({ identity }: Driver): string {
  return `${identity.pid}@${identity.start}`;
}
