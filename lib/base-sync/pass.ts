// A pass is one process at work on one run. It takes the task's custody, the worktree's lock and the run's lease,
// and makes sure that neither an earlier pass nor the task's worker is still writing.

import { ownerIn, type Workplace, withWorkplace } from '../branch/workplace.ts';
import { type Driver, identify, ownIdentity, probeDriverGone } from '../custody/identity.ts';
import { no, type Probe } from '../custody/probe.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { readWorktree, type WorktreeState, whyUnclean } from '../system/git-status.ts';
import { ancestorsOf } from '../system/processes.ts';
import type { Environment, System } from '../system/system.ts';
import type { TrackChild } from '../task/custody.ts';
import { ALONE } from '../task/host.ts';
import { TERMINALS } from '../terminal/table.ts';
import { serviceMatcher } from '../worker/programs.ts';
import { asOutage } from './outage.ts';
import type { Run } from './run.schema.ts';
import { readSettings, type SyncSettings } from './settings.ts';
import { lastPass } from './state/run.ts';
import { RunJournal, readLatestRun, runPath } from './store.ts';

/** What a verb has in hand once it holds the worktree. */
export interface Access {
  readonly place: Workplace;
  readonly settings: SyncSettings;
  readonly track: TrackChild;
}

/** One process at work on one run. */
export interface Pass extends Access {
  readonly journal: RunJournal;
}

export type OnBranch = WorktreeState & { readonly head: string; readonly branch: string };

const LOCK_WAIT_MS = 5000;
const MARK = 'FM_BASE_SYNC_DRIVER';
// Long enough for a Git command that lost its driver to finish.
const STRAGGLER_WAIT_MS = 5000;
// Cron can start passes on a stopped run for ever.
const PASSES_KEPT = 200;

/** `latest` is read under the lock, and nothing that its last pass started is still running. */
export async function withAccess<T>(
  given: Workplace,
  verb: string,
  work: (access: Access, latest: Run | undefined) => Promise<T>,
): Promise<T> {
  const place = recallOwner(given);
  const settings = await readSettings(place);
  const request = { purpose: `fm-base-sync ${verb}`, waitMs: LOCK_WAIT_MS };
  try {
    return await withWorkplace(place, request, async (track) => {
      const latest = readLatestRun(place);
      if (latest) await requireDriverGone(place, latest);
      return work({ place, settings, track }, latest);
    });
  } catch (error) {
    throw asOutage(error) ?? error;
  }
}

export function withLease<T>(access: Access, id: string, work: (pass: Pass) => Promise<T>): Promise<T> {
  const { place } = access;
  const lease = { rank: 'run', path: runPath(place.repository, id, 'lease'), waitMs: LOCK_WAIT_MS } as const;
  return place.locks.with(lease, () => work({ ...access, journal: new RunJournal(place, id) }));
}

/** Where a run's task lives, so that a later pass without FM_HOME still takes its custody. */
export function ownership({ owner }: Workplace): Pick<Run, 'task' | 'home'> {
  if (owner === undefined) return { task: null, home: null };
  const { home } = owner.context;
  return { task: owner.task.id, home: { ...home, checkout: home.checkout ?? null } };
}

/** A run that had no task is not transferred by getting one: that would be a way to a fresh budget. */
export function isTransferred({ owner }: Workplace, { task }: Run): boolean {
  return task !== null && task !== owner?.task.id;
}

export function requireSameOwner(place: Workplace, run: Run): void {
  if (!isTransferred(place, run)) return;
  const now = place.owner ? `now belongs to task ${place.owner.task.id}` : 'no longer belongs to it';
  const message = `run ${run.id} is for task ${run.task}, but ${run.worktree} ${now}; nothing was changed, \`fm-base-sync run --new\` replaces the run`;
  throw new Refusal('other-task', message);
}

function recallOwner(place: Workplace): Workplace {
  const home = place.owner ? undefined : readLatestRun(place)?.home;
  if (!home) return place;
  // Custody and wakes are the same under every host.
  const context = {
    ...place,
    home: { ...home, checkout: home.checkout ?? undefined },
    host: ALONE,
    terminals: TERMINALS,
  };
  return { ...place, owner: ownerIn(context, place.repository) };
}

export function openPass(run: Run, { processes }: System, at: string): void {
  closePass(run, 'unrecorded');
  const opened = { index: lastPass(run) + 1, started_at: at, end: null };
  run.passes = [...run.passes, opened].slice(-PASSES_KEPT);
  run.driver = { identity: ownIdentity(processes), children: [] };
}

/** `unrecorded` is for a pass whose driver is proven gone. */
export function closePass(run: Run, end: 'recorded' | 'unrecorded'): void {
  for (const pass of run.passes) pass.end ??= end;
  run.driver = null;
}

/** Every program that a pass starts inherits this, so it can be found even if it was never recorded. */
export function driverEnvironment({ id, driver }: Run): Environment {
  return { FM_BASE_SYNC_RUN: id, [MARK]: driver ? markOf(driver) : undefined };
}

export function recordChild({ place, journal, track }: Pass, pid: number): void {
  const child = identify(place.processes, pid);
  if (child) journal.save((run) => run.driver?.children.push(child));
  track(pid);
}

/** A pass that was killed can leave commands behind that still write. */
async function requireDriverGone(system: System, { id, driver, worktree }: Run): Promise<void> {
  if (driver === null) return;
  const probe = (): Probe => probeAllGone(system, driver, worktree);
  if (await waitFor(system.clock, STRAGGLER_WAIT_MS, () => probe().answer === 'yes')) return;
  const message = `an earlier pass of run ${id} may still write: ${probe().reason}; nothing was changed, wait for it or end it`;
  throw new Refusal('driver-alive', message);
}

function probeAllGone({ processes }: System, driver: Driver, worktree: string): Probe {
  const recorded = probeDriverGone(processes, driver);
  if (recorded.answer !== 'yes' || driver.identity.boot !== processes.boot()) return recorded;
  const living = processes.list().filter(({ state }) => state !== 'zombie');
  const pids = living.map(({ pid }) => pid);
  const details = processes.inspect(pids, worktree);
  const marked = living.filter(({ pid }) => details.get(pid)?.environment.get(MARK) === markOf(driver));
  const serviceOf = serviceMatcher(processes);
  const straggler = marked.find((entry) => !serviceOf(entry));
  if (straggler === undefined) return recorded;
  return no('driver-alive', `pid ${straggler.pid} (${straggler.name}), which it started, is still running`);
}

function markOf({ identity }: Driver): string {
  return `${identity.pid}@${identity.start}`;
}

/** Files are not changed under a worker that may be in a turn. The mark that it gives changes with its next turn. */
export async function requireWorkerAtRest(place: Workplace): Promise<string> {
  const { mark, obstacle } = await lookAtWorker(place);
  if (obstacle === undefined) return mark;
  const remedy = 'run this again once it is idle or has exited, or have the worker run it';
  throw new Refusal('worker-busy', `${obstacle}, so its files were not changed; ${remedy}`);
}

export async function hasWorkerRested(place: Workplace, since: string): Promise<boolean> {
  const { mark, obstacle } = await lookAtWorker(place);
  return obstacle === undefined && mark === since;
}

/** A worker that is itself the caller is no obstacle. */
async function lookAtWorker({
  owner,
  processes,
}: Workplace): Promise<{ mark: string; isCaller?: true; obstacle?: string }> {
  if (owner === undefined) return { mark: '' };
  const { context, task } = owner;
  const { isGone, lookAtAgent } = await import('../worker/agent.ts');
  const { mayBeAtWork, readActivity } = await import('../worker/activity.ts');
  const agent = await lookAtAgent(context, task);
  const callers = ancestorsOf(processes, processes.self);
  if (agent.state === 'alive' && callers.some(({ pid }) => pid === agent.identity.pid))
    return { mark: '', isCaller: true };
  const turn = readActivity(context, task);
  if (isGone(agent) || (turn.state === 'idle' && !mayBeAtWork(turn))) return { mark: turn.mark };
  const state = turn.state === 'busy' ? 'is in a turn' : `may be in a turn (${turn.reason})`;
  return { mark: turn.mark, obstacle: `the worker of task ${task.id} ${state}` };
}

/** Neither a run's own commands nor any task's worker may widen a budget. */
export async function requireOwner(place: Workplace, verb: string): Promise<void> {
  const { FM_BASE_SYNC_RUN: run, FM_TASK_ID: worker } = place.env;
  const refusal = (why: string): Refusal =>
    new Refusal(
      'not-the-owner',
      `\`${verb}\` is the owner's to give, and ${why}; nothing was changed, ask the owner`,
    );
  if (run !== undefined) throw refusal('FM_BASE_SYNC_RUN is set, so this was started by a run');
  if (worker) throw refusal(`this was started by the worker of task ${worker} (FM_TASK_ID)`);
  if ((await lookAtWorker(recallOwner(place))).isCaller)
    throw refusal("this was started by the task's worker");
}

export function requireBranch(worktree: string, state: WorktreeState): OnBranch {
  const { head, branch, operation } = state;
  if (head !== null && branch !== null) return { ...state, head, branch };
  const detached = operation ? `a ${operation} is under way` : 'HEAD is detached';
  const problem = branch === null ? detached : `${branch} has no commit yet`;
  const message = `${worktree} was left as it is, because ${problem}; check out a branch with commits`;
  throw new Refusal('no-branch', message);
}

export async function readRunBranch({ place, journal }: Pass): Promise<OnBranch> {
  return requireRunBranch(journal.run, await readWorktree(place, place.repository));
}

export function requireRunBranch(run: Run, state: WorktreeState): OnBranch {
  const found = requireBranch(run.worktree, state);
  if (found.branch === run.branch) return found;
  const remedy = `switch back, or replace the run with \`fm-base-sync run --new\``;
  const message = `run ${run.id} is for ${run.branch}, but ${run.worktree} is on ${found.branch} and was left as it is; ${remedy}`;
  throw new Refusal('other-branch', message);
}

export function requireClean(worktree: string, state: WorktreeState, when = ''): void {
  const problem = whyUnclean(state);
  if (problem === undefined) return;
  const remedy = 'commit, ignore or remove what is there, and run this again';
  throw new Refusal('unclean', `${worktree} was left as it is, because${when} ${problem}; ${remedy}`);
}
