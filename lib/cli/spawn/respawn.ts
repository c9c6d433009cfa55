// `fm-spawn <id> --relaunch`: a new worker for a task whose agent has ended.

import type { RecordLines } from '../../agents/adapter.ts';
import { projectCodeApproval } from '../../agents/table.ts';
import { warningsOf } from '../../lifecycle/relaunch/by-hand.ts';
import { borrowControlLock, requireAgentGone } from '../../lifecycle/relaunch/preflight.ts';
import { readBrief } from '../../lifecycle/spawn/brief.ts';
import { normalizeHarness } from '../../lifecycle/spawn/profile.ts';
import type { Spawned } from '../../lifecycle/spawn/spawn.ts';
import { relaunchByHand } from '../../recovery/manual.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import { loadTask, type Task } from '../../task/task.ts';
import { diagnose } from '../output.ts';
import type { SpawnCommand } from './options.ts';

export async function respawn(context: Context, command: SpawnCommand): Promise<Spawned> {
  const { options } = command;
  await requireRelaunchOptions(context, command);
  const task = loadTask(context, command.words[0] ?? '');
  const change = {
    ...options,
    prewalk: options['prewalk-into'],
    lines: await amendments(context, task, command),
  };
  borrowControlLock(context, task.id);
  const { checks, dialog } = await relaunchByHand(context, task.id, change, '', requireAgentGone);
  for (const warning of warningsOf(checks)) diagnose('warning', warning);
  return { task: loadTask(context, task.id), dialog: dialog ?? undefined };
}

/** In the fork, a caller may repeat the first spawn's whole command line. What is in the record then wins. */
async function requireRelaunchOptions(context: Context, { words, options }: SpawnCommand): Promise<void> {
  const { brief, scout, mode, yolo, backend } = options;
  const repeatsSpawn =
    words.length > 1 || scout || mode || yolo || backend || options['accepted-local-base'][0];
  const mayRepeat = context.home.checkout && (await import('../../firstmate/lineage.ts')).isFork(context);
  if (!brief && !options['allow-duplicate-brief'] && (!repeatsSpawn || mayRepeat)) return;
  const rule = "the rest comes from the task's record";
  throw new Refusal(
    'bad-option',
    `--relaunch takes one id and the options that choose an agent; ${rule}`,
    'usage',
  );
}

async function amendments(context: Context, task: Task, { options }: SpawnCommand): Promise<RecordLines> {
  const { mode, yolo, harness = task.harness } = options;
  if ((mode || yolo) && task.kind !== 'ship')
    throw new Refusal('bad-option', `--mode and --yolo apply only to a ship, not a ${task.kind}`, 'usage');
  if (mode) {
    const { vetDelivery } = await import('../../firstmate/briefs.ts');
    await vetDelivery(context, task, mode, readBrief(context, task.id), diagnose);
  }
  return {
    ...(mode && { mode }),
    ...(yolo && { yolo }),
    ...(options['allow-project-omp-extensions'] && projectCodeApproval(context, normalizeHarness(harness))),
  };
}
