// Starting a published generation in the task's pane, and seeing it run. A first spawn and a relaunch do it alike.
import { effortOf } from '../../agents/arguments.ts';
import type { Harness } from '../../agents/table.ts';
import { findRow } from '../../agents/table.ts';
import { findAlive } from '../../custody/identity.ts';
import { sparingly, waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import { metaLock } from '../../task/locks.ts';
import { metaLines } from '../../task/meta.ts';
import { openPane } from '../../task/pane.ts';
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { loadTask, publishRecord } from '../../task/task.ts';
import type { Pane } from '../../terminal/terminal.ts';
import { readActivity } from '../../worker/activity.ts';
import { isGone, lookAtAgent } from '../../worker/agent.ts';
import { environmentLine, isFree, writeKeeper } from '../../worker/keeper.ts';
import {
  findLaunch,
  readExit,
  removeOldLaunchers,
  revokeUnusedLaunches,
  writeLauncher,
} from '../../worker/launcher.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { updateWorkerRecord } from '../../worker/record.ts';
import { captureScreen, enterLine, lookAtComposer } from '../../worker/screen.ts';
import { withLine } from '../assignments.ts';
import { typedPrompt } from './brief.ts';
import { prepareCommand } from './command.ts';
import { restoreEnvironment } from './environment.ts';
import type { Generation } from './generation.ts';

interface Newcomer {
  readonly harness: Harness;
  readonly profile: Profile;
  readonly pane: Pane;
  hasEnded(): boolean;
}

const START_MS = 30_000;
// Long enough to see a command fail that could not start at all.
const UNWATCHED_MS = 500;

/** Returns once a launcher has won its token. The caller has made sure that none has before. */
export async function launch(context: Context, task: Task, generation: Generation): Promise<void> {
  const { clock, env, programs } = context;
  const variables = await restoreEnvironment(context, task, generation.profile);
  const last = await lastPane(context, task);
  removeOldLaunchers(context, task);
  const command = await prepareCommand(context, task, generation);
  updateWorkerRecord(context, task, { boot: context.processes.boot(), profile: generation.profile });
  const keeper = writeKeeper(context, writeLauncher(context, task, command), task.worktree);
  const pipe = await programs.openPipe(keeper.pipe);
  try {
    const fate = last && (await isFree(context, last)) ? { vacant: last } : { former: last };
    const lines = await openPane(context, task, { argv: keeper.argv, ...fate });
    if (lines) {
      await context.locks.with(metaLock(context.home, task.id), () =>
        publishRecord(context, task.id, metaLines(lines).reduce(withLine, loadTask(context, task.id).meta)),
      );
    }
    // Only now, so that no worker starts in a pane that nobody could find again.
    pipe.write(environmentLine(variables));
    await waitFor(clock, durationSetting(env, 'FM_CONTROL_LAUNCH_WAIT'), () => findLaunch(context, task));
  } finally {
    pipe.close();
  }
  if (!revokeUnusedLaunches(context, task))
    throw new Refusal('launch-failed', `the pane of ${task.window} never ran the launch command`);
}

/** Refuses one that has an agent in it, or that the terminal cannot vouch for. */
async function lastPane(context: Context, task: Task): Promise<Pane | undefined> {
  const agent = await lookAtAgent(context, task);
  if (isGone(agent) || (agent.state === 'unknown' && agent.pane)) return agent.pane;
  throw new Refusal('window-occupied', `nothing was started in ${task.window}: ${agent.reason}`);
}

/**
 * Records the launched agent's identity, and waits until it is seen running: in a turn, at its input box
 * or a dialog, or still alive after a while. Returns the dialog's text, if it came up in one.
 */
export async function confirmStart(
  context: Context,
  task: Task,
  profile: Profile,
): Promise<string | undefined> {
  const { clock, env, processes } = context;
  const started = await waitFor(clock, START_MS, () => {
    const launch = findLaunch(context, task);
    return (launch?.agent !== undefined || launch?.launcher === undefined) && launch;
  });
  const { agent, launcher = null } = started ?? {};
  if (agent) updateWorkerRecord(context, task, { agent, launcher, profile });
  const { pane } = await lookAtAgent(context, task);

  const hasEnded = (): boolean => agent === undefined || findAlive(processes, agent) === undefined;
  const harness = findRow(context, profile.harness);
  if (harness?.typedPrompt || (harness?.resumeDropsPrompt && profile.resumes)) {
    const problem = pane
      ? await typePrompt(context, task, { harness, profile, pane, hasEnded })
      : 'has no window to be given its brief in';
    const shown = problem && !hasEnded() && (await describePane(context, pane));
    if (shown) throw new Refusal('brief-undelivered', `${task.harness} ${problem}; ${shown}`);
  }
  const firstTurnSeconds = profile.command ? undefined : harness?.firstTurnSeconds;
  const settleMs = durationSetting(env, 'FM_CONTROL_SETTLE_WAIT', firstTurnSeconds);
  const lookAtScreen = sparingly(clock, async () => {
    const reading = pane && (await lookAtComposer(context, task, pane).catch(() => undefined));
    if (reading?.state === 'dialog') return { dialog: reading.text };
    const isAtBox = reading?.state === 'empty' || reading?.state === 'draft';
    return isAtBox && firstTurnSeconds === undefined && { dialog: undefined };
  });
  const settled = await waitFor(clock, harness ? settleMs : Math.min(settleMs, UNWATCHED_MS), () =>
    hasEnded() || readActivity(context, task).hasBegun ? { dialog: undefined } : lookAtScreen(),
  );
  if (hasEnded()) throw await earlyDeath(context, task, pane);
  return settled?.dialog;
}

async function earlyDeath(context: Context, task: Task, pane: Pane | undefined): Promise<Refusal> {
  const status = await waitFor(context.clock, 500, () => readExit(context, task)?.status);
  const ended = `${task.harness} ended as it started${status ? `, with status ${status}` : ''}`;
  return new Refusal('successor-died', `${ended}; ${await describePane(context, pane)}`);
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

/** Says what went wrong, if anything did. It can be run again after a crash: an agent that has begun is left alone. */
async function typePrompt(context: Context, task: Task, newcomer: Newcomer): Promise<string | undefined> {
  const { harness, profile, pane, hasEnded } = newcomer;
  const { ready = '', taken, effort: setting } = harness.typedPrompt ?? {};
  const waitMs = durationSetting(context.env, 'FM_CONTROL_SETTLE_WAIT', 60);
  const isOver = (): boolean => hasEnded() || readActivity(context, task).hasBegun;
  const screen = (): Promise<string> => captureScreen(context, pane, 0);
  const settle = (): Promise<string | undefined> =>
    waitFor(context.clock, waitMs, async () => {
      if (isOver()) return 'over';
      const { state } = await lookAtComposer(context, task, pane);
      if (state === 'dialog') return state;
      return state !== 'unrecognised' && new RegExp(ready, 'mu').test(await screen()) && 'ready';
    });

  const state = await settle();
  if (state === 'over') return undefined;
  if (state === 'dialog') return `waits in a dialog, so run it once in ${task.project} and answer that there`;
  if (state === undefined) return 'never became ready for its brief';
  const effort = effortOf(harness, profile.effort);
  if (setting && effort) {
    const isSet = async (): Promise<boolean> =>
      hasEnded() || (await screen()).includes(setting.answer.replace('{effort}', effort));
    const line = setting.command.replace('{effort}', effort);
    if (
      !(await enterLine(context, task, pane, { line, isTaken: isSet, waitMs })) ||
      (await settle()) !== 'ready'
    )
      return 'did not take its effort';
  }
  const isTaken = async (): Promise<boolean> => {
    if (isOver()) return true;
    const composer = await lookAtComposer(context, task, pane);
    if (composer.state !== 'empty') return false;
    return composer.working || (taken !== undefined && new RegExp(taken, 'mu').test(await screen()));
  };
  return (await enterLine(context, task, pane, {
    line: typedPrompt(context, task, profile),
    isTaken,
    waitMs,
  }))
    ? undefined
    : 'began no turn on its brief';
}
