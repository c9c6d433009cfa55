import { type Authority, delegate, refuseGateAgent } from '../claims/authority.ts';
import { type Identity, identify } from '../custody/identity.ts';
import { descendantsOf, type Effort } from '../system/processes.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { controlLock, spawnLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import { statusSize } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from '../worker/agent.ts';
import { agentMatcher } from '../worker/programs.ts';
import { dueStep, reviewDueInMs, whyOutdated } from './decide.ts';
import { detect } from './kinds/table.ts';
import type { Observation } from './observe.ts';
import { observe } from './observe.ts';
import { verifyWindowMs } from './progress.ts';
import type { Spell, Standing } from './records.schema.ts';
import { lookFile, readLedger, spellFile, standingFile, talkFile } from './records.ts';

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

export function recoveryDue(context: Context, seen: Observation): Due {
  const { clock, disk, home, locks } = context;
  const { task, agent, backlog, activity, pending } = seen;
  const { id } = task;
  const hasIncident = disk.stat(taskPath(home, id, 'recovery', 'incidents')) !== undefined;
  const standing = hasIncident ? standingFile(context, id).readIfSound() : undefined;
  const isUnfinished = isReserved(context, id) || standing?.applied === false;
  const isVerifying = hasIncident && readLedger(context, id).open !== undefined;
  const isOutdated = standing !== undefined && whyOutdated(seen, standing) !== undefined;
  const found = detect(seen);
  const step = found && dueStep(seen, found);
  const laterMs = found && !step ? (reviewDueInMs(seen, found) ?? (found.dueInMs || undefined)) : undefined;
  if (!isUnfinished && !isVerifying && !isOutdated && !step) return { ...NOTHING, dueInMs: laterMs };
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
  ];
  const signs = JSON.stringify([
    ...matter,
    standing?.disposition,
    isUnfinished,
    isOutdated,
    step,
    step && seen.situation,
    ...progress,
  ]);
  const last = lookFile(context, id).readIfSound();
  const isHeldUp = step !== undefined && step !== 'relaunch' && !isVerifying;
  const cadenceMs = isUnfinished
    ? SOON_MS * 2
    : isHeldUp
      ? Math.max(SOON_MS, seen.limits.nudgeMs)
      : cadenceOf(context, standing, isVerifying);
  const leftMs = last?.signs === signs ? cadenceMs - clock.since(last.at) : 0;
  return { now: leftMs <= 0, dueInMs: Math.min(leftMs > 0 ? leftMs : cadenceMs, laterMs ?? Infinity), signs };
}

/**
 * Observes a worker, and notes when a situation that calls for waiting began. Once the wait is over, it begins again if
 * the worker's tools have been at work.
 */
export function keepTime(context: Context, task: Task, agent: Agent): Observation {
  const seen = observe(context, task, agent);
  const { situation, spell, end, talk } = seen;
  if (talk) talkFile(context, task.id).write(talk);
  const found = detect(seen);
  const file = spellFile(context, task.id);
  const begin = (effort: Spell['effort']): Observation => {
    const begun = { version: 1, situation, since: context.clock.mark(), effort, isSettled: false } as const;
    file.write(begun);
    return { ...seen, spell: { ...begun, lastedMs: 0 } };
  };
  if (spell === undefined) {
    const isTimed = found?.afterMs || agent.state !== 'alive' || seen.activity.fault;
    if (isTimed) return begin(found?.heedsTools ? toolEffort(context, seen) : null);
    if (context.disk.stat(file.path)) file.remove();
    return seen;
  }
  const { lastedMs, ...stored } = spell;
  if (end?.by === 'person' && !stored.isSettled && lastedMs >= seen.limits.nudgeMs)
    file.write({ ...stored, isSettled: true });
  if (!found?.heedsTools || (found.dueInMs > 0 && stored.effort !== null)) return seen;
  const effort = toolEffort(context, seen);
  const isBusy =
    stored.effort === null ||
    effort.bytes !== stored.effort.bytes ||
    Math.abs(effort.cpuMs - stored.effort.cpuMs) > lastedMs / 100;
  return isBusy ? begin(effort) : seen;
}

/** An agent's own processes draw its spinner, so they do not count. */
function toolEffort(context: Context, { task, agent }: Observation): Effort {
  const { processes } = context;
  const isAgent = agentMatcher(context, task);
  const tools = agent.state === 'alive' ? descendantsOf(processes.list(), [agent.identity.pid]) : [];
  return processes.effort(tools.flatMap((entry) => (isAgent(entry) ? [] : entry.pid)));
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
  const { clock, processes } = context;
  // The pass starts in the home, and so cannot see for itself where we were started.
  await refuseGateAgent(context);
  const [program, ...args] = context.ownCommand('fm-control');
  lookFile(context, id).write({ version: 1, signs, at: clock.mark() });
  const pass = [...args, id, 'recover', `--on-behalf=${delegate(authority)}`];
  return identify(processes, await context.programs.detach(program, pass, context.home.directory));
}
