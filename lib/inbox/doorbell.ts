// The doorbell tells the agent to look in its inbox. It carries no instruction, so it is safe to repeat.
import { ringThroughCheckout } from '../firstmate/ring.ts';
import { findHarness } from '../harness/harness.ts';
import { messageOf } from '../system/errors.ts';
import { shellQuoted } from '../system/text.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { doorbellLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { keyboardOf, lookAtComposer } from '../worker/screen.ts';
import { listPending, recordPath } from './records.ts';

export interface Ring {
  /** `rang` proves that the doorbell went out, not that a turn began. `skipped` is never the worker's fault. */
  readonly outcome: 'rang' | 'skipped';
  readonly detail: string;
}

/** The leading colon makes the line harmless should it ever reach a shell. */
export function doorbellLine({ home }: Context, id: string): string {
  const inbox = shellQuoted(taskPath(home, id, 'inbox'));
  return `: Firstmate instruction waiting: list ${inbox}/*.msg and, in numeric order, read and act on each, then mv each handled file to ${inbox}/handled/.`;
}

/** Never throws: whatever keeps the doorbell from going out is the detail of a skipped ring. */
export async function ring(context: Context, task: Task, lockWaitMs: number): Promise<Ring> {
  const lock = {
    ...doorbellLock(context.home, task.id, lockWaitMs),
    busyMessage: 'another command has the pane',
  };
  const result = await context.locks
    .with(lock, () => press(context, task))
    .catch((error) => skipped(messageOf(error)));
  noteEvents(context, task.id, { kind: 'ring', text: `${result.outcome}: ${result.detail}` });
  return result;
}

async function press(context: Context, task: Task): Promise<Ring> {
  if (isReserved(context, task.id)) return skipped('the worker is being relaunched');
  if (context.home.checkout && (task.backend !== 'tmux' || !findHarness(context, task.harness)))
    return pressThroughCheckout(context, task);
  const keyboard = keyboardOf(await lookAtAgent(context, task));
  if (keyboard.obstacle !== undefined) return skipped(keyboard.obstacle);

  const line = doorbellLine(context, task.id);
  const composer = await lookAtComposer(context, task, keyboard.pane);
  switch (composer.state) {
    case 'empty':
      await context.tmux.submit(keyboard.pane.id, line);
      return { outcome: 'rang', detail: 'pasted the doorbell' };
    case 'draft':
      if (!isOnly(line, composer.text)) return skipped("the input box holds someone's draft");
      await context.tmux.pressKeys(keyboard.pane.id, ['Enter']);
      return { outcome: 'rang', detail: 'submitted the doorbell that was left in the input box' };
    case 'dialog':
      return skipped(`the agent shows a dialog: ${composer.text}`);
    case 'unrecognised':
      return skipped('no input box is on the screen');
  }
}

async function pressThroughCheckout(context: Context, task: Task): Promise<Ring> {
  const [oldest] = listPending(context, task.id);
  if (oldest === undefined) return skipped('no instruction is waiting');
  const record = recordPath(context, task.id, oldest);
  const obstacle = await ringThroughCheckout(context, task, doorbellLine(context, task.id), record);
  return obstacle === undefined
    ? { outcome: 'rang', detail: "rang FirstMate's doorbell" }
    : skipped(obstacle);
}

/** Whether the text is nothing but doorbells, however the agent wrapped them. */
function isOnly(line: string, text: string): boolean {
  const squeeze = (wrapped: string): string => wrapped.replace(/\s/g, '');
  return squeeze(text).replaceAll(squeeze(line), '') === '';
}

function skipped(detail: string): Ring {
  return { outcome: 'skipped', detail };
}
