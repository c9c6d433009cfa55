import { applyBusy, type BusyRecord, LAUNCH_SOURCE, readBusy } from '../agents/busy-record.ts';
import type { ComposerReading } from '../agents/screen.ts';
import { agentKindOf, findHarness, type Harness } from '../agents/table.ts';
import { doorbellLine } from '../inbox/doorbell.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { controlLock, doorbellLock } from '../task/locks.ts';
import { typeInto } from '../task/pane.ts';
import { durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import type { Pane } from '../terminal/terminal.ts';
import { readActivity } from '../worker/activity.ts';
import { type Agent, lookAtAgent } from '../worker/agent.ts';
import { readWorkerRecord, updateWorkerRecord } from '../worker/record.ts';
import {
  clearBox,
  holdsLaunchPrompt,
  isFreeFor,
  type Keyboard,
  keyboardOf,
  lookAtComposer,
} from '../worker/screen.ts';
import { areGone } from '../worker/stop.ts';

// Two Escapes in one write read as Alt+Escape.
const KEY_GAP_MS = 200;
const RESTORE_MS = 1000;
const CANCEL_MS = 10_000;
// A queued message starts its turn just after the cancelled one.
const QUIET_MS = 400;
const INTERRUPTED = { state: 'idle', source: 'fm-interrupt', event: 'interrupt' } as const;

/** Presses the agent's own interrupt keys. Only an agent's log can confirm that its turn was cancelled. */
export function interruptWorker(context: Context, task: Task): Promise<'confirmed' | 'unconfirmed'> {
  const { home, locks } = context;
  return locks.with([controlLock(home, task.id), doorbellLock(home, task.id, 30_000)], async () => {
    const { state } = readActivity(context, task);
    const record = readBusy(context, task.id);
    const cancel = await interruptTurn(context, task);
    if (readWorkerRecord(context, task))
      updateWorkerRecord(context, task, { interruptedMs: context.clock.now() });
    // Between turns the keys leave no trace, and a prompt of ours would soon undo them.
    if (record && state === 'idle' && context.host.upkeep === undefined)
      await applyBusy(context, task.id, record.generation, INTERRUPTED, record.seq);
    return cancel;
  });
}

/** For a caller that holds the control and doorbell locks. */
export async function interruptTurn(context: Context, task: Task): Promise<'confirmed' | 'unconfirmed'> {
  const harness = findHarness(context, task.harness);
  const agent = await lookAtAgent(context, task);
  const keyboard = await interruptibleKeyboard(context, task, harness, agent);
  if (harness === undefined || keyboard.obstacle !== undefined) {
    throw new Refusal(
      'not-interruptible',
      `task ${task.id} was not interrupted, as its agent is ${agent.state}: ${keyboard.obstacle}`,
    );
  }
  const isCancelled = await cancelTurn(context, task, harness, keyboard.pane);
  if (areGone(context, [keyboard.agent.identity]))
    throw new Refusal(
      'agent-ended',
      `the agent of task ${task.id} ended when it was interrupted; relaunch it`,
    );
  return isCancelled ? 'confirmed' : 'unconfirmed';
}

async function cancelTurn(context: Context, task: Task, harness: Harness, pane: Pane): Promise<boolean> {
  const { clock } = context;
  const { interruptKeys, clearKey, working } = harness;
  const record = readBusy(context, task.id);
  const before = readActivity(context, task);
  const findDraft = async (): Promise<ComposerReading | false> => {
    const composer = await lookAtComposer(context, task, pane);
    return composer.state === 'draft' && composer;
  };
  // A draft that is there already is someone's own.
  const clears = clearKey !== undefined && before.state !== 'idle' && !(await findDraft());
  for (const [index, key] of interruptKeys.entries()) {
    if (index > 0) await clock.sleep(KEY_GAP_MS);
    await typeInto(context, pane, { kind: 'key', key });
  }
  noteEvents(context, task.id, { kind: 'control', text: 'the worker was interrupted' });
  if (working && record?.state === 'busy' && record.source !== LAUNCH_SOURCE)
    await noteTurnEnd(context, task, pane, record);
  const isLogged = agentKindOf(harness)?.store?.showsCancels === true && before.state === 'busy';
  const isCancelled = isLogged && (await awaitCancel(context, task));
  if (!clears) return isCancelled;
  // With a busy record, the screen has been watched until it came to rest.
  const draft = await waitFor(clock, record === undefined ? RESTORE_MS : 0, findDraft);
  const isOurs = (found: ComposerReading): boolean =>
    record === undefined ||
    holdsLaunchPrompt(before, found) ||
    isFreeFor(doorbellLine(context, task.id), found);
  if (draft && isOurs(draft)) await clearBox(context, task, pane);
  return isCancelled;
}

async function interruptibleKeyboard(
  context: Context,
  task: Task,
  harness: Harness | undefined,
  agent: Agent,
): Promise<Keyboard> {
  if (isReserved(context, task.id)) return { obstacle: 'a relaunch is open' };
  if (!harness?.interruptKeys.length) return { obstacle: `no key is known that interrupts ${task.harness}` };
  const keyboard = keyboardOf(agent);
  if (keyboard.obstacle !== undefined || !harness.interruptEndsIdle) return keyboard;
  const composer = await lookAtComposer(context, task, keyboard.pane);
  return 'working' in composer && composer.working
    ? keyboard
    : { obstacle: `it shows no turn, and outside one the key would end ${task.harness}` };
}

async function awaitCancel(context: Context, task: Task): Promise<boolean> {
  const after = await waitFor(context.clock, durationSetting(context.env, 'FM_CONTROL_SETTLE_WAIT'), () => {
    const activity = readActivity(context, task);
    return activity.ending !== undefined && activity;
  });
  return after?.ending?.why === 'interrupted';
}

/** Some agents fire no hook for a cancelled turn. Once the screen shows none, the record is told so. */
async function noteTurnEnd(
  context: Context,
  task: Task,
  pane: Pane,
  { generation, seq }: BusyRecord,
): Promise<void> {
  const { clock } = context;
  let quietSince = clock.mark();
  await waitFor(clock, CANCEL_MS, async () => {
    if (readBusy(context, task.id)?.seq !== seq) return true;
    const composer = await lookAtComposer(context, task, pane);
    if (!('working' in composer) || composer.working) quietSince = clock.mark();
    return clock.since(quietSince) >= QUIET_MS && applyBusy(context, task.id, generation, INTERRUPTED, seq);
  });
}
