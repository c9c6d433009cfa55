// What a successor has done. It takes no lock and changes nothing of ours.
import { askGate, evidencedCriteria } from '../claims/completion.ts';
import type { Backlog } from '../inbox/backlog.ts';
import { listPending, locateRecord, readExpectation, recordPath } from '../inbox/records.ts';
import { digestOfFile, fingerprintAgain } from '../lifecycle/relaunch/preserve.ts';
import type { Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import { listPaths } from '../system/git-status.ts';
import type { Context } from '../task/home.ts';
import { durationSetting } from '../task/settings.ts';
import { isWorkerLine, statusLinesFrom, statusVerb } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { lookAtComposer } from '../worker/screen.ts';
import type { Observation } from './observe.ts';

/** What has become of a bound successor and its instruction. */
export interface Progress {
  /** Someone else has relaunched or ended the worker, or the machine was restarted. */
  readonly replaced: boolean;
  readonly gatePassed: string | undefined;
  readonly handled: 'no' | 'by-successor' | 'before-launch';
  readonly effect: string | undefined;
  /** Its turn has ended on this `failed` or `blocked` line. */
  readonly gaveUp: string | undefined;
  /** Its last line, if that is `done`. */
  readonly finished: string | undefined;
  readonly hasCalled: boolean;
  readonly gone: boolean;
  readonly dialog: string | undefined;
  readonly step: Backlog['step'] | undefined;
  readonly tookTurns: boolean;
  /** The window has run out, and no turn holds it open. */
  readonly outOfTime: boolean;
}

/** What a transaction that reached `bound` is sure to hold. */
type Bound = { [Key in 'grounds' | 'preserved' | 'boundAt' | 'to']: NonNullable<Transaction[Key]> };

const COMMAND_MS = 60_000;
const GIVING_UP = ['failed', 'blocked'];

export function verifyWindowMs({ env }: Context): number {
  return durationSetting(env, 'FM_RECOVERY_VERIFY_SECS');
}

/** `waitedMs` is read before the worker is seen, so that whatever happened before time ran out has been. */
export async function observeProgress(
  context: Context,
  seen: Observation,
  state: Bound,
  waitedMs: number,
): Promise<Progress> {
  const { task, agent, activity, backlog, end } = seen;
  const { grounds, preserved } = state;
  const { record } = grounds;
  const isBusy = activity.state === 'busy' && !isGone(agent);
  const isHandled = record === null ? false : locateRecord(context, task.id, record)?.handled;
  const wasPending = preserved.pending.some(({ name }) => name === record);
  const gate = await askGate(
    context,
    task,
    Math.max(grounds.recordWrittenMs, pendingSince(context, task, record)),
  );
  const composer =
    !isHandled &&
    agent.state === 'alive' &&
    agent.pane &&
    (await lookAtComposer(context, task, agent.pane).catch(() => undefined));
  const lines = newLines(context, task, state);
  const isLeft = seen.isTended && (end?.by === 'shutdown' || (end?.by === 'person' && record === null));
  // An error of the provider's is not the successor's.
  const isExcused = agent.state === 'unknown' || (seen.isTended && activity.ending?.why === 'error');
  return {
    // A record that someone deleted is withdrawn, not handled.
    replaced:
      task.generation !== state.to.id || wasExited(context, task) || isHandled === undefined || isLeft,
    gatePassed: gate.passes === 'yes' ? gate.reason + describeUnread(context, task) : undefined,
    handled: isHandled ? (wasPending ? 'by-successor' : 'before-launch') : 'no',
    effect:
      isHandled || record === null
        ? await findEffect(context, task, state).catch(() => undefined)
        : undefined,
    gaveUp: isBusy ? undefined : findLast(lines, GIVING_UP),
    finished: findLast(lines, ['done']),
    hasCalled:
      activity.calledMs !== undefined ||
      activity.movedMs !== undefined ||
      (activity.hasBegun && activity.ending?.why !== 'no-model-call'),
    gone: isGone(agent),
    dialog: composer && composer.state === 'dialog' ? composer.text : undefined,
    step: isExcused && backlog?.step === 'ignored' ? undefined : backlog?.step,
    tookTurns: (backlog?.ladder.answered ?? 0) > 0,
    outOfTime: !isExcused && waitedMs >= Math.max(verifyWindowMs(context), isBusy ? seen.limits.busyMs : 0),
  };
}

/**
 * The time that a completion has to be newer than: that of the newest instruction that waits. None will do
 * while the target, or any that waits, expects an effect.
 */
export function pendingSince(context: Context, { id }: Task, target: string | null): number {
  const pending = listPending(context, id);
  if ([target, ...pending.map(({ name }) => name)].some((name) => name && readExpectation(context, id, name)))
    return Number.POSITIVE_INFINITY;
  return pending.reduce(
    (newest, ref) => Math.max(newest, context.disk.stat(recordPath(context, id, ref))?.modifiedMs ?? 0),
    0,
  );
}

export function describeUnread(context: Context, { id }: Task): string {
  const names = listPending(context, id).map(({ name }) => name);
  return names.length === 0 ? '' : `; unread: ${listPaths(names)}`;
}

function newLines(context: Context, { id }: Task, { preserved }: Bound): string[] {
  return statusLinesFrom(context, id, preserved.statusSize).filter(isWorkerLine);
}

function findLast(lines: readonly string[], verbs: readonly string[]): string | undefined {
  const last = lines.at(-1) ?? '';
  return verbs.includes(statusVerb(last)) ? last.slice(0, 500) : undefined;
}

/** Timestamps, restamped commits and a changing screen are no effect. */
async function findEffect(context: Context, task: Task, state: Bound): Promise<string | undefined> {
  const { grounds, preserved } = state;
  const { git, programs } = context;
  const lines = newLines(context, task, state);
  const when = (isSo: boolean, effect: string): string | undefined => (isSo ? effect : undefined);
  if (grounds.record === null) {
    const { content, tree } = await fingerprintAgain(context, task, preserved);
    return when(
      content !== preserved.fingerprint.content || tree !== preserved.fingerprint.tree,
      'the worktree changed',
    );
  }
  const expectation = readExpectation(context, task.id, grounds.record);
  switch (expectation?.kind) {
    case 'file': {
      const digest = digestOfFile(context, task, expectation.path);
      return when(digest !== null && digest !== preserved.expectedFile, `${expectation.path} was written`);
    }
    case 'status':
      return when(
        lines.some((line) => expectation.pattern.test(line)),
        'it wrote the expected status line',
      );
    case 'commit':
      return when(
        (await git.fingerprint(task.worktree, 'unread')).tree !== preserved.fingerprint.tree,
        'it made a commit',
      );
    case 'cmd': {
      const { exitCode } = await programs.runShell(expectation.shell, {
        cwd: task.worktree,
        timeoutMs: COMMAND_MS,
      });
      return when(exitCode === 0, 'the expected command succeeds');
    }
    case undefined:
      // Work that was begun and given up is no success, and nor is a line that says so.
      if (findLast(lines, GIVING_UP) !== undefined) return undefined;
      return (
        when(lines.length > 0, 'it wrote a status line') ??
        when(
          (await fingerprintAgain(context, task, preserved)).content !== preserved.fingerprint.content,
          'the worktree changed',
        ) ??
        when(
          (await evidencedCriteria(context, task)).some((name) => !grounds.criteria.includes(name)),
          'a criterion has new evidence',
        )
      );
  }
}
