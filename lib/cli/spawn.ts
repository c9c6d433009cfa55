import { isAbsolute, resolve } from 'node:path';
import type { RecordLines } from '../agents/kind.ts';
import { projectCodeApproval } from '../agents/table.ts';
import { refuseGateAgent, withLeaseGuard } from '../claims/authority.ts';
import { warningsOf } from '../lifecycle/relaunch/by-hand.ts';
import { borrowControlLock, requireAgentGone } from '../lifecycle/relaunch/preflight.ts';
import { MAX_BRIEF_BYTES, readBrief } from '../lifecycle/spawn/brief.ts';
import type { SpawnRequest } from '../lifecycle/spawn/plan.ts';
import { EFFORTS, normalizeHarness } from '../lifecycle/spawn/profile.ts';
import { type Spawned, spawnWorker } from '../lifecycle/spawn/spawn.ts';
import { relaunchByHand } from '../recovery/manual.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { oneLine, printable } from '../system/text.ts';
import { type Context, openHome } from '../task/home.ts';
import type { Remark } from '../task/host.ts';
import { metaValue } from '../task/meta.ts';
import { configWord } from '../task/settings.ts';
import { listTaskIds, loadTask, type Task } from '../task/task.ts';
import { type CheckoutCommands, findNamedTask, route } from './host.ts';
import { badOption, badUsage, readInput } from './input.ts';
import { diagnose, printResult, showProgress } from './output.ts';
import { warnOfDialog } from './target.ts';
import type { Arguments, CommandLine, Program } from './verb.ts';
import { defineVerb } from './verb.ts';

const SPAWN_OPTIONS = {
  brief: {
    isFile: true,
    type: 'text',
    describe: 'A file that says what to do, or - for stdin; saved as data/<id>/brief.md',
  },
  harness: {
    type: 'text',
    describe: 'The agent, such as claude or pi, or a whole command (default: config/crew-harness)',
  },
  model: { type: 'text', describe: "The agent's name for a model" },
  effort: { type: 'text', describe: 'How hard the model thinks', choices: EFFORTS },
  scout: { type: 'flag', describe: 'The task delivers a report, not a change' },
  mode: {
    type: 'text',
    describe: 'How a change is delivered (default: local-only; required in a FirstMate checkout)',
    choices: ['no-mistakes', 'direct-PR', 'local-only'],
  },
  yolo: {
    type: 'text',
    describe: 'Whether FirstMate may approve merges for you (default: off; required in a checkout)',
    choices: ['on', 'off'],
  },
  follow: {
    type: 'flag',
    describe: 'Have the watcher keep the branch deliverable until it is merged (default: config/follow)',
  },
  'no-follow': { type: 'flag', describe: 'Do not, whatever config/follow says' },
  backend: {
    type: 'text',
    describe:
      'tmux, herdr, or in a FirstMate checkout any that it has (default: FM_BACKEND, config/backend, the one you are in, or tmux)',
  },
  relaunch: { type: 'flag', describe: 'Start a new worker for a task whose agent has ended' },
  'allow-duplicate-brief': { type: 'text', describe: "The task whose brief this one's may repeat" },
  'allow-project-omp-extensions': { type: 'flag', describe: "Let OMP run the project's own extensions" },
  'prewalk-into': { type: 'text', describe: 'The model that OMP changes to once it has planned' },
  'accepted-local-base': {
    type: 'list',
    describe: "For a local-only ship: start at this commit, the local default branch's tip",
  },
} as const;

type SpawnCommand = Arguments<typeof SPAWN_OPTIONS>;

/** `a=app b=site` starts two tasks. A path such as `./a=b` is no pair. */
function isBatch({ words: [first = ''] }: SpawnCommand): boolean {
  return /^[^/]*=/.test(first);
}

function splitPair(pair: string): [id: string, project: string] | undefined {
  const [, id, project] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
  return id === undefined || project === undefined ? undefined : [id, project];
}

type Shared = Omit<SpawnRequest, 'id' | 'project'>;

const spawn = defineVerb({
  name: '',
  words: '<id> [project] [harness..]',
  summary: 'Start a worker in a worktree and terminal pane of its own, with its permission prompts off.',
  options: SPAWN_OPTIONS,
  examples: [
    ['echo "Fix the login test" | fm-spawn login ~/app claude --brief -', 'Start a task named login'],
    ['fm-spawn docs=./app lint=./site --harness pi', 'Start two tasks whose briefs are in data/'],
    ['fm-spawn login --relaunch', 'Start a new worker after fm-control login exit'],
    [
      'bin/fm-spawn.sh mate --secondmate',
      "In a checkout, FirstMate's other options work too; see the top of that script",
    ],
  ],
  exitCodes: { 'bad-id': 2, 'bad-usage': 2, usage: 1, refused: 1, later: 1, person: 1 },
  async run(command, system): Promise<number> {
    await refuseGateAgent(system);
    const context = openHome(system);
    requireOverridesPresent(context);
    const guard = relayGuard(context);
    const { relaunch } = command.options;
    // In an empty home it would take the new task for a crew that nobody has been watching.
    if (relaunch || listTaskIds(context).length === 0) await guard;
    return withLeaseGuard(context, '', 'spawn', async () => {
      if (isBatch(command) && !relaunch) return spawnBatch(context, command, guard);
      report(await (relaunch ? respawn(context, command) : spawnOne(context, command, guard)), command);
      await warnIfUnwatched(context);
      return 0;
    }).finally(() => guard);
  },
});

/** FirstMate's guard is slow, so it runs meanwhile. It still speaks first. */
function spawnBeside(guard: Promise<void>, context: Context, request: SpawnRequest): Promise<Spawned> {
  showProgress(() => `starting ${request.id}`);
  const remark: Remark = (...words) => void guard.then(() => diagnose(...words));
  return spawnWorker(context, request, remark, showProgress).finally(() => guard);
}

async function spawnOne(context: Context, command: SpawnCommand, guard: Promise<void>): Promise<Spawned> {
  const [id = '', project, harness, ...extra] = command.words;
  if (project === undefined || extra.length > 0)
    throw badUsage('usage: fm-spawn <id> <project> [harness] [options]; add --help for more');
  const shared = await readShared(context, command);
  return spawnBeside(guard, context, { ...shared, id, project, harness: shared.harness ?? harness });
}

/** As in FirstMate, a pair that fails does not stop the rest, and the last failure gives the exit code. */
async function spawnBatch(context: Context, command: SpawnCommand, guard: Promise<void>): Promise<number> {
  const shared = await readShared(context, command);
  let code = 0;
  let hasStarted = false;
  for (const word of command.words) {
    const [id, project = ''] = splitPair(word) ?? [];
    if (id === undefined) {
      diagnose('error', `batch dispatch expects every argument as id=repo; got '${word}'`);
      code = 2;
      continue;
    }
    try {
      report(await spawnBeside(guard, context, { ...shared, id, project }), command);
      hasStarted = true;
    } catch (error) {
      diagnose('error', messageOf(error));
      process.stderr.write(`${oneLine(`batch: FAILED to spawn ${id} (${project})`)}\n`);
      code = 1;
    }
  }
  if (hasStarted) await warnIfUnwatched(context);
  return code;
}

/** A supervisor has a guard of its own for this. */
async function warnIfUnwatched(context: Context): Promise<void> {
  if (context.host.upkeep) return;
  const { state, start } = (await import('../views/status.ts')).readWatcher(context);
  if (state === 'absent')
    diagnose(
      'warning',
      `no watcher is running, so nothing will notice a worker that stalls; start one with \`${start}\``,
    );
}

async function readShared(context: Context, command: SpawnCommand): Promise<Shared> {
  const { options } = command;
  const delivery = deliveryOf(context, options);
  const { brief, harness, backend, model, effort } = options;
  return {
    ...delivery,
    follow: followsOf(context, options, delivery.mode),
    acceptedBase: acceptedBaseOf(command, delivery.mode),
    harness,
    backend,
    model,
    effort,
    prewalk: options['prewalk-into'],
    twin: options['allow-duplicate-brief'],
    allowsProjectExtensions: options['allow-project-omp-extensions'],
    brief: brief === undefined ? undefined : await readInput(context, brief, 'brief', MAX_BRIEF_BYTES),
  };
}

/** FirstMate's supervisor has to decide these for each ship. Elsewhere nothing acts on them, so they have defaults. */
function deliveryOf(
  { home }: Context,
  { scout, mode, yolo }: SpawnCommand['options'],
): Pick<SpawnRequest, 'kind' | 'mode' | 'yolo'> {
  if (scout && (mode || yolo))
    throw badOption(`--${mode ? 'mode' : 'yolo'} applies only to ship spawns, not a scout`);
  if (scout) return { kind: 'scout', mode, yolo };
  if (home.checkout && !mode)
    throw badOption('ship spawns require --mode: no-mistakes, direct-PR or local-only');
  if (home.checkout && !yolo) throw badOption('ship spawns require --yolo: on or off');
  return { kind: 'ship', mode: mode ?? 'local-only', yolo: yolo ?? 'off' };
}

/** A scout has no branch to deliver, and no-mistakes looks after its own. */
function followsOf(context: Context, options: SpawnCommand['options'], mode: string | undefined): boolean {
  const isFit = mode !== undefined && mode !== 'no-mistakes';
  if (options.follow && (options['no-follow'] || !isFit))
    throw badOption('--follow goes with none of --no-follow, --scout and --mode no-mistakes');
  return (
    options.follow ||
    (isFit && !options['no-follow'] && configWord(context, 'follow', ['off', 'on']) === 'on')
  );
}

function acceptedBaseOf(command: SpawnCommand, mode: string | undefined): string | undefined {
  const [commit, ...more] = command.options['accepted-local-base'];
  if (commit === undefined) return undefined;
  if (more.length === 0 && mode === 'local-only' && !isBatch(command) && /^[0-9a-f]{40,64}$/.test(commit))
    return commit;
  const rule = "takes one commit's full id, in lower case, for a single local-only ship";
  throw badOption(`--accepted-local-base ${rule}`);
}

/** From the wrong directory, a relative one would put the task where no watcher looks. */
function requireOverridesPresent({ cwd, disk, env }: Context): void {
  for (const name of ['FM_STATE_OVERRIDE', 'FM_DATA_OVERRIDE']) {
    const given = env[name];
    if (!given || isAbsolute(given) || disk.realPath(resolve(cwd, given))) continue;
    const problem = `${name} names ${resolve(cwd, given)}, which does not exist`;
    throw new Refusal('home-missing', `${problem}; create it or correct ${name}`);
  }
}

async function relayGuard(context: Context): Promise<void> {
  if (context.home.checkout === undefined) return;
  const { readGuardWarning } = await import('../firstmate/commands.ts');
  const warning = await readGuardWarning(context);
  if (warning) process.stderr.write(printable(warning));
}

function report({ task, dialog }: Spawned, { options }: SpawnCommand): void {
  const { id, harness, kind, window, worktree, meta } = task;
  warnOfDialog(task, dialog);
  const delivery = { mode: metaValue(meta, 'mode'), yolo: metaValue(meta, 'yolo') };
  printResult(options.json, 'spawned', id, { harness, kind, ...delivery, window, worktree });
}

/** `fm-spawn <id> --relaunch`: a new worker for a task whose agent has ended. */
async function respawn(context: Context, command: SpawnCommand): Promise<Spawned> {
  const { options } = command;
  await requireRelaunchOptions(context, command);
  const task = loadTask(context, command.words[0] ?? '');
  const change = {
    ...options,
    prewalk: options['prewalk-into'],
    lines: await amendments(context, task, command),
  };
  borrowControlLock(context, task.id);
  const { checks, dialog } = await relaunchByHand(context, task.id, change, '', requireAgentGone);
  for (const warning of warningsOf(checks)) diagnose('warning', warning);
  return { task: loadTask(context, task.id), dialog: dialog ?? undefined };
}

/** In the fork, a caller may repeat the first spawn's whole command line. What is in the record then wins. */
async function requireRelaunchOptions(context: Context, { words, options }: SpawnCommand): Promise<void> {
  const { brief, scout, mode, yolo, backend } = options;
  const repeatsSpawn =
    words.length > 1 ||
    scout ||
    mode ||
    yolo ||
    backend ||
    options.follow ||
    options['no-follow'] ||
    options['accepted-local-base'][0];
  const mayRepeat = context.home.checkout && (await import('../firstmate/scripts.ts')).isFork(context);
  if (!brief && !options['allow-duplicate-brief'] && (!repeatsSpawn || mayRepeat)) return;
  const rule = "the rest comes from the task's record";
  throw badOption(`--relaunch takes one id and the options that choose an agent; ${rule}`);
}

async function amendments(context: Context, task: Task, { options }: SpawnCommand): Promise<RecordLines> {
  const { mode, yolo, harness = task.harness } = options;
  if ((mode || yolo) && task.kind !== 'ship')
    throw badOption(`--mode and --yolo apply only to a ship, not a ${task.kind}`);
  if (mode) {
    const { vetDelivery } = await import('../firstmate/briefs.ts');
    await vetDelivery(context, task, mode, readBrief(context, task.id), diagnose);
  }
  return {
    ...(mode && { mode }),
    ...(yolo && { yolo }),
    ...(options['allow-project-omp-extensions'] && projectCodeApproval(context, normalizeHarness(harness))),
  };
}

function routeSpawn(system: System, line: CommandLine): Promise<number | undefined> {
  return route(system, 'fm-spawn.sh', line, async (context, checkout) => {
    await refuseGateAgent(system);
    if (line.problem || context.host.relaunch) return false;
    const command = line as Arguments as SpawnCommand;
    const { words, options } = command;
    if (options.relaunch) return isOurRelaunch(context, checkout, command);
    if (words.length === 0) return true;
    const harness = options.harness ?? (isBatch(command) ? undefined : words[2]);
    return checkout.isNativeSpawn(context, harness, options.backend);
  });
}

function isOurRelaunch(
  context: Context,
  checkout: CheckoutCommands,
  command: SpawnCommand,
): boolean | Promise<boolean> {
  // A bash control that was running when we were installed finishes its own transaction.
  if (context.env.FM_CONTROL_RELAUNCH_TX) return false;
  const task = findNamedTask(context, command.words[0]);
  return task === undefined || checkout.isNativeRelaunch(context, task, command.options.harness);
}

export const SPAWN: Program = { name: 'fm-spawn', summary: spawn.summary, verbs: [spawn], route: routeSpawn };
