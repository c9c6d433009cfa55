// Looks at what a successor has done. It takes no lock and changes nothing of ours.

import { askGate, evidencedCriteria } from '../claims/completion.ts';
import { readExpectation } from '../inbox/expectation.ts';
import { locateRecord } from '../inbox/records.ts';
import { readStall } from '../inbox/stall.ts';
import { digestOfFile } from '../relaunch/preserve.ts';
import type { Transaction } from '../relaunch/transaction.schema.ts';
import type { Context } from '../task/home.ts';
import { busyTurnLimitMs, durationSetting } from '../task/settings.ts';
import { isWorkerLine, statusLinesFrom } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { type Agent, isGone } from '../worker/agent.ts';
import { wasExited } from '../worker/binding.ts';
import { lookAtComposer } from '../worker/screen.ts';
import { readTurn } from '../worker/turn.ts';
import type { Progress } from './decide.ts';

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
  const limitMs = readTurn(context, task).state === 'busy' ? busyTurnLimitMs(context.env) : 0;
  const stall = readStall(context, task, agent);
  const isHandled = locateRecord(context, task.id, grounds.record)?.handled;
  const wasPending = preserved.pending.some(({ name }) => name === grounds.record);
  const gate = await askGate(context, task, grounds.recordWrittenMs);
  const composer =
    !isHandled &&
    agent.state === 'alive' &&
    agent.pane &&
    (await lookAtComposer(context, task, agent.pane).catch(() => undefined));
  return {
    // A record that someone deleted is withdrawn, not handled.
    replaced: task.generation !== state.to.id || wasExited(context, task) || isHandled === undefined,
    gatePassed: gate.passes === 'yes' ? gate.reason : undefined,
    handled: isHandled ? (wasPending ? 'by-successor' : 'before-launch') : 'no',
    effect: isHandled ? await findEffect(context, task, state).catch(() => undefined) : undefined,
    gone: isGone(agent),
    dialog: composer && composer.state === 'dialog' ? composer.text : undefined,
    rung: stall?.rung,
    tookTurns: (stall?.ladder.answered ?? 0) > 0,
    outOfTime: agent.state !== 'unknown' && waitedMs >= Math.max(verifyWindowMs(context), limitMs),
  };
}

/** Timestamps, restamped commits and a changing screen are no effect. */
async function findEffect(
  context: Context,
  task: Task,
  { grounds, preserved }: Bound,
): Promise<string | undefined> {
  const { git, programs } = context;
  const expectation = readExpectation(context, task.id, grounds.record);
  const newLines = (): string[] =>
    statusLinesFrom(context, task.id, preserved.statusSize).filter(isWorkerLine);
  const when = (isSo: boolean, effect: string): string | undefined => (isSo ? effect : undefined);
  switch (expectation?.kind) {
    case 'file': {
      const digest = digestOfFile(context, task, expectation.path);
      return when(digest !== null && digest !== preserved.expectedFile, `${expectation.path} was written`);
    }
    case 'status':
      return when(
        newLines().some((line) => expectation.pattern.test(line)),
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
      return (
        when(newLines().length > 0, 'it wrote a status line') ??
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
