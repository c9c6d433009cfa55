// Getting one line into an agent's input box, and out of it again.
import type { ComposerReading } from '../agents/screen.ts';
import { findHarness } from '../agents/table.ts';
import { waitFor } from '../system/clock.ts';
import type { Pane } from '../system/tmux.ts';
import type { Context } from '../task/home.ts';
import { numberSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import type { Activity } from './activity.ts';
import { lookAtComposer } from './screen.ts';

export interface Entry {
  readonly line: string;
  /** The evidence that the agent has acted on it. */
  isTaken(): boolean | Promise<boolean>;
  readonly waitMs: number;
}

export const LAUNCH_MARK = 'FIRSTMATE_OP: v1 launch-brief: ';
export const REDRAW_MS = 1000;
const ENTER_GAP_MS = 500;
const LEAST_RECOGNISED = 60;

/** Whether the box is empty, or holds nothing but this line, however often and however the agent wrapped it. */
export function isFreeFor(line: string, composer: ComposerReading): boolean {
  if (composer.state !== 'draft') return composer.state === 'empty';
  return squeeze(composer.text).replaceAll(squeeze(line), '') === '';
}

/** Whether the box holds the launch's prompt, which an agent puts back when it is interrupted too early. */
export function holdsLaunchPrompt({ prompt = '' }: Activity, composer: ComposerReading): boolean {
  if (composer.state !== 'draft' || !prompt.includes(LAUNCH_MARK)) return false;
  // The box shows as much of its end as fits. A few characters could be anybody's.
  const [whole, shown] = [squeeze(prompt), squeeze(composer.text)];
  return whole.endsWith(shown) && shown.length >= Math.min(whole.length, LEAST_RECOGNISED);
}

/** Empties the box with the agent's own key, and says what it holds then. */
export async function clearBox(context: Context, task: Task, pane: Pane): Promise<ComposerReading> {
  const key = findHarness(context, task.harness)?.clearKey;
  if (key !== undefined) await context.tmux.pressKeys(pane.id, [key]);
  const emptied = await waitFor(context.clock, key === undefined ? 0 : REDRAW_MS, async () => {
    const composer = await lookAtComposer(context, task, pane);
    return composer.state === 'empty' && composer;
  });
  return emptied ?? lookAtComposer(context, task, pane);
}

/** For a box that is free for the line. One that is there already is only submitted. */
export function submitLine(
  { tmux }: Context,
  pane: Pane,
  composer: ComposerReading,
  line: string,
): Promise<void> {
  return composer.state === 'empty' ? tmux.submit(pane.id, line) : tmux.pressKeys(pane.id, ['Enter']);
}

/**
 * False if the box is not free, or the line was not taken in time. A menu, or an agent that is still starting,
 * can swallow an Enter, so that is pressed again while the line stays. The line is never typed twice.
 */
export async function enterLine(context: Context, task: Task, pane: Pane, entry: Entry): Promise<boolean> {
  const { clock, env } = context;
  const { line, isTaken, waitMs } = entry;
  const found = await lookAtComposer(context, task, pane);
  if (!isFreeFor(line, found)) return false;
  await submitLine(context, pane, found, line);
  let entersLeft = numberSetting(env, 'FM_CONTROL_EXIT_RETRIES', 3) - 1;
  let lookedAt = clock.mark();
  const taken = await waitFor(clock, waitMs, async () => {
    if (await isTaken()) return true;
    if (entersLeft < 1 || clock.since(lookedAt) < ENTER_GAP_MS) return false;
    const composer = await lookAtComposer(context, task, pane);
    if (composer.state === 'draft' && isFreeFor(line, composer)) {
      await submitLine(context, pane, composer, line);
      entersLeft--;
    }
    lookedAt = clock.mark();
    return false;
  });
  return taken === true;
}

function squeeze(wrapped: string): string {
  return wrapped.replace(/[\s\p{Cf}]/gu, '');
}
