// The doorbell for an agent that has no listener of its own: typed into its input box.
import type { ComposerReading } from '../agents/screen.ts';
import { waitFor } from '../system/clock.ts';
import type { Pane } from '../system/tmux.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { readTurn } from '../worker/activity.ts';
import { captureScreen } from '../worker/screen.ts';
import { clearBox, holdsLaunchPrompt, isFreeFor, REDRAW_MS, submitLine } from '../worker/typing.ts';
import { type Ring, skipped } from './ring.ts';

export async function paste(
  context: Context,
  task: Task,
  pane: Pane,
  found: ComposerReading,
  line: string,
): Promise<Ring> {
  const activity = readTurn(context, task);
  const composer = holdsLaunchPrompt(activity, found) ? await clearBox(context, task, pane) : found;
  if (composer.state !== 'empty' && composer.state !== 'draft')
    return skipped('no input box is on the screen');
  if (!isFreeFor(line, composer)) return skipped("the input box holds someone's draft");
  // Another hook can carry a turn on past our signal of its end. That is no wedge, unless the screen is frozen.
  const isUnreported = composer.working && activity.state !== 'busy';
  const before = isUnreported && (await captureScreen(context, pane, 0));
  const hasMoved = async (): Promise<boolean> => (await captureScreen(context, pane, 0)) !== before;
  await submitLine(context, pane, composer, line);
  if (isUnreported && (await waitFor(context.clock, REDRAW_MS, hasMoved)))
    return { outcome: 'behind-turn', detail: 'the screen shows a turn that no hook has reported' };
  const detail =
    composer.state === 'empty'
      ? 'pasted the doorbell'
      : 'submitted the doorbell that was left in the input box';
  return { outcome: 'rang', detail };
}
