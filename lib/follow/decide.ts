// What to do next for a followed task, from one look at it. Nothing here touches the world.
import { countOf } from '../system/text.ts';
import type {
  FeedbackState,
  Following,
  FollowSummary,
  Remark,
  SyncResult,
} from '../task/following.schema.ts';
import type { FailedCheck, Pull } from './pulls.ts';

export interface Situation {
  readonly id: string;
  readonly nowMs: number;
  readonly head: string;
  /** Undefined if there is no remote to have one. */
  readonly base: { readonly tip: string; readonly isInHead: boolean } | undefined;
  readonly pull: Pull | undefined;
  readonly feedback: FeedbackState | null;
  readonly sync: SyncResult | undefined;
  /** The same for as long as one sweep is open. */
  readonly openSweep: string | undefined;
  readonly worker: Worker;
  /** The inbox's newest record, and whether a person sent one since the last look. */
  readonly inbox: { readonly lastRecord: number; readonly personActed: boolean };
}

/** One that is `held` is stopped, paused or asking. A `busy` one is in a turn, or has an instruction to get to. */
export type Worker =
  | { readonly state: 'held' | 'busy'; readonly why: string }
  | { readonly state: 'free'; readonly movedMs: number };

/** Each of its keys is told once. */
export type Trouble = { readonly keys: readonly string[] } & (
  | { readonly kind: 'conflict' | 'red' | 'unpushed'; readonly sync: SyncResult }
  | { readonly kind: 'unmergeable' | 'sweep' }
  | { readonly kind: 'checks'; readonly checks: readonly FailedCheck[] }
  | { readonly kind: 'feedback'; readonly remarks: readonly Remark[] }
);

export interface Decision {
  /** To be stored before the step is taken. */
  readonly record: Following;
  readonly tell: readonly Trouble[];
  readonly isSyncDue: boolean;
}

export const MAX_INSTRUCTIONS = 3;
const RETRY_SYNC_MS = 300_000;
const PATIENCE_MS = 600_000;
// More than a pull request has items.
const REMEMBERED = 2000;

export const HEADLINES: Readonly<Record<Trouble['kind'], string>> = {
  conflict: 'the branch conflicts with its base',
  unmergeable: 'the pull request conflicts with its base',
  red: 'the gate is red on the new base',
  unpushed: 'the rebased branch is not pushed',
  checks: 'a check has failed',
  feedback: 'review feedback is waiting',
  sweep: 'a sweep of the feedback is unfinished',
};

export function decide(before: Following, seen: Situation): Decision {
  const { id, pull, worker, inbox, feedback } = seen;
  const wantsSync = seen.openSweep === undefined && isBehind(seen);
  const troubles = findTroubles(seen, wantsSync);
  const hasChecks = before.hasChecks || (pull !== undefined && pull.checks !== 'none');
  // For a moment after a push, a head has no checks yet.
  const hasPassed = pull?.checks === 'passed' || !hasChecks;
  const isGreen = troubles.length === 0 && hasPassed && !wantsSync && worker.state === 'free';
  const sent = isGreen || inbox.personActed ? 0 : before.sent;
  const record = { ...before, feedback, hasChecks, sent, lastRecord: inbox.lastRecord };
  const about = { pull_request: pull?.url ?? null, withheld: feedback?.withheld ?? [] };
  const say = (state: FollowSummary['state'], why: string, next_action: string | null = null): Decision => ({
    record: { ...record, summary: { state, why, next_action, ...about } },
    tell: [],
    isSyncDue: false,
  });
  const instruct = `fm-task-inbox send ${id} "<what to do>"`;

  if (pull?.state === 'MERGED') return say('merged', `${pull.url} is merged`);
  if (pull?.state === 'CLOSED')
    return say(
      'needs-you',
      `${pull.url} was closed unmerged`,
      `reopen it, or name another: fm-custody meta set ${id} pr=<url>`,
    );
  if (worker.state !== 'free') return say('following', worker.why);
  const untold = troubles.filter(({ keys }) => keys.some((key) => !before.told.includes(key)));
  if (untold.length > 0 && sent >= MAX_INSTRUCTIONS)
    return say(
      'needs-you',
      `${describe(troubles)}, after ${countOf(sent, 'instruction')} with no green head`,
      instruct,
    );
  // Before a synchronization, or a base that never rests would keep the feedback from the worker.
  if (untold.length > 0) {
    const told = [...new Set([...before.told, ...untold.flatMap(({ keys }) => keys)])].slice(-REMEMBERED);
    const { record: said } = say('following', `the worker has been told that ${describe(untold)}`);
    return {
      record: { ...said, told, toldAtMs: seen.nowMs, sent: sent + 1 },
      tell: untold,
      isSyncDue: false,
    };
  }
  const isLeft = troubles.length > 0 && seen.nowMs - Math.max(before.toldAtMs, worker.movedMs) >= PATIENCE_MS;
  const stop = seen.sync?.ending === 'stopped' && !isOutdated(seen.sync, seen) ? seen.sync.why : undefined;
  const resting = (): Decision => {
    if (isLeft) return say('needs-you', `${describe(troubles)}, and the worker has left it so`, instruct);
    if (stop) return say('needs-you', stop, `fm-base-sync run --task ${id}`);
    if (feedback?.blocked[0])
      return say('needs-you', 'the worker has left feedback to a person', `answer ${feedback.blocked[0]}`);
    if (troubles.length > 0) return say('following', `the worker has been told that ${describe(troubles)}`);
    return say('following', wantsSync ? 'its base has moved' : describeCalm(seen));
  };
  return { ...resting(), isSyncDue: wantsSync };
}

function isOutdated(sync: SyncResult, { head, base }: Situation): boolean {
  return sync.head !== head || sync.tip !== base?.tip;
}

/** A run that stopped is run again on a new head even if that has the base, to verify and push it. */
function isBehind(seen: Situation): boolean {
  const { base, sync, nowMs } = seen;
  if (base === undefined) return false;
  if (sync === undefined) return !base.isInHead;
  if (isOutdated(sync, seen)) return !base.isInHead || !['done', 'unpushed'].includes(sync.ending);
  return ['later', 'stopped'].includes(sync.ending) && Math.abs(nowMs - sync.atMs) >= RETRY_SYNC_MS;
}

function findTroubles(seen: Situation, wantsSync: boolean): Trouble[] {
  const { head, base, pull, sync, feedback, openSweep } = seen;
  const troubles: Trouble[] = [];
  const ending = sync?.head === head ? sync.ending : undefined;
  const isUnpushed = ending === 'unpushed' && pull !== undefined && pull.head !== head;
  // An open sweep ends first, and then base sync, which names the paths. GitHub's word lags behind a push.
  const isLeftToWorker =
    pull?.isConflicting &&
    openSweep === undefined &&
    !wantsSync &&
    ending !== 'stopped' &&
    !(pull.head === head && base?.isInHead);
  if (sync && ending === 'conflict' && !wantsSync)
    troubles.push({ kind: 'conflict', keys: [`conflict ${head} ${sync.tip}`], sync });
  else if (sync && ending === 'red') troubles.push({ kind: 'red', keys: [`red ${head}`], sync });
  else if (sync && isUnpushed) troubles.push({ kind: 'unpushed', keys: [`unpushed ${head}`], sync });
  else if (pull && isLeftToWorker)
    troubles.push({ kind: 'unmergeable', keys: [`conflict ${pull.head} ${pull.baseTip}`] });
  if (pull?.checks === 'failed')
    troubles.push({ kind: 'checks', keys: [`checks ${pull.head}`], checks: pull.failedChecks });
  if (openSweep !== undefined) troubles.push({ kind: 'sweep', keys: [`sweep ${openSweep}`] });
  else if (feedback?.unsettled.length) {
    const { unsettled: remarks } = feedback;
    troubles.push({ kind: 'feedback', keys: remarks.map(({ digest }) => digest), remarks });
  }
  return troubles;
}

function describe(troubles: readonly Trouble[]): string {
  return troubles.map(({ kind }) => HEADLINES[kind]).join(' and ');
}

function describeCalm({ base, pull, sync }: Situation): string {
  if (base === undefined) return 'it has no base on a remote that can be read';
  if (sync?.ending === 'later') return `its base has moved, and the rebase has to wait: ${sync.why}`;
  if (pull === undefined) return 'it has no pull request yet';
  return pull.checks === 'running'
    ? 'its checks are running'
    : 'its pull request waits for a review or a merge';
}
