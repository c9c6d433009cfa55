// What a checkout gives each worker besides its agent: a private directory, guards and environment.
import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import { requireNoOpenTeardown } from './backlog.ts';
import { isOrchestrated } from './briefs.ts';
import { lineageOf } from './lineage.ts';
import { runIfPresent } from './siblings.ts';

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
  if (isOrchestrated(context, task.id) && (task.kind !== 'ship' || harness !== 'omp')) {
    const remedy = 'use omp, or take the first three lines out of the brief';
    throw new Refusal('bad-option', `orchestration is only for a ship on omp; ${remedy}`, 'usage');
  }
}

/** Anyone may make a name in /tmp, and the worker's git will run hooks from this one. */
export function requireOwnDirectory({ disk, processes }: Context, path: string): void {
  const found = disk.stat(path);
  if (found === undefined) return;
  if (found.kind === 'directory' && found.owner === processes.user && (found.mode & 0o002) === 0) return;
  const problem = `${path} is a link, is someone else's, or can be written by anyone`;
  throw new Refusal('unsafe-tasktmp', `${problem}; remove it, or choose another task id`);
}

export async function equip<C extends Command>(context: Context, task: Task, command: C): Promise<C> {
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
  const cleared = [...CURSOR_MARKS, ...(lineageOf(context).clearsWorkerOverrides ? OVERRIDES : [])];
  return {
    ...command,
    argv: guardsPushes ? ['/bin/sh', '-c', WITH_HOOKS_PATH, hooks, ...command.argv] : command.argv,
    env: {
      ...command.env,
      ...Object.fromEntries(cleared.map((name) => [name, ''])),
      TRACEPARENT: metaValue(task.meta, 'traceparent'),
      ...(guardsPulls && { FM_NM_PR_GUARD: '1', PATH: [tools, command.env.PATH].filter(Boolean).join(':') }),
    },
  };
}

export function temporaryDirectory({ id, meta }: Task): string {
  return metaValue(meta, 'tasktmp') || `/tmp/fm-${id}`;
}
