import { isAbsolute, resolve } from 'node:path';
import { refuseGateAgent, withLeaseGuard } from '../../claims/authority.ts';
import { MAX_BRIEF_BYTES } from '../../lifecycle/spawn/brief.ts';
import type { SpawnRequest } from '../../lifecycle/spawn/plan.ts';
import { type Spawned, spawnWorker } from '../../lifecycle/spawn/spawn.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import { oneLine, printable } from '../../system/text.ts';
import { type Context, openHome } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { readInput } from '../input.ts';
import { diagnose } from '../output.ts';
import { showProgress } from '../progress.ts';
import { printResult, warnOfDialog } from '../result.ts';
import { defineVerb } from '../verb.ts';
import { isBatch, SPAWN_OPTIONS, type SpawnCommand, splitPair } from './options.ts';
import { respawn } from './respawn.ts';

type Shared = Omit<SpawnRequest, 'id' | 'project'>;

export const spawn = defineVerb({
  name: '',
  words: '<id> [project] [harness..]',
  summary: 'Start a worker in a worktree and tmux window of its own, with its permission prompts off.',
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
    await relayGuard(context);
    return withLeaseGuard(context, '', 'spawn', async () => {
      if (isBatch(command) && !command.options.relaunch) return spawnBatch(context, command);
      report(await (command.options.relaunch ? respawn : spawnOne)(context, command), command);
      return 0;
    });
  },
});

async function spawnOne(context: Context, command: SpawnCommand): Promise<Spawned> {
  const [id = '', project, harness, ...extra] = command.words;
  if (project === undefined || extra.length > 0)
    throw new Refusal(
      'bad-usage',
      'usage: fm-spawn <id> <project> [harness] [options]; add --help for more',
      'usage',
    );
  const shared = await readShared(context, command);
  showProgress(() => `starting ${id}`);
  return spawnWorker(context, { ...shared, id, project, harness: shared.harness ?? harness }, diagnose);
}

/** As in FirstMate, a pair that fails does not stop the rest, and the last failure gives the exit code. */
async function spawnBatch(context: Context, command: SpawnCommand): Promise<number> {
  const shared = await readShared(context, command);
  let code = 0;
  for (const word of command.words) {
    const [id, project = ''] = splitPair(word) ?? [];
    if (id === undefined) {
      diagnose('error', `batch dispatch expects every argument as id=repo; got '${word}'`);
      code = 2;
      continue;
    }
    try {
      showProgress(() => `starting ${id}`);
      report(await spawnWorker(context, { ...shared, id, project }, diagnose), command);
    } catch (error) {
      diagnose('error', messageOf(error));
      process.stderr.write(`${oneLine(`batch: FAILED to spawn ${id} (${project})`)}\n`);
      code = 1;
    }
  }
  return code;
}

async function readShared(context: Context, command: SpawnCommand): Promise<Shared> {
  const { options } = command;
  const delivery = deliveryOf(context, options);
  const { brief, harness, backend, model, effort } = options;
  return {
    ...delivery,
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
  const refuse = (message: string): Refusal => new Refusal('bad-option', message, 'usage');
  if (scout && (mode || yolo))
    throw refuse(`--${mode ? 'mode' : 'yolo'} applies only to ship spawns, not a scout`);
  if (scout) return { kind: 'scout', mode, yolo };
  if (home.checkout && !mode)
    throw refuse('ship spawns require --mode: no-mistakes, direct-PR or local-only');
  if (home.checkout && !yolo) throw refuse('ship spawns require --yolo: on or off');
  return { kind: 'ship', mode: mode ?? 'local-only', yolo: yolo ?? 'off' };
}

function acceptedBaseOf(command: SpawnCommand, mode: string | undefined): string | undefined {
  const [commit, ...more] = command.options['accepted-local-base'];
  if (commit === undefined) return undefined;
  if (more.length === 0 && mode === 'local-only' && !isBatch(command) && /^[0-9a-f]{40,64}$/.test(commit))
    return commit;
  const rule = "takes one commit's full id, in lower case, for a single local-only ship";
  throw new Refusal('bad-option', `--accepted-local-base ${rule}`, 'usage');
}

/** From the wrong directory, a relative one would put the task where no watcher looks. */
function requireOverridesPresent({ cwd, disk, env }: Context): void {
  for (const name of ['FM_STATE_OVERRIDE', 'FM_DATA_OVERRIDE']) {
    const given = env[name];
    if (!given || isAbsolute(given) || disk.realPath(resolve(cwd, given))) continue;
    const problem = `${name} names ${resolve(cwd, given)}, which does not exist`;
    throw new Refusal('home-missing', `${problem}; create it or correct ${name}`, 'usage');
  }
}

async function relayGuard(context: Context): Promise<void> {
  if (context.home.checkout === undefined) return;
  const { readGuardWarning } = await import('../../firstmate/commands.ts');
  const warning = await readGuardWarning(context);
  if (warning) process.stderr.write(printable(warning));
}

function report({ task, dialog }: Spawned, { options }: SpawnCommand): void {
  const { id, harness, kind, window, worktree, meta } = task;
  warnOfDialog(task, dialog);
  const delivery = { mode: metaValue(meta, 'mode'), yolo: metaValue(meta, 'yolo') };
  printResult(options.json, 'spawned', id, { harness, kind, ...delivery, window, worktree });
}
