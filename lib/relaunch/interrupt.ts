import { requireHarness } from '../harness/harness.ts';
import { Refusal } from '../system/errors.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { controlLock } from '../task/locks.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { keyboardOf } from '../worker/screen.ts';
import { areGone } from '../worker/stop.ts';

// Two Escapes in one write read as Alt+Escape.
const KEY_GAP_MS = 200;

/** Presses the agent's own interrupt keys. It cannot tell whether the turn was cancelled. */
export function interruptWorker(context: Context, task: Task): Promise<void> {
  const { clock, home, locks, tmux } = context;
  return locks.with(controlLock(home, task.id), async () => {
    const { interruptKeys } = requireHarness(context, task.harness);
    const agent = await lookAtAgent(context, task);
    const keyboard = isReserved(context, task.id) ? { obstacle: 'a relaunch is open' } : keyboardOf(agent);
    if (keyboard.obstacle !== undefined) {
      throw new Refusal(
        'not-interruptible',
        `task ${task.id} was not interrupted, as its agent is ${agent.state}: ${keyboard.obstacle}`,
      );
    }
    for (const [index, key] of interruptKeys.entries()) {
      if (index > 0) await clock.sleep(KEY_GAP_MS);
      await tmux.pressKeys(keyboard.pane.id, [key]);
    }
    noteEvents(context, task.id, { kind: 'control', text: 'the worker was interrupted' });
    if (agent.state === 'alive' && areGone(context, [agent.identity])) {
      throw new Refusal(
        'agent-ended',
        `the agent of task ${task.id} ended when it was interrupted; relaunch it`,
        'fault',
      );
    }
  });
}
