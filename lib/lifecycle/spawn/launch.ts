// Starting a published generation in the task's window. A first spawn and a relaunch do it alike.
import { waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import type { Pane } from '../../system/tmux.ts';
import type { Context } from '../../task/home.ts';
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { isGone, lookAtAgent } from '../../worker/agent.ts';
import {
  findLaunch,
  removeOldLaunchers,
  revokeUnusedLaunches,
  writeLauncher,
} from '../../worker/launcher.ts';
import { prepareCommand } from './command.ts';
import type { Generation } from './generation.ts';

// Long enough for a slow shell to start. After it the line is revoked and typed afresh.
const TRY_MS = 10_000;
const VACANT_MS = 5000;

/** Returns once a launcher has won its token. The caller has made sure that none has before. */
export async function launch(context: Context, task: Task, generation: Generation): Promise<void> {
  const { clock, env, tmux } = context;
  removeOldLaunchers(context, task);
  const command = await prepareCommand(context, task, generation);
  const pane = await vacantPane(context, task);
  const limitMs = durationSetting(env, 'FM_CONTROL_LAUNCH_WAIT', 90);
  const started = clock.mark();
  do {
    await tmux.enterCommand(pane.id, writeLauncher(context, task, command));
    await waitFor(clock, Math.min(TRY_MS, limitMs), () => findLaunch(context, task));
    if (revokeUnusedLaunches(context, task)) return;
    await tmux.pressKeys(pane.id, ['C-c']);
  } while (clock.since(started) < limitMs);
  const cause = 'its start-up files may be waiting for an answer';
  throw new Refusal(
    'launch-failed',
    `the shell in ${task.window} never ran the launch command; ${cause}`,
    'fault',
  );
}

/** The task's pane at a shell prompt, in a new window if the old one has gone. */
async function vacantPane(context: Context, task: Task): Promise<Pane> {
  let reason = '';
  const agent = await waitFor(context.clock, VACANT_MS, async () => {
    const seen = await lookAtAgent(context, task);
    reason = seen.reason;
    return isGone(seen) && seen;
  });
  if (agent === undefined)
    throw new Refusal('window-occupied', `${task.window} is not at a shell prompt: ${reason}`);
  const session = task.window.slice(0, task.window.indexOf(':'));
  return agent.pane ?? context.tmux.openWindow(session, `fm-${task.id}`, task.worktree);
}
