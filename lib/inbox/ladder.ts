// The watcher's side of the ladder: ring when a ring is due, and say when the supervisor has to hear of it.
import { epochSeconds } from '../system/clock.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from '../worker/agent.ts';
import { lookAboveBox } from '../worker/screen.ts';
import { type Ring, ring, settledRing } from './doorbell.ts';
import type { Ladder } from './ladder.schema.ts';
import { listPending, recordPath } from './records.ts';
import { isObstructed, ringsMade, withDoubt, withRing } from './rungs.ts';
import { exemptionOf, type Glance, ladderFile, ladderRules, readStall, type Stall } from './stall.ts';

export interface LadderStep {
  readonly ring?: Ring & { readonly record: string };
  /** The reason line of an ordinary stale wake. Call `markReported` once it is queued. */
  readonly wake?: { readonly reason: string; markReported(): void };
  /** When to look again, if nothing else happens first. */
  readonly dueInMs?: number | undefined;
}

// The last two are FirstMate's view of the ladder, kept for the scripts that read it.
const BOOKKEEPING = ['.ladder.json', '.ring-state', '.escalated'];

/** For the holder of the watcher lock. It throws if the inbox cannot be read or its bookkeeping written. */
export async function tendLadder(context: Context, task: Task, agent: Agent): Promise<LadderStep> {
  const stall = readStall(context, task, agent, await glanceAt(context, task, agent));
  if (stall === undefined) {
    if (context.disk.stat(ladderFile(context, task.id).path)) resetLadder(context, task.id);
    return {};
  }
  if (isReserved(context, task.id)) return {};
  if (stall.unsaved) save(context, task.id, stall.ladder);
  if (stall.rung !== 'ring') return { dueInMs: stall.dueInMs, wake: wakeFor(context, task, stall) };

  // Counted only afterwards: a crash may lose a ring, but never counts one that did not go out.
  const result = await ring(context, task, 0);
  const ladder = withRing(stall.ladder, result, context.clock.mark(), ladderRules(context));
  save(context, task.id, ladder);
  const wake = wakeFor(context, task, { ...stall, ladder }, stall.ladder);
  return { ring: { ...result, record: stall.record.name }, dueInMs: ladder.waitMs, wake };
}

/** For a worker that proved to be at work just before it would have been stopped. */
export function doubtLadder(context: Context, id: string, cause: string): void {
  const ladder = ladderFile(context, id).readIfSound();
  if (ladder) save(context, id, withDoubt(ladder, cause));
}

export function resetLadder({ disk, home }: Context, id: string): void {
  for (const name of BOOKKEEPING) disk.remove(taskPath(home, id, 'inbox', name));
}

/** A screen that cannot be read shows nothing here. It has to be read before any stop. */
async function glanceAt(context: Context, task: Task, { state, pane }: Agent): Promise<Glance | undefined> {
  if (state !== 'alive' || pane === undefined || listPending(context, task.id).length === 0) return undefined;
  const rung = settledRing(context, task.id);
  const seen =
    rung === undefined ? undefined : await lookAboveBox(context, task, pane).catch(() => undefined);
  return seen && rung !== undefined ? { ...seen, rung } : undefined;
}

function save(context: Context, id: string, ladder: Ladder): void {
  const { disk, clock, home } = context;
  ladderFile(context, id).write(ladder);
  const count = ringsMade(ladder);
  if (count > 0)
    disk.replace(
      taskPath(home, id, 'inbox', '.ring-state'),
      `${ladder.record}\t${count}\t${epochSeconds(clock)}\n`,
    );
  if (ladder.reported) disk.replace(taskPath(home, id, 'inbox', '.escalated'), `${ladder.record}\n`);
  else disk.remove(taskPath(home, id, 'inbox', '.escalated'));
}

function wakeFor(context: Context, task: Task, stall: Stall, beforeRing = stall.ladder): LadderStep['wake'] {
  const { ladder, record, rung } = stall;
  const cause = ladder.reported ? undefined : causeOf(context, task, stall, beforeRing);
  if (cause === undefined) return undefined;
  const trouble =
    rung === 'gone'
      ? "is unhandled and the worker's agent has exited or its endpoint is missing, so the doorbell was not typed; recover the worker"
      : `still unhandled after ${ringsMade(ladder)} doorbell delivery attempts with an idle pane; inspect the worker`;
  return {
    reason: `stale: ${task.window} (unread firstmate instruction: ${recordPath(context, task.id, record)} ${trouble}) [auto-recovery: ${cause}]`,
    markReported: () => save(context, task.id, { ...ladder, reported: true }),
  };
}

/** Undefined while there is nothing to report, or recovery will do the reporting. */
function causeOf(
  context: Context,
  task: Task,
  { rung, ladder }: Stall,
  beforeRing: Ladder,
): string | undefined {
  switch (rung) {
    case 'wait':
      return undefined;
    case 'ring': {
      const rules = ladderRules(context);
      if (isObstructed(ladder, rules)) return `the doorbell could not be rung: ${ladder.cause}`;
      return isObstructed(beforeRing, rules)
        ? `no doorbell proves a wedge while ${beforeRing.cause}`
        : undefined;
    }
    case 'ignored':
      return 'the worker takes turns, so it is not wedged';
    case 'unanswered':
    case 'gone':
      return exemptionOf(context, task, ladder)?.reason;
  }
}
