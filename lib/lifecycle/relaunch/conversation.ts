// Handing a worker's conversation to its successor. That may fail, and the successor's prompt is enough without it.

import { findRow } from '../../agents/table.ts';
import { sparingly, waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import { taskPath } from '../../task/paths.ts';
import { durationSetting } from '../../task/settings.ts';
import type { Task } from '../../task/task.ts';
import { readActivity } from '../../worker/activity.ts';
import { isGone, lookAtAgent } from '../../worker/agent.ts';
import type { Conversation, Profile } from '../../worker/record.schema.ts';
import { workerRecordFile } from '../../worker/record.ts';
import { lookAtComposer, watchScreen } from '../../worker/screen.ts';
import { confirmStart } from '../spawn/launch.ts';
import type { Transaction } from './transaction.schema.ts';

// With 24 MB, Claude Code takes half a minute to start, and pi never does.
const MAX_LOG_BYTES = 16 * 1024 * 1024;

/** A worker that ended before it had named its conversation may have been given one. */
export function findConversation(context: Context, task: Task): Conversation | undefined {
  const record = workerRecordFile(context, task.id).readIfSound();
  const given = record?.generation === task.generation ? record.profile?.resumes : undefined;
  const { id, log } = readActivity(context, task).session ?? given ?? {};
  return id === undefined ? undefined : { id, ...(log !== undefined && { log }) };
}

export function canResume(
  context: Context,
  task: Task,
  profile: Profile,
  { id, log }: Conversation,
): boolean {
  const args = findRow(context, profile.harness)?.resumeArgs;
  if (!args || profile.harness !== task.harness || profile.command !== undefined || context.host.relaunch)
    return false;
  if (!/^\w[\w.-]*$/.test(id)) return false;
  if (log === undefined) return !takesFile(args);
  const size = context.disk.stat(log)?.size ?? 0;
  return size > 0 && size <= MAX_LOG_BYTES;
}

/** An agent that is given the file itself may start it afresh, if it cannot read it. */
export function copyConversation(context: Context, id: string, { tx, to }: Transaction): void {
  const { disk, home } = context;
  const { harness, resumes } = to.profile;
  const bytes = resumes?.log && takesFile(findRow(context, harness)?.resumeArgs) && disk.read(resumes.log);
  if (bytes) disk.replace(taskPath(home, id, 'recovery', 'transactions', `${tx}.session.jsonl`), bytes);
}

/** Why a successor that was to resume has begun no turn, if it has not. */
export async function awaitResumption(
  context: Context,
  task: Task,
  profile: Profile,
): Promise<string | undefined> {
  const hasBegun = (): boolean => readActivity(context, task).hasBegun;
  const problem = await confirmStart(context, task, profile).then(
    () => {
      const look = sparingly(context.clock, () => findFailure(context, task));
      const waitMs = durationSetting(context.env, 'FM_CONTROL_RESUME_WAIT');
      return waitFor(context.clock, waitMs, () => (hasBegun() ? 'begun' : look()));
    },
    (error) => {
      if (error instanceof Refusal && error.code !== 'lock-busy') return error.message;
      throw error;
    },
  );
  if (problem === undefined && !(await isProvenStuck(context, task))) return undefined;
  return hasBegun() ? undefined : (problem ?? `${task.harness} began no turn in time`);
}

async function findFailure(context: Context, task: Task): Promise<string | false> {
  const agent = await lookAtAgent(context, task);
  if (isGone(agent)) return `${task.harness} ended as it started`;
  const composer = agent.pane && (await lookAtComposer(context, task, agent.pane).catch(() => undefined));
  return composer?.state === 'dialog' && `${task.harness} came up in a dialog: ${composer.text}`;
}

/** That no turn was reported is no evidence while its hooks are broken, or its screen moves. */
async function isProvenStuck(context: Context, task: Task): Promise<boolean> {
  const { state, pane } = await lookAtAgent(context, task);
  const screen = state === 'alive' && pane && (await watchScreen(context, task, pane).catch(() => undefined));
  return Boolean(screen) && readActivity(context, task).fault === undefined;
}

function takesFile(args: readonly string[] = []): boolean {
  return args.some((word) => word.includes('{log}'));
}
