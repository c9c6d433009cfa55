// The doorbell tells the agent to look in its inbox. It carries no instruction, so it is safe to repeat.
import type { ComposerReading } from '../agents/screen.ts';
import { findHarness } from '../agents/table.ts';
import { waitFor } from '../system/clock.ts';
import { messageOf, unless } from '../system/errors.ts';
import { shellQuoted } from '../system/text.ts';
import { isReserved, probeNoHold } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { HostDoorbell } from '../task/host.ts';
import { doorbellLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { hasKnownTerminal } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import type { Pane } from '../terminal/terminal.ts';
import { readActivity } from '../worker/activity.ts';
import { lookAtAgent } from '../worker/agent.ts';
import {
  captureScreen,
  clearBox,
  foregroundOf,
  holdsLaunchPrompt,
  isFreeFor,
  keyboardOf,
  lookAtComposer,
  REDRAW_MS,
  submitLine,
} from '../worker/screen.ts';
import type { Receipt } from './native-doorbell.ts';
import { nativeDoorbellOf, requestTurn } from './native-doorbell.ts';
import { listPending, recordPath } from './records.ts';

export interface Ring {
  /**
   * `rang` proves that the doorbell went out, not that a turn began. `behind-turn` went out while the screen
   * showed a turn or could not be read, and may wait. `skipped` is never the worker's fault.
   */
  readonly outcome: 'rang' | 'behind-turn' | 'skipped';
  /** What a native doorbell answered. A paste has no receipt. */
  readonly receipt?: Receipt['receipt'];
  readonly detail: string;
}

const RECEIPT_MS = 2000;
const RUNG = '.rung';
// An extension sends the line a second time, 8 s after the first.
const ECHO_MS = 20_000;

function skipped(detail: string): Ring {
  return { outcome: 'skipped', detail };
}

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
  if (result.outcome !== 'skipped')
    unless(['ENOENT', 'ENOSPC'], () => context.disk.touch(taskPath(context.home, task.id, 'inbox', RUNG)));
  noteEvents(context, task.id, {
    kind: 'ring',
    text: `${result.outcome}: ${result.detail}`,
    result: result.outcome,
  });
  return result;
}

async function press(context: Context, task: Task, waitMs: number, named: string | undefined): Promise<Ring> {
  if (isReserved(context, task.id)) return skipped('the worker is being relaunched');
  // A turn would make the worker a second writer beside the holder.
  const hold = probeNoHold(context, task.id);
  if (hold.answer !== 'yes') return skipped(hold.reason);
  const { doorbell } = context.host;
  if (doorbell && (!hasKnownTerminal(task) || !findHarness(context, task.harness)?.composer))
    return pressThroughHost(context, task, doorbell);
  const agent = await lookAtAgent(context, task);
  const native = nativeDoorbellOf(context, task);
  const keyboard = native ? foregroundOf(agent) : keyboardOf(agent);
  if (keyboard.obstacle !== undefined) return skipped(keyboard.obstacle);
  const composer = await lookAtComposer(context, task, keyboard.pane);
  if (composer.state === 'dialog') return skipped(`the agent shows a dialog: ${composer.text}`);
  // The host may be newer than our rows, and know another box.
  const isHosts =
    doorbell?.owns(context, task) || (composer.state === 'unrecognised' && doorbell?.checksInputBox(context));
  if (native === undefined && doorbell && isHosts) return pressOnScreen(context, task, doorbell, composer);

  const line = doorbellLine(context, task.id);
  if (native === undefined) return paste(context, task, keyboard.pane, composer, line);
  const record = named ?? listPending(context, task.id)[0]?.name;
  if (record === undefined) return skipped('no instruction waits');
  const answer = await requestTurn(context, native, keyboard.agent, { record, line, waitMs });
  return { outcome: answer.receipt === 'refused' ? 'skipped' : 'rang', ...answer };
}

export function lastRungMs({ disk, home }: Context, id: string): number {
  return disk.stat(taskPath(home, id, 'inbox', RUNG))?.modifiedMs ?? Infinity;
}

/** Changes with each doorbell, whoever rings it. Undefined while the agent may still be drawing the last. */
export function settledRing({ clock, disk, home }: Context, id: string): string | undefined {
  const last = disk.stat(taskPath(home, id, 'inbox', RUNG));
  return last && Math.abs(clock.now() - last.modifiedMs) < ECHO_MS ? undefined : `${last?.modifiedNs ?? ''}`;
}

/** The host's doorbell does not ask whether a turn is under way, which no hook may have reported. */
async function pressOnScreen(
  context: Context,
  task: Task,
  doorbell: HostDoorbell,
  composer: ComposerReading,
): Promise<Ring> {
  if ('working' in composer && composer.working)
    return skipped('the screen shows a turn, which typing could cancel');
  const result = await pressThroughHost(context, task, doorbell);
  return result.outcome === 'rang' && composer.state === 'unrecognised'
    ? { outcome: 'behind-turn', detail: `${result.detail}, on a screen that may show a turn` }
    : result;
}

async function pressThroughHost(context: Context, task: Task, doorbell: HostDoorbell): Promise<Ring> {
  const [oldest] = listPending(context, task.id);
  if (oldest === undefined) return skipped('no instruction is waiting');
  const record = recordPath(context, task.id, oldest);
  const obstacle = await doorbell.ring(context, task, doorbellLine(context, task.id), record);
  return obstacle === undefined
    ? { outcome: 'rang', detail: "rang FirstMate's doorbell" }
    : skipped(obstacle);
}

/** For an agent that has no listener of its own. */
async function paste(
  context: Context,
  task: Task,
  pane: Pane,
  found: ComposerReading,
  line: string,
): Promise<Ring> {
  const activity = readActivity(context, task);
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
