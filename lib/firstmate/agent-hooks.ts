import { dirname, join } from 'node:path';
import type { HarnessRow } from '../agents/row.schema.ts';
import { findHarness } from '../agents/table.ts';
import { Refusal } from '../system/errors.ts';
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { HostHooks } from '../task/host.ts';
import { metaValue } from '../task/meta.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { runIfPresent, runSibling, siblingPath } from './scripts.ts';
import type { Token } from './worktree-hooks.ts';
import { hideFromGit, keepTokenName, nameToken, plantToken, removeToken } from './worktree-hooks.ts';

interface AgentHooks extends HostHooks {
  /** The script that shows that a checkout wires the agent in this way. */
  readonly installer: string;
  readonly takesRawCommands: boolean;
}

type Lines = Record<string, string>;
type Candidate = Parameters<HostHooks['identify']>[2];

/** Its hook marks the end of a turn. Without that, devin runs with no signal at all. */
const DEVIN: AgentHooks = {
  installer: 'fm-devin-turnend-hook.sh',
  takesRawCommands: true,
  identify: identifyDevin,
  prepare: prepareDevin,
  install: installDevin,
  remove: removeDevin,
};

/** Its plugin reports turns, and keeps the id of the session that a relaunch resumes. */
const HERMES: AgentHooks = {
  installer: 'fm-hermes-turnend-hook.sh',
  takesRawCommands: false,
  identify: identifyHermes,
  prepare: prepareHermes,
  install: installHermes,
  remove: (context, task) => removeToken(context, task, hermesToken(task)),
};

const HOOKS: Partial<Record<HarnessRow['signals'], AgentHooks>> = {
  'devin-bridge': DEVIN,
  'hermes-bridge': HERMES,
};

export function bridgeOf(
  context: Context,
  agent: { harness: string; command?: string },
): AgentHooks | undefined {
  const harness = findHarness(context, agent.harness);
  const hooks = harness && HOOKS[harness.signals];
  return agent.command === undefined || hooks?.takesRawCommands ? hooks : undefined;
}

/** False if the agent needs an installer that this checkout lacks. */
export function canInstallHooks(context: Context, harness: string): boolean {
  const hooks = bridgeOf(context, { harness });
  return hooks === undefined || siblingPath(context, hooks.installer) !== undefined;
}

const devinConfig = ({ home }: Context, { id }: Task): string => join(home.state, `${id}.devin-config.json`);

async function identifyDevin(context: Context, _id: string, { env }: Candidate): Promise<Lines> {
  const caller = await runSibling(context, 'fm-harness.sh', [], { timeoutMs: 30_000 });
  if (siblingPath(context, 'fm-harness.sh') && outputOf('fm-harness.sh', caller).trim() === 'devin')
    throw new Refusal(
      'harness-unsupported',
      'FirstMate does not let devin supervise devin; choose another agent',
    );
  const configHome = env.XDG_CONFIG_HOME || join(env.HOME ?? '', '.config');
  return { devin_turnend_dir: join(configHome, 'devin/fm-turn-end.d') };
}

async function prepareDevin(context: Context, task: Task): Promise<void> {
  const token = devinToken(context, task);
  if (token === undefined) return;
  const env = { XDG_CONFIG_HOME: dirname(dirname(token.registry)) };
  await hideFromGit(context, task, '.devin/config.local.json');
  await runIfPresent(context, DEVIN.installer, ['install', task.worktree], env);
  await runIfPresent(context, 'fm-devin-config.sh', [context.home.state, task.id], env);
}

async function installDevin(context: Context, task: Task): ReturnType<HostHooks['install']> {
  const { disk, home } = context;
  const token = devinToken(context, task);
  if (token === undefined) return {};
  const entry = [
    `target=${taskPath(home, task.id, 'turn-ended')}`,
    `spawn_gen=${task.generation}`,
    `signal=${home.checkout}/bin/fm-turnend-signal.sh`,
  ];
  await plantToken(context, task, token, `${entry.join('\n')}\n`);
  return { args: disk.stat(devinConfig(context, task)) ? ['--config', devinConfig(context, task)] : [] };
}

function removeDevin(context: Context, task: Task): void {
  const token = devinToken(context, task);
  if (token) removeToken(context, task, token);
  context.disk.remove(devinConfig(context, task));
}

function devinToken(context: Context, { id, meta }: Task): Token | undefined {
  const registry = metaValue(meta, 'devin_turnend_dir');
  return registry ? { agent: 'devin', registry, name: nameToken(context, id, 'devin') } : undefined;
}

async function identifyHermes(context: Context, id: string, candidate: Candidate): Promise<Lines> {
  const session = join(context.home.state, `${id}.hermes-session`);
  sessionIn(context, session);
  return {
    hermes_bin: candidate.executable,
    hermes_home: await findProfile(context, candidate),
    hermes_owner_token: nameToken(context, id, 'hermes'),
    hermes_session_file: session,
    hermes_started: join(context.home.state, `${id}.hermes-started`),
  };
}

async function prepareHermes(context: Context, task: Task): Promise<void> {
  const { meta } = task;
  const env = { HERMES_HOME: metaValue(meta, 'hermes_home'), HERMES_BIN: metaValue(meta, 'hermes_bin') };
  await runIfPresent(context, HERMES.installer, ['install'], env);
  keepTokenName(context, task, hermesToken(task));
}

async function installHermes(context: Context, task: Task): ReturnType<HostHooks['install']> {
  const { disk, home } = context;
  const line = (key: string): string => metaValue(task.meta, key);
  const token = hermesToken(task);
  const entry = {
    turnend: taskPath(home, task.id, 'turn-ended'),
    session_file: line('hermes_session_file'),
    started: line('hermes_started'),
    root: home.checkout,
    state: home.state,
    id: task.id,
    gen: line('busy_gen'),
    spawn_gen: task.generation,
  };
  disk.remove(entry.started);
  await plantToken(context, task, token, `${JSON.stringify(entry, null, 2)}\n`);
  const session = sessionIn(context, entry.session_file);
  return {
    args: session ? ['--resume', session] : [],
    env: { HERMES_HOME: line('hermes_home'), FM_HERMES_TASK_TOKEN: token.name },
    // FirstMate's scripts take the leader of the pane's foreground group for the agent.
    leadsForeground: true,
  };
}

function hermesToken({ meta }: Task): Token {
  const registry = join(metaValue(meta, 'hermes_home'), 'fm-turn-end.d');
  return { agent: 'hermes', registry, name: metaValue(meta, 'hermes_owner_token') };
}

async function findProfile({ disk, programs }: Context, { executable, env }: Candidate): Promise<string> {
  const options = { env: { HERMES_HOME: env.HERMES_HOME }, timeoutMs: 30_000 };
  const path = outputOf('hermes', await programs.run(executable, ['config', 'path'], options)).trim();
  if (path.endsWith('/config.yaml') && disk.realPath(path) === path) return dirname(path);
  const problem = `hermes names ${JSON.stringify(path)} as its configuration, which is absent or behind a link`;
  throw new Refusal(
    'harness-unsupported',
    `${problem}; run \`hermes setup\`, or set HERMES_HOME to a real path`,
  );
}

function sessionIn({ disk }: Context, path: string): string | undefined {
  const found = disk.stat(path);
  if (found === undefined) return undefined;
  const [, id] = (found.kind === 'file' && /^(\w[\w.:-]{0,199})\n$/.exec(`${disk.read(path)}`)) || [];
  if (id !== undefined) return id;
  throw new Refusal(
    'record-damaged',
    `${path} does not hold one session id; remove it to start a new session`,
  );
}
