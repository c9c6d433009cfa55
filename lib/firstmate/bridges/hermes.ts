// The fork's plugin reports hermes's turns, and keeps the id of the session that a relaunch resumes.
import { dirname, join } from 'node:path';
import type { Candidate, RecordLines, Wired } from '../../harness/wirings/wiring.ts';
import { Refusal } from '../../system/errors.ts';
import { outputOf } from '../../system/programs.ts';
import type { Context } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import { runIfPresent, siblingPath } from '../siblings.ts';
import type { Bridge } from './bridge.ts';
import { keepTokenName, nameToken, plantToken, removeToken, type Token } from './token.ts';

const INSTALLER = 'fm-hermes-turnend-hook.sh';

export const hermesBridge: Bridge = {
  installer: INSTALLER,
  takesRawCommands: false,
  identify,
  prepare,
  install,
  remove: (context, task) => removeToken(context, task, tokenOf(task)),
};

async function identify(context: Context, id: string, candidate: Candidate): Promise<RecordLines> {
  if (!siblingPath(context, INSTALLER)) {
    const need = `a FirstMate checkout that has bin/${INSTALLER}`;
    throw new Refusal(
      'harness-unsupported',
      `hermes reports its turns only in ${need}; choose another agent`,
    );
  }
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

async function prepare(context: Context, task: Task): Promise<void> {
  const { meta } = task;
  const env = { HERMES_HOME: metaValue(meta, 'hermes_home'), HERMES_BIN: metaValue(meta, 'hermes_bin') };
  await runIfPresent(context, INSTALLER, ['install'], env);
  keepTokenName(context, task, tokenOf(task));
}

async function install(context: Context, task: Task): Promise<Wired> {
  const { disk, home } = context;
  const line = (key: string): string => metaValue(task.meta, key);
  const token = tokenOf(task);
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

function tokenOf({ meta }: Task): Token {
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
