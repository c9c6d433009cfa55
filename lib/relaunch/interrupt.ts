import { applyBusy, type BusyRecord, LAUNCH_SOURCE, readBusy } from '../harness/busy.ts';
import { findHarness, requireHarness } from '../harness/harness.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import type { Pane } from '../system/tmux.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { controlLock } from '../task/locks.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { keyboardOf, lookAtComposer } from '../worker/screen.ts';
import { areGone } from '../worker/stop.ts';

// Two Escapes in one write read as Alt+Escape.
const KEY_GAP_MS = 200;
const CANCEL_MS = 10_000;
// A queued message starts its turn just after the cancelled one.
const QUIET_MS = 400;

/** Presses the agent's own interrupt keys. It cannot tell whether the turn was cancelled. */
export function interruptWorker(context: Context, task: Task): Promise<void> {
  const { clock, home, locks, tmux } = context;
  return locks.with(controlLock(home, task.id), async () => {
    const { interruptKeys, working } =
      findHarness(context, task.harness) ?? requireHarness(context, task.harness);
    const agent = await lookAtAgent(context, task);
    const keyboard = isReserved(context, task.id) ? { obstacle: 'a relaunch is open' } : keyboardOf(agent);
    if (keyboard.obstacle !== undefined) {
      throw new Refusal(
        'not-interruptible',
        `task ${task.id} was not interrupted, as its agent is ${agent.state}: ${keyboard.obstacle}`,
      );
    }
    const before = readBusy(context, task.id);
    for (const [index, key] of interruptKeys.entries()) {
      if (index > 0) await clock.sleep(KEY_GAP_MS);
      await tmux.pressKeys(keyboard.pane.id, [key]);
    }
    noteEvents(context, task.id, { kind: 'control', text: 'the worker was interrupted' });
    if (working && before?.state === 'busy' && before.source !== LAUNCH_SOURCE)
      await noteTurnEnd(context, task, keyboard.pane, before);
    if (areGone(context, [keyboard.agent.identity])) {
      throw new Refusal(
        'agent-ended',
        `the agent of task ${task.id} ended when it was interrupted; relaunch it`,
        'fault',
      );
    }
  });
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
    const event = { state: 'idle', source: 'fm-interrupt', event: 'interrupt' } as const;
    return clock.since(quietSince) >= QUIET_MS && applyBusy(context, task.id, generation, event, seq);
  });
}
