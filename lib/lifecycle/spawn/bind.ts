import { findRow } from '../../agents/table.ts';
import { findAlive } from '../../custody/identity.ts';
import { waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import type { Pane } from '../../system/tmux.ts';
import type { Context } from '../../task/home.ts';
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { readTurn } from '../../worker/activity.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import type { Profile } from '../../worker/binding.schema.ts';
import { amendBinding } from '../../worker/binding.ts';
import { exitStatusOf, findLaunch } from '../../worker/launcher.ts';
import { captureScreen, lookAtComposer } from '../../worker/screen.ts';
import { typePrompt } from './typed-prompt.ts';

const START_MS = 30_000;

/**
 * Records the launched agent's identity, and waits until it is seen running: in a turn, at its input box
 * or a dialog, or still alive after a while. Returns the dialog's text, if it came up in one.
 */
export async function bindAgent(context: Context, task: Task, profile: Profile): Promise<string | undefined> {
  const { clock, env, processes } = context;
  const started = await waitFor(clock, START_MS, () => {
    const launch = findLaunch(context, task);
    return (launch?.agent !== undefined || launch?.launcher === undefined) && launch;
  });
  const { agent, launcher = null } = started ?? {};
  if (agent) amendBinding(context, task, { agent, launcher, profile });
  const { pane } = await lookAtAgent(context, task);

  const hasEnded = (): boolean => agent === undefined || findAlive(processes, agent) === undefined;
  const harness = findRow(context, profile.harness);
  if (harness?.typedPrompt) {
    const problem = pane
      ? await typePrompt(context, task, { harness, effort: profile.effort, pane, hasEnded })
      : 'has no window to be given its brief in';
    const shown = problem && !hasEnded() && (await describePane(context, pane));
    if (shown) throw new Refusal('brief-undelivered', `${task.harness} ${problem}; ${shown}`, 'fault');
  }
  const firstTurnSeconds = profile.command ? undefined : harness?.firstTurnSeconds;
  const settleMs = durationSetting(env, 'FM_CONTROL_SETTLE_WAIT', firstTurnSeconds ?? 5);
  const settled = await waitFor(clock, settleMs, async () => {
    if (hasEnded() || readTurn(context, task).hasBegun) return { dialog: undefined };
    const reading = pane && (await lookAtComposer(context, task, pane).catch(() => undefined));
    if (reading?.state === 'dialog') return { dialog: reading.text };
    const isAtBox = reading?.state === 'empty' || reading?.state === 'draft';
    return isAtBox && firstTurnSeconds === undefined && { dialog: undefined };
  });
  if (hasEnded()) throw await earlyDeath(context, task, pane);
  return settled?.dialog;
}

async function earlyDeath(context: Context, task: Task, pane: Pane | undefined): Promise<Refusal> {
  const status = await waitFor(context.clock, 500, () => exitStatusOf(context, task));
  const ended = `${task.harness} ended as it started${status ? `, with status ${status}` : ''}`;
  return new Refusal('successor-died', `${ended}; ${await describePane(context, pane)}`, 'fault');
}

async function describePane(context: Context, pane: Pane | undefined): Promise<string> {
  const screen = pane ? await captureScreen(context, pane, 0) : '';
  const lastLines = screen
    .split('\n')
    .map((line) => line.replace(/[\s─-▟]+/g, ' ').trim())
    .filter(Boolean)
    .slice(-15)
    .join(' | ');
  return `its pane showed: ${lastLines.slice(-1000)}`;
}
