// What tells a worker's processes from everyone else's.
import { basename } from 'node:path';
import { findHarness, isSharedServer } from '../agents/table.ts';
import type { ProcessDetails, Processes, ProcessInfo } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import type { Task } from '../task/task.ts';

const SHELL = /^-?(sh|bash|zsh|dash|ash|ksh|mksh|tcsh|csh|fish)$/;
const INTERPRETER = /^(node|bun|deno|python[\d.]*|MainThread|node-MainThread)$/;
// Claude Code's native build is a file named after its version.
const VERSION = /^\d+\.\d+/;
const SHARED_DAEMON =
  /^(tmux|screen\b|ssh-agent|gpg-agent|ssh: .*\[mux\]|watchman|no-mistakes daemon|git[ -]\S+--daemon)/i;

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
