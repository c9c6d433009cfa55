// The doorbell tells the agent to look in its inbox. It carries no instruction, so it is safe to repeat.
import { ringThroughCheckout } from '../firstmate/ring.ts';

import type { ComposerReading } from '../harness/composer.ts';
import { findHarness } from '../harness/harness.ts';
import { wiringOf } from '../harness/wiring.ts';
import type { NativeDoorbell } from '../harness/wirings/wiring.ts';
import { messageOf } from '../system/errors.ts';
import { shellQuoted } from '../system/text.ts';
import type { Pane } from '../system/tmux.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { doorbellLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { keyboardOf, lookAtComposer, terminalOf } from '../worker/screen.ts';
import { readTurn } from '../worker/turn.ts';
import { type Receipt, requestTurn } from './native-doorbell.ts';
import { listPending, recordPath } from './records.ts';

export interface Ring {
  /**
   * `rang` proves that the doorbell went out, not that a turn began. `behind-turn` went out while the screen
   * showed a turn, and may wait for its end. `skipped` is never the worker's fault.
   */
  readonly outcome: 'rang' | 'behind-turn' | 'skipped';
  /** What a native doorbell answered. A paste has no receipt. */
  readonly receipt?: Receipt['receipt'];
  readonly detail: string;
}

const RECEIPT_MS = 2000;

/** The leading colon makes the line harmless should it ever reach a shell. */
export function doorbellLine({ home }: Context, id: string): string {
  const inbox = shellQuoted(taskPath(home, id, 'inbox'));
  return `: Firstmate instruction waiting: list ${inbox}/*.msg and, in numeric order, read and act on each, then mv each handled file to ${inbox}/handled/.`;
}

/**
 * Never throws: whatever keeps the doorbell from going out is the detail of a skipped ring. `waitMs` bounds
 * the waits for the pane and for a receipt. The ring is for the oldest record, unless another is named.
 */
export async function ring(context: Context, task: Task, waitMs: number, record?: string): Promise<Ring> {
  const lock = {
    ...doorbellLock(context.home, task.id, waitMs),
    busyMessage: 'another command has the pane',
  };
  const result = await context.locks
    .with(lock, () => press(context, task, Math.min(waitMs, RECEIPT_MS), record))
    .catch((error) => skipped(messageOf(error)));
  noteEvents(context, task.id, { kind: 'ring', text: `${result.outcome}: ${result.detail}` });
  return result;
}

async function press(context: Context, task: Task, waitMs: number, named: string | undefined): Promise<Ring> {
  if (isReserved(context, task.id)) return skipped('the worker is being relaunched');
  if (context.home.checkout && (task.backend !== 'tmux' || !findHarness(context, task.harness)))
    return pressThroughCheckout(context, task);
  const agent = await lookAtAgent(context, task);
  const native = nativeDoorbellOf(context, task);
  const keyboard = native ? terminalOf(agent) : keyboardOf(agent);
  if (keyboard.obstacle !== undefined) return skipped(keyboard.obstacle);
  const composer = await lookAtComposer(context, task, keyboard.pane);
  if (composer.state === 'dialog') return skipped(`the agent shows a dialog: ${composer.text}`);

  const line = doorbellLine(context, task.id);
  if (native === undefined) return paste(context, task, keyboard.pane, composer, line);
  const record = named ?? listPending(context, task.id)[0]?.name;
  if (record === undefined) return skipped('no instruction waits');
  const answer = await requestTurn(context, native, keyboard.agent, { record, line, waitMs });
  return { outcome: answer.receipt === 'refused' ? 'skipped' : 'rang', ...answer };
}

function nativeDoorbellOf(context: Context, task: Task): NativeDoorbell | undefined {
  const doorbell = wiringOf(findHarness(context, task.harness))?.doorbell?.(context.home, task.id);
  return doorbell?.orPaste && context.disk.stat(doorbell.marker) === undefined ? undefined : doorbell;
}

async function paste(
  context: Context,
  task: Task,
  pane: Pane,
  composer: ComposerReading,
  line: string,
): Promise<Ring> {
  if (composer.state !== 'empty' && composer.state !== 'draft')
    return skipped('no input box is on the screen');
  if (composer.state === 'draft' && !isOnly(line, composer.text))
    return skipped("the input box holds someone's draft");
  // Another hook can carry a turn on past our signal of its end. Such an agent's silence is no wedge.
  const isUnreported = composer.working && readTurn(context, task).state !== 'busy';
  if (composer.state === 'empty') await context.tmux.submit(pane.id, line);
  else await context.tmux.pressKeys(pane.id, ['Enter']);
  if (isUnreported)
    return { outcome: 'behind-turn', detail: 'the screen shows a turn that no hook has reported' };
  const detail =
    composer.state === 'empty'
      ? 'pasted the doorbell'
      : 'submitted the doorbell that was left in the input box';
  return { outcome: 'rang', detail };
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
