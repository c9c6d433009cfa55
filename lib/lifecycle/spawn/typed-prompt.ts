import { effortOf } from '../../agents/arguments.ts';
import type { Harness } from '../../agents/table.ts';
import { waitFor } from '../../system/clock.ts';
import type { Pane } from '../../system/tmux.ts';
import type { Context } from '../../task/home.ts';
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { readTurn } from '../../worker/activity.ts';
import { captureScreen, lookAtComposer } from '../../worker/screen.ts';
import { enterLine } from '../../worker/typing.ts';
import { typedPrompt } from './brief.ts';

export interface Newcomer {
  readonly harness: Harness;
  readonly effort: string;
  readonly pane: Pane;
  hasEnded(): boolean;
}

/** Says what went wrong, if anything did. It can be run again after a crash: an agent that has begun is left alone. */
export async function typePrompt(
  context: Context,
  task: Task,
  newcomer: Newcomer,
): Promise<string | undefined> {
  const { harness, pane, hasEnded } = newcomer;
  const { ready = '', taken, effort: setting } = harness.typedPrompt ?? {};
  const waitMs = durationSetting(context.env, 'FM_CONTROL_SETTLE_WAIT', 60);
  const isOver = (): boolean => hasEnded() || readTurn(context, task).hasBegun;
  const screen = (): Promise<string> => captureScreen(context, pane, 0);
  const settle = (): Promise<string | undefined> =>
    waitFor(context.clock, waitMs, async () => {
      if (isOver()) return 'over';
      const { state } = await lookAtComposer(context, task, pane);
      if (state === 'dialog') return state;
      return state !== 'unrecognised' && new RegExp(ready, 'mu').test(await screen()) && 'ready';
    });

  const state = await settle();
  if (state === 'over') return undefined;
  if (state === 'dialog') return `waits in a dialog, so run it once in ${task.project} and answer that there`;
  if (state === undefined) return 'never became ready for its brief';
  const effort = effortOf(harness, newcomer.effort);
  if (setting && effort) {
    const isSet = async (): Promise<boolean> =>
      hasEnded() || (await screen()).includes(setting.answer.replace('{effort}', effort));
    const line = setting.command.replace('{effort}', effort);
    if (
      !(await enterLine(context, task, pane, { line, isTaken: isSet, waitMs })) ||
      (await settle()) !== 'ready'
    )
      return 'did not take its effort';
  }
  const isTaken = async (): Promise<boolean> => {
    if (isOver()) return true;
    const composer = await lookAtComposer(context, task, pane);
    if (composer.state !== 'empty') return false;
    return composer.working || (taken !== undefined && new RegExp(taken, 'mu').test(await screen()));
  };
  return (await enterLine(context, task, pane, { line: typedPrompt(context, task.id), isTaken, waitMs }))
    ? undefined
    : 'began no turn on its brief';
}
