// A worker's environment, which is its spawn's in every generation. Settings are stored. Of anything that could be
// a secret only a digest is, and the value is found again where it lives anyway.
import { resolve } from 'node:path';
import { SESSION_MARKS } from '../../agents/kind.ts';
import { findHarness } from '../../agents/table.ts';
import { readHolder } from '../../custody/owner-lock.ts';
import { Refusal } from '../../system/errors.ts';
import { NO_GIT_LOCATION } from '../../system/git.ts';
import { startUpExports } from '../../system/start-up.ts';
import { type Environment, randomToken, withAbsolutePaths } from '../../system/system.ts';
import { sha256 } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { watcherLock } from '../../task/locks.ts';
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { paneVariables, requireTerminal } from '../../terminal/table.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import { processesIn } from '../../worker/keeper.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { lastProfile } from '../../worker/record.ts';

export type Variables = Readonly<Record<string, string>>;
export type KeptEnvironment = Pick<Profile, 'inherited' | 'withheld'>;
type Where = Pick<Task, 'backend' | 'window'>;

const anyOf = (...words: string[]): RegExp => new RegExp(`^(${words.join(' ').replaceAll(' ', '|')})$`);

// These describe one shell, terminal, login or launch, and would be false of the worker.
const NOT_PASSED = anyOf(
  '_.* PWD OLDPWD SHLVL PS[0-4] IFS OPTIND SHELLOPTS BASHOPTS E?UID PPID LINES COLUMNS (DIRENV|STARSHIP|ATUIN|P9K)_.*',
  'TERM_.* TERMCAP LC_TERMINAL.* WINDOW(ID)? STY GPG_TTY SSH_(TTY|CLIENT|CONNECTION) ZELLIJ.* VSCODE_(?!GIT_).*',
  '(ITERM|KITTY|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|VTE|GNOME_TERMINAL|WT|XPC)_.* SECURITYSESSIONID',
  'XDG_(SESSION_ID|ACTIVATION_TOKEN) DESKTOP_STARTUP_ID INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID NOTIFY_SOCKET',
  'GOTMPDIR FM_(TASK_(ID|INBOX|MARK)|CUSTODY_.*|REPORT.*|SUPERVISION_.*|SPAWN_.*|CONTROL_RELAUNCH_TX|GATE_.*)',
  ...Object.keys(NO_GIT_LOCATION),
);
// An agent sets these for the commands that it runs. From a start-up file they are the user's wish.
const FOR_COMMANDS = anyOf('CI NO_COLOR FORCE_COLOR GIT_EDITOR TRACEPARENT');
// A new login has others.
const OF_THE_LOGIN = ['SSH_AUTH_SOCK', 'XAUTHORITY'];
const DIRECTORY = /_(HOME|DIR|ROOT_OVERRIDE)$/;

const PLACE_NAME = anyOf(
  String.raw`\w*PATH (\w+_)?(HOME|DIRS?|FILE|SOCK) DBUS_\w+ GIT_CONFIG_KEY_\d+ LS_COLORS`,
);
const SETTING_NAME =
  /(^|_)(URL|HOST|ENDPOINT|PROXY|MODEL|REGION|PROFILE|PROJECT(_ID)?|NAME|EMAIL|EDITOR|PAGER)$/i;
const SECRET_NAME =
  /(KEY|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|CREDS|COOKIES?|HEADERS?|WEBHOOK)(_|\d*$)|(^|_)(PWD?|PAT|PIN|DSN|AUTH(ORIZATION)?)$/i;
// A login, in a URL or without its scheme; a query; or a secret among the fields of a connection string.
const CARRIES_LOGIN = /:\/\/[^/\s]*@|^[^\s:/@]+:(?!\/\/)[^\s@]+@|:\/\/\S*\?\S*=|(pwd|pass|key|token)\s*=/i;
// A word that announces a secret, or a long run of letters and digits. A path may have either.
const SECRET_VALUE =
  /^(sk|pk|gh[a-z]|glpat|xox[a-z])[-_]|secret|passw|bearer |(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20}/i;
const LONGEST_WORD = 15;

// By digest. A value that only the old worker had must outlast its stop.
const held = new Map<string, string>();

/** The caller's variables, and below them what the user's start-up files and terminal would add. */
export async function spawnEnvironment(context: Context, where: Where): Promise<Variables> {
  return completed(context, where, withAbsolutePaths(context.env, context.cwd));
}

async function completed(context: Context, where: Where, env: Environment): Promise<Variables> {
  const given = select(env, (name) => isPassed(name) && !FOR_COMMANDS.test(name));
  const found = await usersVariables(context, where, given);
  return withPathsOf({ ...found, ...given }, found);
}

async function usersVariables(context: Context, where: Where, base: Variables): Promise<Variables> {
  const ofTerminal = await requireTerminal(context, where.backend).environment?.(context, where.window);
  const env = { ...ofTerminal, ...base };
  const limitMs = durationSetting(context.env, 'FM_CONTROL_LAUNCH_WAIT');
  return select({ ...env, ...(await startUpExports(context, env, limitMs)) }, isPassed);
}

/** What may be written down of an environment. An agent's own settings directories no longer depend on ours. */
export function keepEnvironment(context: Context, harness: string, env: Environment): KeptEnvironment {
  const settings = findHarness(context, harness)?.inherit ?? [];
  const inherited: Record<string, string> = {};
  const withheld: NonNullable<Profile['withheld']> = {};
  for (const [name, value] of Object.entries(select(env, isPassed))) {
    const isSetting = settings.includes(name);
    const kind = classify(context, name, value, isSetting);
    if (kind === 'plain') {
      const isRelative = isSetting && DIRECTORY.test(name) && /^[^/~]/.test(value);
      inherited[name] = isRelative ? resolve(context.cwd, value) : value;
    } else {
      const digest = digestOf(randomToken(context, 12), value);
      held.set(digest, value);
      withheld[name] = { digest, isRequired: kind === 'secret' };
    }
  }
  return { inherited, withheld };
}

/** What is `opaque` is not stored, as it could be a secret, but is not worth leaving a worker dead for. */
function classify(
  { disk }: Context,
  name: string,
  value: string,
  isSetting: boolean,
): 'plain' | 'opaque' | 'secret' {
  if (/^(|[01]|true|false)$/.test(value) || (PLACE_NAME.test(name) && !value.includes('://'))) return 'plain';
  if (SECRET_NAME.test(name) || CARRIES_LOGIN.test(value)) return 'secret';
  const [top] = /^\/[\w.-]{1,32}(?=\/|$)/.exec(value) ?? [];
  if (top !== undefined && disk.stat(top)) return 'plain';
  if (SECRET_VALUE.test(value)) return 'secret';
  if (isSetting || SETTING_NAME.test(name) || value.length <= LONGEST_WORD) return 'plain';
  // git runs no command if one of these is missing.
  return name.startsWith('GIT_CONFIG_VALUE_') ? 'secret' : 'opaque';
}

/** For a relaunch. Another agent may need variables that the spawn lacked, and takes those from the caller. */
export async function nextEnvironment(
  context: Context,
  task: Task,
  isNew: boolean,
  isSameAgent: boolean,
): Promise<Variables> {
  if (isNew) return spawnEnvironment(context, task);
  const env = await restoreEnvironment(context, task, lastProfile(context, task.id));
  return isSameAgent ? env : { ...(await spawnEnvironment(context, task)), ...env };
}

/** It refuses if a secret cannot be had again. */
export async function restoreEnvironment(
  context: Context,
  task: Task,
  kept: KeptEnvironment | undefined,
): Promise<Variables> {
  if (kept?.withheld === undefined) return adoptEnvironment(context, task, kept?.inherited);
  const { inherited, withheld } = kept;
  const lacking = (): string[] =>
    Object.keys(withheld).filter((name) => !held.has(withheld[name]?.digest ?? ''));
  const sources = [
    async () => [context.env],
    () => environmentsNear(context, task),
    async () => [await usersVariables(context, task, inherited)],
  ];
  for (const source of sources) {
    if (lacking().length === 0) break;
    for (const env of await source()) recognise(withheld, env);
  }
  const lost = lacking().filter((name) => withheld[name]?.isRequired);
  if (lost.length > 0) throw secretsLost(task, lost);
  const values = Object.entries(withheld).map(([name, { digest }]) => [name, held.get(digest)]);
  const isStale = (name: string): boolean =>
    OF_THE_LOGIN.includes(name) && name in inherited && !context.disk.stat(inherited[name] ?? '');
  const env = {
    ...inherited,
    ...select(context.env, isStale),
    ...select(Object.fromEntries(values), isPassed),
  };
  return withPathsOf(env, context.env);
}

function recognise(withheld: NonNullable<Profile['withheld']>, env: Environment): void {
  for (const [name, { digest }] of Object.entries(withheld)) {
    const value = env[name];
    if (value !== undefined && digestOf(digest.split(':')[0] ?? '', value) === digest)
      held.set(digest, value);
  }
}

function secretsLost({ id }: Task, names: readonly string[]): Refusal {
  const problem = `task ${id} was spawned with a value of ${names.join(', ')} that is not stored, and is nowhere to be found`;
  const remedy = `run \`fm-control ${id} relaunch\` from a shell that has it, or add --new-environment to give the worker that shell's`;
  return new Refusal('secret-lost', `${problem}; ${remedy}`);
}

/** For a worker whose environment nobody recorded: what it or its pane has, if that can be read, or else ours. */
async function adoptEnvironment(
  context: Context,
  task: Task,
  recorded: Variables | undefined,
): Promise<Variables> {
  const agent = await lookAtAgent(context, task);
  const [own] = environmentsOf(context, task, agent.state === 'alive' ? [agent.identity.pid] : []);
  if (own) return { ...select(own, isPassed), ...recorded };
  const [ofPane = context.env] = environmentsOf(
    context,
    task,
    agent.pane && !agent.pane.isDead ? [agent.pane.pid] : [],
  );
  // FirstMate gives these to the agent alone, from its caller.
  const settings = ['PATH', ...(findHarness(context, task.harness)?.inherit ?? [])];
  const account = recorded ?? select(context.env, (name) => settings.includes(name));
  return completed(context, task, { ...select(ofPane, (name) => !settings.includes(name)), ...account });
}

/** Those of the old worker, what runs in its pane, and the watcher. */
async function environmentsNear(context: Context, task: Task): Promise<Variables[]> {
  const agent = await lookAtAgent(context, task);
  const inPane = agent.pane ? processesIn(context, agent.pane) : [];
  const watcher = readHolder(context, watcherLock(context.home).path);
  const holders = [agent.state === 'alive' ? agent.identity : undefined, ...inPane, watcher];
  return environmentsOf(
    context,
    task,
    holders.flatMap((holder) => holder?.pid ?? []),
  );
}

/** Leaves out those that the system hides. */
function environmentsOf({ processes }: Context, { worktree }: Task, pids: readonly number[]): Variables[] {
  return [...processes.inspect(pids, worktree).values()]
    .map(({ environment }) =>
      Object.fromEntries([...environment.keys()].map((name) => [name, environment.get(name) ?? ''])),
    )
    .filter((env) => 'PATH' in env);
}

/** The other's directories come last on PATH, for a program that has moved. */
function withPathsOf(env: Variables, other: Environment): Variables {
  const own = env.PATH?.split(':') ?? [];
  const more = new Set(
    other.PATH?.split(':').filter((entry) => entry.startsWith('/') && !own.includes(entry)),
  );
  return more.size > 0 ? { ...env, PATH: [...own, ...more].join(':') } : env;
}

function isPassed(name: string): boolean {
  const isAnothers = NOT_PASSED.test(name) || SESSION_MARKS.test(name) || paneVariables().includes(name);
  return /^[A-Za-z_]\w*$/.test(name) && !isAnothers;
}

function select(env: Environment, isWanted: (name: string) => boolean): Variables {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      value !== undefined && isWanted(name) ? [[name, value]] : [],
    ),
  );
}

function digestOf(salt: string, value: string): string {
  return `${salt}:${sha256(`${salt}${value}`)}`;
}
