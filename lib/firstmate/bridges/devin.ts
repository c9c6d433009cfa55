// The fork's hook marks the end of devin's turns. Without its scripts, devin runs with no signal at all.
import { dirname, join } from 'node:path';
import type { Candidate, RecordLines, Wired } from '../../harness/wirings/wiring.ts';
import { Refusal } from '../../system/errors.ts';
import { outputOf } from '../../system/programs.ts';
import type { Context } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import { runIfPresent, runSibling, siblingPath } from '../siblings.ts';
import type { Bridge } from './bridge.ts';
import { hideFromGit, nameToken, plantToken, removeToken, type Token } from './token.ts';

const INSTALLER = 'fm-devin-turnend-hook.sh';

const configPath = ({ home }: Context, { id }: Task): string => join(home.state, `${id}.devin-config.json`);

export const devinBridge: Bridge = {
  installer: INSTALLER,
  takesRawCommands: true,
  identify,
  prepare,
  install,
  remove,
};

async function identify(context: Context, _id: string, { env }: Candidate): Promise<RecordLines> {
  if (!siblingPath(context, INSTALLER)) return {};
  const caller = await runSibling(context, 'fm-harness.sh', [], { timeoutMs: 30_000 });
  if (siblingPath(context, 'fm-harness.sh') && outputOf('fm-harness.sh', caller).trim() === 'devin')
    throw new Refusal(
      'harness-unsupported',
      'FirstMate does not let devin supervise devin; choose another agent',
    );
  const configHome = env.XDG_CONFIG_HOME || join(env.HOME ?? '', '.config');
  return { devin_turnend_dir: join(configHome, 'devin/fm-turn-end.d') };
}

async function prepare(context: Context, task: Task): Promise<void> {
  const token = tokenOf(context, task);
  if (token === undefined) return;
  const env = { XDG_CONFIG_HOME: dirname(dirname(token.registry)) };
  await hideFromGit(context, task, '.devin/config.local.json');
  await runIfPresent(context, INSTALLER, ['install', task.worktree], env);
  await runIfPresent(context, 'fm-devin-config.sh', [context.home.state, task.id], env);
}

async function install(context: Context, task: Task): Promise<Wired> {
  const { disk, home } = context;
  const token = tokenOf(context, task);
  if (token === undefined) return {};
  const entry = [
    `target=${taskPath(home, task.id, 'turn-ended')}`,
    `spawn_gen=${task.generation}`,
    `signal=${home.checkout}/bin/fm-turnend-signal.sh`,
  ];
  await plantToken(context, task, token, `${entry.join('\n')}\n`);
  return { args: disk.stat(configPath(context, task)) ? ['--config', configPath(context, task)] : [] };
}

function remove(context: Context, task: Task): void {
  const token = tokenOf(context, task);
  if (token) removeToken(context, task, token);
  context.disk.remove(configPath(context, task));
}

function tokenOf(context: Context, { id, meta }: Task): Token | undefined {
  const registry = metaValue(meta, 'devin_turnend_dir');
  return registry ? { agent: 'devin', registry, name: nameToken(context, id, 'devin') } : undefined;
}
