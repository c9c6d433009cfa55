// What a checkout gives each worker besides its agent: a private directory, guards and environment.
import { join } from 'node:path';
import { readLine } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { type Meta, metaValue } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import { requireNoOpenTeardown } from './backlog.ts';
import { lineageOf } from './lineage.ts';
import { runSibling, siblingPath } from './siblings.ts';

interface Command {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

const OVERRIDES = ['ROOT', 'STATE', 'DATA', 'CONFIG', 'PROJECTS'].map((name) => `FM_${name}_OVERRIDE`);
// Inherited from a supervisor, these would have FirstMate's scripts take the worker for Cursor.
const CURSOR_MARKS = ['CURSOR_AGENT', 'CURSOR_INVOKED_AS'];
// Only the pane knows how many settings its environment already gives git. Ours goes after them.
const WITH_HOOKS_PATH = `n=\${GIT_CONFIG_COUNT:-0}
export "GIT_CONFIG_KEY_$n=core.hooksPath" "GIT_CONFIG_VALUE_$n=$0" GIT_CONFIG_COUNT=$((n + 1))
exec "$@"`;

/** Refuses whatever would keep `equip` from working. It changes nothing, so it can be asked before a stop. */
export function requireEquippable(context: Context, task: Task, harness: string): void {
  if (context.home.checkout === undefined) return;
  requireNoOpenTeardown(context, task.id);
  requireOwnDirectory(context, temporaryDirectory(task));
  const feature = bashOnlyFeature(context, harness, task.meta);
  if (feature !== undefined)
    throw new Refusal('unsupported-task', `only bin/fm-control.sh ${task.id} relaunch can launch ${feature}`);
}

/** A way of launching the agent that only the checkout's own spawn knows, if the task needs one. */
export function bashOnlyFeature({ env }: Context, harness: string, meta: Meta = []): string | undefined {
  if (harness !== 'omp') return undefined;
  if (env.FM_OMP_AUTH_BROKER_URL) return 'OMP with an auth broker';
  return metaValue(meta, 'prewalk_into') ? 'OMP with a prewalk target' : undefined;
}

export function isTracing({ disk, home }: Context): boolean {
  return readLine(disk, join(home.state, '.trace-context-effective')).endsWith(' on');
}

/** Anyone may make a name in /tmp, and the worker's git will run hooks from this one. */
export function requireOwnDirectory({ disk, processes }: Context, path: string): void {
  const found = disk.stat(path);
  if (found === undefined) return;
  if (found.kind === 'directory' && found.owner === processes.user && (found.mode & 0o002) === 0) return;
  const problem = `${path} is a link, is someone else's, or can be written by anyone`;
  throw new Refusal('unsafe-tasktmp', `${problem}; remove it, or choose another task id`);
}

export async function equip(context: Context, task: Task, command: Command): Promise<Command> {
  if (context.home.checkout === undefined) return command;
  const hooks = join(temporaryDirectory(task), 'prepush-guard');
  const tools = join(temporaryDirectory(task), 'nm-pr-guard');
  const usesPipeline = task.kind === 'ship' && metaValue(task.meta, 'mode') === 'no-mistakes';
  const isHeadless = task.harness === 'claude' && command.env.IS_SANDBOX === '1';
  const [guardsPushes, guardsPulls] = await Promise.all([
    runIfPresent(context, 'fm-prepush-guard.sh', ['install', task.worktree, hooks]),
    usesPipeline && runIfPresent(context, 'fm-nm-pr-guard.sh', ['install', tools]),
    isHeadless && runIfPresent(context, 'fm-claude-headless-setup.sh', ['--project', task.worktree]),
  ]);
  const traceparent = isTracing(context) && metaValue(task.meta, 'traceparent');
  const cleared = [...CURSOR_MARKS, ...(lineageOf(context).clearsWorkerOverrides ? OVERRIDES : [])];
  return {
    ...command,
    argv: guardsPushes ? ['/bin/sh', '-c', WITH_HOOKS_PATH, hooks, ...command.argv] : command.argv,
    env: {
      ...command.env,
      ...Object.fromEntries(cleared.map((name) => [name, ''])),
      ...(traceparent && { TRACEPARENT: traceparent }),
      ...(guardsPulls && { FM_NM_PR_GUARD: '1', PATH: [tools, command.env.PATH].filter(Boolean).join(':') }),
    },
  };
}

export function temporaryDirectory({ id, meta }: Task): string {
  return metaValue(meta, 'tasktmp') || `/tmp/fm-${id}`;
}

async function runIfPresent(context: Context, name: string, args: string[]): Promise<boolean> {
  if (!siblingPath(context, name)) return false;
  outputOf(name, await runSibling(context, name, args, { timeoutMs: 60_000 }));
  return true;
}
