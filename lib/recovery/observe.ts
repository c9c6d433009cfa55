// What recovery decides from: a worker seen once, and later what its successor has done. Nothing here writes.
import { askGate, evidencedCriteria } from '../claims/completion.ts';
import { type Backlog, exemptionOf, readBacklog } from '../inbox/backlog.ts';
import { listPending, locateRecord, readExpectation, recordPath } from '../inbox/records.ts';
import { digestOfFile } from '../lifecycle/relaunch/preserve.ts';
import type { Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import { listPaths } from '../system/git-status.ts';
import type { Cause } from '../system/reasons.ts';
import type { Context } from '../task/home.ts';
import { busyTurnLimitMs, durationSetting } from '../task/settings.ts';
import { isWorkerLine, statusLinesFrom, statusVerb } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { type Activity, readActivity } from '../worker/activity.ts';
import { type Agent, isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/record.ts';
import { lookAtComposer } from '../worker/screen.ts';

export interface Observation {
  readonly task: Task;
  readonly agent: Agent;
  readonly activity: Activity;
  /** The names of the instructions that wait, oldest first. */
  readonly pending: readonly string[];
  /** How the oldest has fared. */
  readonly backlog: Backlog | undefined;
  /** Why the worker is the supervisor's business and not recovery's, if it is. */
  readonly exemption: Cause | undefined;
}

/** It starts no program, so the watcher can afford it on every look. */
export function observe(context: Context, task: Task, agent: Agent): Observation {
  const backlog = readBacklog(context, task, agent);
  return {
    task,
    agent,
    activity: backlog?.turn ?? readActivity(context, task),
    pending: listPending(context, task.id).map(({ name }) => name),
    backlog,
    exemption: exemptionOf(context, task, backlog?.ladder),
  };
}

/** What has become of a bound successor and its instruction. */
export interface Progress {
  /** Someone else has relaunched or ended the worker. */
  readonly replaced: boolean;
  readonly gatePassed: string | undefined;
  readonly handled: 'no' | 'by-successor' | 'before-launch';
  readonly effect: string | undefined;
  /** Its turn has ended on this `failed` or `blocked` line. */
  readonly gaveUp: string | undefined;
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

export function verifyWindowMs({ env }: Context): number {
  return durationSetting(env, 'FM_RECOVERY_VERIFY_SECS', 600);
}

export async function observeProgress(
  context: Context,
  task: Task,
  agent: Agent,
  state: Bound,
): Promise<Progress> {
  const { grounds, preserved } = state;
  // Time is read first, so that whatever happened before it ran out is seen below.
  const waitedMs = context.clock.since(state.boundAt);
  const isBusy = readActivity(context, task).state === 'busy';
  const limitMs = isBusy ? busyTurnLimitMs(context.env) : 0;
  const backlog = readBacklog(context, task, agent);
  const isHandled = locateRecord(context, task.id, grounds.record)?.handled;
  const wasPending = preserved.pending.some(({ name }) => name === grounds.record);
  const gate = await askGate(
    context,
    task,
    Math.max(grounds.recordWrittenMs, pendingSince(context, task, grounds.record)),
  );
  const composer =
    !isHandled &&
    agent.state === 'alive' &&
    agent.pane &&
    (await lookAtComposer(context, task, agent.pane).catch(() => undefined));
  return {
    // A record that someone deleted is withdrawn, not handled.
    replaced: task.generation !== state.to.id || wasExited(context, task) || isHandled === undefined,
    gatePassed: gate.passes === 'yes' ? gate.reason + describeUnread(context, task) : undefined,
    handled: isHandled ? (wasPending ? 'by-successor' : 'before-launch') : 'no',
    effect: isHandled ? await findEffect(context, task, state).catch(() => undefined) : undefined,
    gaveUp: isBusy && !isGone(agent) ? undefined : findGivingUp(newLines(context, task, state)),
    gone: isGone(agent),
    dialog: composer && composer.state === 'dialog' ? composer.text : undefined,
    step: backlog?.step,
    tookTurns: (backlog?.ladder.answered ?? 0) > 0,
    outOfTime: agent.state !== 'unknown' && waitedMs >= Math.max(verifyWindowMs(context), limitMs),
  };
}

/**
 * The time that a completion has to be newer than: that of the newest instruction that waits. None will do
 * while the target, or any that waits, expects an effect.
 */
export function pendingSince(context: Context, { id }: Task, target: string): number {
  const pending = listPending(context, id);
  if ([target, ...pending.map(({ name }) => name)].some((name) => readExpectation(context, id, name)))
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

function findGivingUp(lines: readonly string[]): string | undefined {
  const last = lines.at(-1) ?? '';
  return ['failed', 'blocked'].includes(statusVerb(last)) ? last.slice(0, 500) : undefined;
}

/** Timestamps, restamped commits and a changing screen are no effect. */
async function findEffect(context: Context, task: Task, state: Bound): Promise<string | undefined> {
  const { grounds, preserved } = state;
  const { git, programs } = context;
  const expectation = readExpectation(context, task.id, grounds.record);
  const lines = newLines(context, task, state);
  const when = (isSo: boolean, effect: string): string | undefined => (isSo ? effect : undefined);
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
        (await git.fingerprint(task.worktree)).tree !== preserved.fingerprint.tree,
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
      if (findGivingUp(lines) !== undefined) return undefined;
      return (
        when(lines.length > 0, 'it wrote a status line') ??
        when(
          (await git.fingerprint(task.worktree)).content !== preserved.fingerprint.content,
          'the worktree changed',
        ) ??
        when(
          (await evidencedCriteria(context, task)).some((name) => !grounds.criteria.includes(name)),
          'a criterion has new evidence',
        )
      );
  }
}
