// The files of this folder are the state machine. They read and edit a run, and touch nothing else.
import { listPaths } from '../../system/git-status.ts';
import type { Approval, Episode, Operation, PickedCommit, Run, Stop } from '../run.schema.ts';

export const SLOTS_PER_EPISODE = 4;

/** What the options of `run` choose. */
export type RunAim = Pick<Run, 'remote' | 'base' | 'branch' | 'pr' | 'instruction_file'>;
export type RunOrigin = RunAim &
  Pick<Run, 'id' | 'ordinal' | 'task' | 'home' | 'worktree' | 'head' | 'limits'>;

/** The remote at one moment. */
export interface RemoteView {
  readonly base: string;
  readonly tip: string;
  /** Where the branch's destination has it, if it has it. */
  readonly branchTip: string | null;
}

export function newRun(origin: RunOrigin): Run {
  return {
    version: 1,
    ...origin,
    seq: 0,
    status: 'active',
    released_to: null,
    driver: null,
    passes: [],
    base_sync: { tip: null, behind: 0, attempts: 0 },
    resource_block: null,
    resumptions: [],
    gate: null,
    e2e: null,
    verification_history: [],
    reviews: [],
    gate_fixes: [],
    review_fixes: [],
    rebase_fixes: [],
    repair_grants: [],
    push: null,
    outbox: [],
    imported: null,
    base_sync_recovery: {
      episodes: [newEpisode(0, 'initial')],
      operations: [],
      stop: null,
      stops: [],
      renewals: [],
      authorizations: [],
    },
  };
}

export function newEpisode(id: number, reason: string, limit = SLOTS_PER_EPISODE): Episode {
  const noProgress = { synced_head: null, last_sync_head: null, boundary: null, prior_boundaries: [] };
  return { id, reason, used: 0, limit, ...noProgress };
}

export function isFinal({ status }: Run): boolean {
  return status !== 'active' && status !== 'stopped' && status !== 'waiting';
}

export function statusOf(run: Run): Run['status'] {
  if (isFinal(run)) return run.status;
  if (currentStop(run)) return 'stopped';
  return run.resource_block ? 'waiting' : 'active';
}

export function currentEpisode(run: Run): Episode {
  return lastOf(run.base_sync_recovery.episodes);
}

export function currentStop(run: Run): Stop | null {
  return run.base_sync_recovery.stop;
}

export function pendingOperation(run: Run): Operation | undefined {
  return run.base_sync_recovery.operations.findLast(({ finished }) => !finished);
}

/** For the steps of a rebase, which run only while an operation is pending. */
export function operationOf(run: Run): Operation {
  const operation = pendingOperation(run);
  if (operation === undefined) throw new Error(`run ${run.id} has no pending operation`);
  return operation;
}

export function pendingApproval(run: Run): Approval | undefined {
  return run.base_sync_recovery.authorizations.findLast(({ consumed }) => !consumed);
}

export function lastPass(run: Run): number {
  return run.passes.at(-1)?.index ?? 0;
}

export function baseName({ remote, base }: Pick<Run, 'remote' | 'base'>): string {
  return `${remote}/${base}`;
}

export function destinationName({ destination, remote, branch }: Run): string {
  return destination ?? `${remote}/${branch}`;
}

/** What was seen at one destination says nothing of another. */
export function noteRemoteBranch(run: Run, destination: string, tip: string | null): void {
  const earlier = destination === destinationName(run) ? (run.seen ?? []) : [];
  Object.assign(run, { destination, seen: [...new Set([...earlier, ...(tip ? [tip] : [])])] });
}

/** What a rebase keeps of a commit, even one whose conflict was resolved. */
export function identityOf({ author, date, subject }: PickedCommit): string {
  return `${author}\n${date}\n${subject}`;
}

export function short(commit: string): string {
  return commit.slice(0, 12);
}

export function describeCommits(commits: readonly PickedCommit[]): string {
  return listPaths(
    commits.map(({ id, subject }) => `${short(id)} (${subject})`),
    10,
  );
}

export function lastOf<T>(list: readonly T[]): T {
  const last = list.at(-1);
  if (last === undefined) throw new Error('a list that is never empty is empty');
  return last;
}

export type StopCause = Pick<Stop, 'kind' | 'detail'> & Partial<Pick<Stop, 'tip' | 'check' | 'conflict'>>;

/** Stops the run at its HEAD. If that stop already stands, only its detail is brought up to date. */
export function raiseStop(run: Run, cause: StopCause, at: string): void {
  const { base_sync_recovery: recovery, base_sync, head, seq } = run;
  const current = currentStop(run);
  const isSame = (other: Stop): boolean => other.kind === cause.kind && other.head === head;
  const facts = cause.conflict && { conflict: cause.conflict };
  if (current && isSame(current)) {
    Object.assign(current, { detail: cause.detail, ...facts });
    return;
  }
  const stop: Stop = {
    kind: cause.kind,
    head,
    tip: cause.tip ?? base_sync.tip,
    attempts: base_sync.attempts,
    detail: cause.detail,
    at,
    seq,
    unverified_sync: isUnverifiedSync(run),
    check: cause.check ?? null,
    rejection: current?.kind === cause.kind ? current.rejection : null,
    ...facts,
  };
  recovery.stop = stop;
  if (!recovery.stops.some(isSame)) recovery.stops.push({ ...stop });
}

/** Clears the current stop if it is of one of these kinds. It stays in the list of stops. */
export function clearStop(run: Run, ...kinds: Stop['kind'][]): void {
  const stop = currentStop(run);
  if (stop && kinds.includes(stop.kind)) run.base_sync_recovery.stop = null;
}

export function finishRun(run: Run, status: 'ready' | 'rebased' | 'already_in_base' | 'superseded'): void {
  run.base_sync_recovery.stop = null;
  run.resource_block = null;
  run.status = status;
}

function isUnverifiedSync(run: Run): boolean {
  const gates = [run.gate, ...run.verification_history.filter(({ check }) => check === 'gate')];
  const wasGated = gates.some((gate) => gate?.head === run.head);
  return currentEpisode(run).last_sync_head === run.head && !wasGated && run.base_sync.behind > 0;
}
