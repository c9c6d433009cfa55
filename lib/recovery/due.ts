import { type Authority, delegate, refuseGateAgent } from '../claims/authority.ts';
import { type Identity, identify } from '../custody/identity.ts';
import { listPending } from '../inbox/records.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { controlLock, spawnLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import { statusSize } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from '../worker/agent.ts';
import { whyOutdated } from './decide.ts';
import { detect } from './kinds/table.ts';
import { observe, verifyWindowMs } from './observe.ts';
import type { Standing } from './records.schema.ts';
import { lookFile, readLedger, standingFile } from './records.ts';

// Whether a recovery pass has anything to do. The watcher asks on every look, so it starts no program.

export interface Due {
  readonly now: boolean;
  /** When to ask again, if nothing else happens first. */
  readonly dueInMs: number | undefined;
  /** What has been seen. A pass is repeated at once when this changes, and otherwise on a cadence. */
  readonly signs: string;
}

const NOTHING: Due = { now: false, dueInMs: undefined, signs: '' };
const SOON_MS = 1000;
const RETRY_MS = 10_000;
const SLOW_MS = 300_000;

export function recoveryDue(context: Context, task: Task, agent: Agent): Due {
  const { clock, disk, home, locks } = context;
  const { id } = task;
  const hasIncident = disk.stat(taskPath(home, id, 'recovery', 'incidents')) !== undefined;
  const standing = hasIncident ? standingFile(context, id).readIfSound() : undefined;
  const isUnfinished = isReserved(context, id) || standing?.applied === false;
  if (!hasIncident && !isUnfinished && listPending(context, id).length === 0) return NOTHING;
  const seen = observe(context, task, agent);
  const { backlog, activity, pending } = seen;
  const isVerifying = hasIncident && readLedger(context, id).open !== undefined;
  const isOutdated = standing !== undefined && whyOutdated(seen, standing) !== undefined;
  if (!isUnfinished && !isVerifying && !isOutdated && !detect(seen)) return NOTHING;
  if (locks.isHeld(controlLock(home, id)) || locks.isHeld(spawnLock(home, id)))
    return { ...NOTHING, dueInMs: SOON_MS };

  const progress = isVerifying ? [activity.mark, statusSize(context, id)] : [];
  const matter = [
    task.generation,
    agent.state,
    backlog?.record.name,
    backlog?.step,
    backlog?.ladder.skipped,
    pending.length,
    standing?.disposition,
  ];
  const signs = JSON.stringify([...matter, isUnfinished, isOutdated, ...progress]);
  const last = lookFile(context, id).readIfSound();
  const cadenceMs = isUnfinished ? SOON_MS * 2 : cadenceOf(context, standing, isVerifying);
  const leftMs = last?.signs === signs ? cadenceMs - clock.since(last.at) : 0;
  return { now: leftMs <= 0, dueInMs: leftMs > 0 ? leftMs : cadenceMs, signs };
}

function cadenceOf(context: Context, standing: Standing | undefined, isVerifying: boolean): number {
  const isAtRest =
    !isVerifying && (standing?.disposition === 'escalated' || standing?.disposition === 'completed');
  // Someone who shortens the window wants everything sooner.
  return Math.max(SOON_MS, Math.min(isAtRest ? SLOW_MS : RETRY_MS, verifyWindowMs(context) / 2));
}

/** Starts a pass in a session of its own, which outlives the watcher. Undefined if it has already ended. */
export async function startRecovery(
  context: Context,
  id: string,
  authority: Authority,
  { signs }: Due,
): Promise<Identity | undefined> {
  const { clock, home, processes, programs } = context;
  // The pass starts in the home, and so cannot see for itself where we were started.
  await refuseGateAgent(context);
  const [program, ...args] = context.ownCommand('fm-control');
  lookFile(context, id).write({ version: 1, signs, at: clock.mark() });
  return identify(
    processes,
    await programs.detach(
      program,
      [...args, id, 'recover', `--on-behalf=${delegate(authority)}`],
      home.directory,
    ),
  );
}
