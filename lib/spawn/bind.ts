import { findAlive } from '../custody/identity.ts';
import type { ComposerReading } from '../harness/composer.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import type { Pane } from '../system/tmux.ts';
import type { Context } from '../task/home.ts';
import { durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { lookAtAgent } from '../worker/agent.ts';
import type { Profile } from '../worker/binding.schema.ts';
import { amendBinding } from '../worker/binding.ts';
import { exitStatusOf, findLaunch } from '../worker/launcher.ts';
import { captureScreen, lookAtComposer } from '../worker/screen.ts';
import { readTurn } from '../worker/turn.ts';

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
  const reading = await waitFor(clock, durationSetting(env, 'FM_CONTROL_SETTLE_WAIT', 5), async () =>
    hasEnded() || readTurn(context, task).state === 'busy'
      ? ({ state: 'empty' } as const)
      : lookIfDrawn(context, task, pane),
  );
  if (hasEnded()) throw await earlyDeath(context, task, pane);
  return reading?.state === 'dialog' ? reading.text : undefined;
}

async function lookIfDrawn(
  context: Context,
  task: Task,
  pane: Pane | undefined,
): Promise<ComposerReading | undefined> {
  const reading = pane && (await lookAtComposer(context, task, pane).catch(() => undefined));
  return reading?.state === 'unrecognised' ? undefined : reading;
}

async function earlyDeath(context: Context, task: Task, pane: Pane | undefined): Promise<Refusal> {
  const status = await waitFor(context.clock, 500, () => exitStatusOf(context, task));
  const screen = pane ? await captureScreen(context, pane, 0) : '';
  const lastLines = screen
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .slice(-6)
    .join(' | ');
  const ended = `${task.harness} ended as it started${status ? `, with status ${status}` : ''}`;
  return new Refusal('successor-died', `${ended}; its pane showed: ${lastLines.slice(-600)}`, 'fault');
}
