// Which processes are a worker's own, and what tells them from everyone else's. Only those may be signalled.
import { basename } from 'node:path';
import { findHarness, isSharedServer } from '../agents/table.ts';
import { findAlive, type Identity, identityOf } from '../custody/identity.ts';
import type { Processes } from '../system/processes.ts';
import { ancestorsOf, descendantsOf, type ProcessDetails, type ProcessInfo } from '../system/processes.ts';
import { isWithin } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import { realWorktree, type Task } from '../task/task.ts';
import { readWorkerRecord } from './record.ts';

/** What is known of a worker's processes. It is kept, since a child cannot be traced to a parent that has ended. */
export interface Family {
  readonly agent: Identity | null;
  readonly members: Identity[];
  /** The agent's ancestors. Ending a pane's `treehouse get` subshell would reset the worktree. */
  readonly spared: Identity[];
}

export interface Sighting extends ProcessInfo {
  /** Its environment names the task. */
  readonly isTagged: boolean;
  /** Its directory, or a file that it has open, is in the worktree. */
  readonly isPresent: boolean;
  /** It is a shared daemon that the worker started, or runs under one. */
  readonly isServed: boolean;
  readonly files: ProcessDetails['files'];
}

export interface Scan {
  /** The worker's live processes, parents before their children. */
  readonly members: (Identity & { readonly suspended: boolean })[];
  /** Everyone else who is in the worktree. */
  readonly visitors: Sighting[];
}

const SHELL = /^-?(sh|bash|zsh|dash|ash|ksh|mksh|tcsh|csh|fish)$/;
const INTERPRETER = /^(node|bun|deno|python[\d.]*|MainThread|node-MainThread)$/;
// Claude Code's native build is a file named after its version.
const VERSION = /^\d+\.\d+/;
const SHARED_DAEMON =
  /^(tmux|screen\b|ssh-agent|gpg-agent|ssh: .*\[mux\]|watchman|no-mistakes daemon|git[ -]\S+--daemon)/i;

/** One look at the whole process table. It throws if that cannot be read. */
export function scanWriters(context: Context, task: Task, family: Family): Scan {
  const { processes } = context;
  const worktree = realWorktree(context, task);
  const table = sight(context, task, family, worktree);
  const eligible = table.filter(({ isServed }) => !isServed);
  const roots = eligible.filter(workerMatcher(context, task, family, worktree));
  const descendants = new Set(descendantsOf(eligible, pidsOf(roots)));
  const members = new Set([...roots.filter((entry) => !descendants.has(entry)), ...descendants]);
  return {
    members: [...members].map((entry) => ({
      ...identityOf(processes, entry),
      suspended: entry.state === 'stopped',
    })),
    visitors: table.filter((entry) => entry.isPresent && !members.has(entry)),
  };
}

/** Every live process but ourselves, our ancestors and the agent's. */
function sight(context: Context, task: Task, family: Family, worktree: string): Sighting[] {
  const { processes } = context;
  const ancestors = [...ancestorsOf(processes, processes.self), ...living(context, family.spared)];
  const spared = new Set([processes.self, ...pidsOf(ancestors)]);
  const others = processes.list().filter(({ pid, state }) => state !== 'zombie' && !spared.has(pid));
  const details = processes.inspect(pidsOf(others), worktree);
  const tagged = new Set([...details].flatMap(([pid, found]) => (environmentNames(found, task) ? pid : [])));
  const daemons = pidsOf(others.filter((entry) => tagged.has(entry.pid) && isSharedDaemon(processes, entry)));
  const served = new Set([...daemons, ...pidsOf(descendantsOf(others, daemons))]);
  return others.map((entry) => {
    const { directory = '', files = [] } = details.get(entry.pid) ?? {};
    const isPresent = isWithin(worktree, directory) || files.length > 0;
    return { ...entry, files, isPresent, isTagged: tagged.has(entry.pid), isServed: served.has(entry.pid) };
  });
}

/** Whether a process is the worker's in its own right, and not only by descent. */
function workerMatcher(
  context: Context,
  task: Task,
  family: Family,
  worktree: string,
): (entry: Sighting) => boolean {
  const known = new Set(pidsOf(living(context, [family.agent, ...family.members])));
  const [agent] = living(context, [family.agent]);
  const launched = launcherGroup(context, task);
  const namesWorktree = (pid: number): boolean =>
    context.processes.arguments(pid).join(' ').includes(`${worktree}/`);
  // Besides the agent, the launcher starts only what tidies the terminal, and that has to finish.
  const isLeftOver = ({ group, parent }: Sighting): boolean => group === launched && parent !== launched;
  return (entry) => {
    const { pid, group, isTagged, isPresent } = entry;
    return (
      known.has(pid) ||
      group === agent?.group ||
      (isPresent && (isTagged || isLeftOver(entry))) ||
      (isTagged && namesWorktree(pid))
    );
  };
}

/** The group outlives an agent that has died. A stranger at the launcher's pid means that it has ended. */
function launcherGroup(context: Context, task: Task): number | undefined {
  const { processes } = context;
  const launcher = readWorkerRecord(context, task)?.launcher;
  if (launcher?.boot !== processes.boot()) return undefined;
  return (processes.get(launcher.pid) ?? launcher).start === launcher.start ? launcher.pid : undefined;
}

function living({ processes }: Context, identities: readonly (Identity | null)[]): ProcessInfo[] {
  return identities.flatMap((identity) => (identity && findAlive(processes, identity)) ?? []);
}

function pidsOf(entries: readonly ProcessInfo[]): number[] {
  return entries.map(({ pid }) => pid);
}

export function isShell({ name }: ProcessInfo): boolean {
  return SHELL.test(name);
}

/** A server that the worker may have started, but that others use too. */
export function isSharedDaemon(processes: Processes, { pid, name }: ProcessInfo): boolean {
  const [program = name, ...args] = processes.arguments(pid);
  const command = [program.replace(/^\S*\//, ''), ...args].join(' ');
  return SHARED_DAEMON.test(name) || SHARED_DAEMON.test(command) || isSharedServer(command);
}

/** Tells whether a process looks like the task's kind of agent. A name is never proof that it is this task's. */
export function agentMatcher(context: Context, task: Task): (entry: ProcessInfo) => boolean {
  const pattern = findHarness(context, task.harness)?.processName;
  const matches = (name: string): boolean =>
    pattern ? new RegExp(pattern, 'u').test(name) : name === task.harness;
  return ({ pid, name, state }) => {
    if (state === 'zombie') return false;
    if (matches(name)) return true;
    if (!INTERPRETER.test(name) && !VERSION.test(name)) return false;
    const [program = '', script = ''] = context.processes.arguments(pid);
    return (VERSION.test(name) ? program.split('/') : [basename(program), basename(script)]).some(matches);
  };
}

/** Every generation inherits these, ours and FirstMate's alike. */
export function environmentNames({ environment }: ProcessDetails, { id, meta }: Task): boolean {
  const temporary = metaValue(meta, 'tasktmp') || `/tmp/fm-${id}`;
  return environment.get('FM_TASK_ID') === id || environment.get('GOTMPDIR') === `${temporary}/gotmp`;
}
