// A stand-in worker wedges, crashes and meets an outage, and the real commands bring it back each time.

import { join } from 'node:path';
import { type Identity, identify, signalIfAlive } from '../custody/identity.ts';
import { standingFile } from '../recovery/records.ts';
import { waitFor } from '../system/clock.ts';
import { readLine } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { shellWord } from '../system/text.ts';
import { controlLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import type { TimelineEvent } from '../task/task.schema.ts';
import { loadTask, type Task } from '../task/task.ts';
import { readTimeline } from '../task/timeline.ts';
import { PRIVATE_SERVER } from '../terminal/table.ts';
import { describeEvent, isPassedCheck } from '../views/log.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { areGone } from '../worker/stop.ts';
import { type Stage, setStage } from './stage.ts';

export interface Narrator {
  step(text: string): void;
  detail(text: string): void;
  /** The user has asked us to stop. */
  isInterrupted(): boolean;
}

type Show = Stage & Narrator;

const ID = 'demo';
const PATIENCE_MS = 60_000;

const MAKE_WORK = [
  'echo one >committed.txt && git add . && git commit -qm "Unpushed work"',
  'echo two >staged.txt && git add staged.txt && echo three >>README && echo four >untracked.txt',
  `(trap '' TERM HUP; while :; do echo tick >>job.log; sleep 0.1; done) & echo $! >"$HOME/job"`,
];
const SHOW_WORK =
  'git rev-parse HEAD && git ls-files --stage && cat README committed.txt staged.txt untracked.txt';

/** Resolves only if the recovery happened and kept its promises. It cleans up either way. */
export async function runDemo(system: System, narrator: Narrator): Promise<void> {
  const stage = { ...(await setStage(system)), ...narrator };
  const started: Identity[] = [];
  try {
    const task = await startWorker(stage);
    const before = {
      work: await stage.shell(SHOW_WORK, task.worktree),
      processes: await workerProcesses(stage, task),
    };
    started.push(...before.processes);
    await wedgeAndInstruct(stage);
    started.push(...(await startWatcher(stage)));
    await narrateRecovery(stage);
    await checkOutcome(stage, before);
    await crash(stage);
    await meetOutage(stage);
  } finally {
    await strike(stage, started);
  }
}

async function startWorker(stage: Show): Promise<Task> {
  const { context, directory, project } = stage;
  await stage.shell(
    'git init -q && echo demo >README && git add . && git commit -qm "First commit"',
    project,
  );
  stage.step(`fm-spawn starts a stand-in worker, in a scratch home on a private tmux server.`);
  const brief = MAKE_WORK.map((line) => `run: ${line}\n`).join('');
  stage.detail(await stage.run('fm-spawn', [ID, project, 'stand-in', '--brief', '-'], brief));
  await until(
    stage,
    'the worker to do its work',
    () => readLine(context.disk, join(directory, 'job')) !== '',
  );
  const task = loadTask(context, ID);
  stage.step(
    'It makes an unpushed commit, leaves these changes, and starts a background job that ignores TERM.',
  );
  stage.detail(await stage.shell('git status --short --branch', task.worktree));
  return task;
}

async function workerProcesses({ context, directory }: Show, task: Task): Promise<Identity[]> {
  const agent = await lookAtAgent(context, task);
  const job = identify(context.processes, Number(readLine(context.disk, join(directory, 'job'))));
  if (agent.state !== 'alive' || job === undefined)
    throw failure(`the worker is not running: ${agent.reason}`);
  return [agent.identity, job];
}

async function wedgeAndInstruct(stage: Show): Promise<void> {
  stage.step('The worker wedges: it takes input, starts no turn, and ignores TERM. An instruction is sent.');
  stage.context.disk.replace(join(stage.directory, `${ID}.mood`), 'swallow ignore-term');
  stage.detail(
    await stage.run('fm-task-inbox', ['send', ID, '--expect', 'file:answer.txt', 'run: echo 42 >answer.txt']),
  );
}

async function startWatcher({ context, directory, step }: Show): Promise<Identity[]> {
  step('fm-watch --follow takes over. Doorbells are half a second apart here, instead of 90.');
  const [program, ...args] = context.ownCommand('fm-watch');
  const watcher = identify(
    context.processes,
    await context.programs.detach(program, [...args, '--follow'], directory),
  );
  return watcher ? [watcher] : [];
}

/** Tells the task's timeline from here on, until something is so. */
function narrateUntil(
  stage: Show,
  what: string,
  isSo: (told: readonly TimelineEvent[]) => boolean,
): Promise<void> {
  const start = readTimeline(stage.context, ID).length;
  let told = 0;
  return until(stage, what, () => {
    const events = readTimeline(stage.context, ID).slice(start);
    for (const event of events.slice(told))
      if (!isPassedCheck(event)) stage.detail(`${event.kind.padEnd(8)} ${describeEvent(event)}`);
    told = events.length;
    return isSo(events);
  });
}

async function narrateRecovery(stage: Show): Promise<void> {
  await narrateUntil(stage, 'the recovery', (told) =>
    told.some(({ kind, result }) => kind === 'outcome' && result !== 'verifying'),
  );
  await until(stage, 'its record', () => standingFile(stage.context, ID).read()?.applied === true);
}

async function crash(stage: Show): Promise<void> {
  const { context, directory } = stage;
  const task = loadTask(context, ID);
  const agent = await lookAtAgent(context, task);
  if (agent.state !== 'alive') throw failure(`the successor is not running: ${agent.reason}`);
  stage.step('The worker is killed, with no instruction waiting.');
  context.disk.replace(join(directory, `${ID}.rest`), 'run: echo five >more.txt\n');
  const recovered = narrateRecovery(stage);
  signalIfAlive(context.processes, agent.identity, 'SIGKILL');
  await recovered;
  if (standingFile(context, ID).read()?.reason !== 'work-resumed')
    throw failure('the work did not go on after the crash');
}

async function meetOutage(stage: Show): Promise<void> {
  const { disk } = stage.context;
  const own = (suffix: string): string => join(stage.directory, `${ID}.${suffix}`);
  stage.step(
    "The model's provider goes down. The first retry is after half a second here, instead of a minute.",
  );
  disk.replace(own('mood'), 'outage');
  const finish = `git add -A && git commit -qm "The rest" && echo "done: all of it" >>${shellWord(taskPath(stage.context.home, ID, 'status'))}`;
  await stage.run('fm-task-inbox', ['send', ID, `run: ${finish}`]);
  await narrateUntil(stage, 'a prompt', (told) => told.some(({ kind }) => kind === 'remedy'));
  stage.step('The provider comes back.');
  disk.replace(own('mood'), '');
  await narrateUntil(stage, 'the task to be done', (told) => told.some(({ code }) => code === 'task-done'));
}

async function checkOutcome(stage: Show, before: { work: string; processes: Identity[] }): Promise<void> {
  const { context } = stage;
  const { worktree } = loadTask(context, ID);
  const status = JSON.parse(await stage.run('fm-control', [ID, 'status', '--json']));
  const promises: [string, boolean][] = [
    [
      'fm-control reports it recovered, after one attempt',
      status.disposition === 'recovered' && status.budget.used === 1,
    ],
    [
      'the old worker and its job are gone, and a successor runs',
      areGone(context, before.processes) && status.agent === 'alive',
    ],
    [
      'the commit, the index and the files are as they were',
      (await stage.shell(SHOW_WORK, worktree)) === before.work,
    ],
    ['the instruction was carried out', readLine(context.disk, join(worktree, 'answer.txt')) === '42'],
  ];
  stage.step('The outcome is checked.');
  for (const [promise, isKept] of promises) {
    if (!isKept) throw failure(`it is not so that ${promise} (${status.disposition}: ${status.detail})`);
    stage.detail(promise);
  }
}

async function until({ context, isInterrupted }: Show, what: string, isSo: () => boolean): Promise<void> {
  const ended = await waitFor(context.clock, PATIENCE_MS, () => isInterrupted() || isSo());
  if (isInterrupted()) throw failure('it was interrupted');
  if (!ended) throw failure(`it waited in vain for ${what}`);
}

async function strike(stage: Show, started: readonly Identity[]): Promise<void> {
  const { clock, disk, home, locks, processes } = stage.context;
  disk.replace(join(home.config, 'auto-recovery'), 'off');
  for (const identity of started) signalIfAlive(processes, identity, 'SIGKILL');
  await waitFor(clock, PATIENCE_MS, () => !locks.isHeld(controlLock(home, ID)));
  // It fails only if there is no worker to end.
  await stage.run('fm-control', [ID, 'exit']).catch(() => {});
  await PRIVATE_SERVER.stop(stage.context);
  disk.remove(stage.directory);
}

function failure(cause: string): Refusal {
  return new Refusal('demo-failed', `the demo failed: ${cause}`);
}
