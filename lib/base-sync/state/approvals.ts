// The owner's approval of a new episode after exhaustion. It holds only for the world that the owner saw.
import type { Approval, Run, Stop } from '../run.schema.ts';
import { type Facts, openEpisode } from './episodes.ts';
import { archiveVerdicts } from './evidence.ts';
import { currentEpisode, pendingApproval, SLOTS_PER_EPISODE, short, standingStop } from './run.ts';
import { clearStop } from './stops.ts';

export function approve(run: Run, facts: Facts, generation: number | null, at: string): void {
  const stop = standingStop(run);
  if (stop?.kind !== 'exhausted') throw new Error(`run ${run.id} is not exhausted`);
  stop.rejection = null;
  run.base_sync_recovery.authorizations.push({
    run: run.id,
    task: facts.task,
    stop: { ...stop },
    scope: { tip: facts.tip, instruction: facts.instruction, episode: currentEpisode(run).id },
    generation,
    interval: true,
    at,
    consumed: false,
    invalidated: null,
  });
}

/** Uses up the pending approval, if there is one: it opens an episode, or is invalidated with the reason. */
export function consumeApproval(run: Run, facts: Facts): void {
  const approval = pendingApproval(run);
  if (approval === undefined) return;
  approval.consumed = true;
  approval.invalidated = findMismatch(run, approval, facts) ?? null;
  const stop = standingStop(run);
  if (approval.invalidated !== null) {
    if (stop) stop.rejection = approval.invalidated;
    return;
  }
  archiveVerdicts(run, 'e2e', 'gate');
  clearStop(run, 'exhausted');
  // An imported approval of the oldest form was given for a single attempt.
  openEpisode(run, 'approval', approval.interval ? SLOTS_PER_EPISODE : 1);
}

/** An imported approval may lack some bindings, and is checked against those that it has. */
function findMismatch(run: Run, approval: Approval, facts: Facts): string | undefined {
  const { tip = null, instruction = null, episode = null } = approval.scope ?? {};
  const { generation, stop } = approval;
  if (approval.run !== run.id) return `it was given for run ${approval.run}`;
  if (approval.task !== facts.task) return 'the worktree passed to another task';
  if (stop.head !== facts.head) return `HEAD moved from ${short(stop.head)} to ${short(facts.head)}`;
  if (!isSameExhaustion(stop, standingStop(run))) return 'the stop that it was given for no longer stands';
  if (tip !== null && tip !== facts.tip) return `the base moved from ${short(tip)} to ${short(facts.tip)}`;
  if (instruction !== null && instruction !== facts.instruction) return 'the instruction was edited';
  if (episode !== null && episode !== currentEpisode(run).id) return `episode ${episode} has ended`;
  if (generation !== null && run.base_sync_recovery.renewals.some((used) => used.generation >= generation))
    return `resumption ${generation} was already used`;
  return undefined;
}

function isSameExhaustion(approved: Stop, standing: Stop | null): boolean {
  if (approved.kind !== 'exhausted' || standing?.kind !== 'exhausted') return false;
  return approved.head === standing.head && approved.attempts === standing.attempts;
}
