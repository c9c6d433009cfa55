import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { readLine } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import type { Command, HostLaunch } from '../task/host.ts';
import type { Meta } from '../task/meta.ts';
import { metaValue } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import { temporaryDirectory } from '../task/task.ts';
import { bridgeOf, canInstallHooks } from './agent-hooks.ts';
import { requireNoOpenTeardown } from './backlog.ts';
import { isOrchestrated } from './briefs.ts';
import { vetRawCommand } from './raw-guard.ts';
import { checkoutBin, isFork, runIfPresent } from './scripts.ts';
import { renewWorktreeHooks } from './worktree-hooks.ts';

const OVERRIDES = ['ROOT', 'STATE', 'DATA', 'CONFIG', 'PROJECTS'].map((name) => `FM_${name}_OVERRIDE`);
// Inherited from a supervisor, these would have FirstMate's scripts take the worker for Cursor.
const CURSOR_MARKS = ['CURSOR_AGENT', 'CURSOR_INVOKED_AS'];
// Only the pane knows how many settings its environment already gives git. Ours goes after them.
const WITH_HOOKS_PATH = `n=\${GIT_CONFIG_COUNT:-0}
export "GIT_CONFIG_KEY_$n=core.hooksPath" "GIT_CONFIG_VALUE_$n=$0" GIT_CONFIG_COUNT=$((n + 1))
exec "$@"`;
const CARRIER = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

export const LAUNCH: HostLaunch = {
  briefsExplainStatus: true,
  inspectsAgents: true,
  // FirstMate types a raw command into the pane's shell.
  shell: 'bash',
  placeholders: (context) => ({
    OPINPUT: `${checkoutBin(context)}/fm-operational-input.sh`,
    TURNEND_SIGNAL: `${checkoutBin(context)}/fm-turnend-signal.sh`,
  }),
  findFile: ({ disk, home }, path) => home.checkout && disk.realPath(join(home.checkout, path)),
  recordLines: traceLines,
  hooksFor: (context, agent) =>
    canInstallHooks(context, agent.harness) ? bridgeOf(context, agent) : undefined,
  async admit(context, task, { harness, command, inherited }): Promise<void> {
    requireNoOpenTeardown(context, task.id);
    requireOwnDirectory(context, temporaryDirectory(task));
    if (isOrchestrated(context, task.id) && (task.kind !== 'ship' || (command ?? harness) !== 'omp')) {
      const remedy = 'use omp, or take the first three lines out of the brief';
      throw new Refusal('bad-option', `orchestration is only for a ship on omp; ${remedy}`);
    }
    if (command !== undefined && isFork(context))
      await vetRawCommand(context, task, command, inherited.PATH ?? '');
  },
  // This word in a prompt switches OMP's orchestration on.
  opening: (context, id) => (isOrchestrated(context, id) ? 'orchestrate\n\n' : ''),
  async equip(context, task, command, settings): Promise<typeof command> {
    await renewWorktreeHooks(context, task, { settings });
    return equip(context, task, command);
  },
};

/** Anyone may make a name in /tmp, and the worker's git will run hooks from this one. */
export function requireOwnDirectory({ disk, processes }: Context, path: string): string {
  const found = disk.stat(path);
  if (found === undefined) return path;
  if (found.kind === 'directory' && found.owner === processes.user && (found.mode & 0o002) === 0) return path;
  const problem = `${path} is a link, is someone else's, or can be written by anyone`;
  throw new Refusal('unsafe-tasktmp', `${problem}; remove it, or choose another task id`);
}

async function equip<C extends Command>(context: Context, task: Task, command: C): Promise<C> {
  const hooks = join(temporaryDirectory(task), 'prepush-guard');
  const tools = join(temporaryDirectory(task), 'nm-pr-guard');
  const usesPipeline = task.kind === 'ship' && metaValue(task.meta, 'mode') === 'no-mistakes';
  const isHeadless = task.harness === 'claude' && command.env.IS_SANDBOX === '1';
  const [guardsPushes, guardsPulls] = await Promise.all([
    runIfPresent(context, 'fm-prepush-guard.sh', ['install', task.worktree, hooks]),
    usesPipeline && runIfPresent(context, 'fm-nm-pr-guard.sh', ['install', tools]),
    isHeadless && runIfPresent(context, 'fm-claude-headless-setup.sh', ['--project', task.worktree]),
  ]);
  const cleared = [...CURSOR_MARKS, ...(isFork(context) ? OVERRIDES : [])];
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

/**
 * With tracing on, each task has one W3C trace context: the record's own, or the root of a new trace, and never the
 * caller's. The supervisor decides as its session starts, and the decision lasts while that session holds the home.
 */
function traceLines({ disk, home }: Context, meta: Meta): Record<string, string> {
  const [, session] = /^(\d+) on$/.exec(readLine(disk, join(home.state, '.trace-context-effective'))) ?? [];
  if (session === undefined || session !== readLine(disk, join(home.state, '.lock'))) return {};
  const recorded = metaValue(meta, 'traceparent');
  const hex = (bytes: number): string => randomBytes(bytes).toString('hex');
  return { traceparent: CARRIER.test(recorded) ? recorded : `00-${hex(16)}-${hex(8)}-01` };
}
