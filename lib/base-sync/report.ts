import { nextAction } from './next-action.ts';
import type { Report } from './report.schema.ts';
import type { Run } from './run.schema.ts';
import { baseName, currentEpisode, lastPass, standingStop } from './state/run.ts';

export function reportOn(run: Run): Report {
  const { id: episode, used, limit } = currentEpisode(run);
  return {
    run: run.id,
    status: run.status,
    head: run.head,
    tip: run.base_sync.tip,
    stop: standingStop(run),
    resource_block: run.resource_block,
    episode,
    used,
    limit,
    lifetime: run.base_sync.attempts,
    pass: lastPass(run),
    approval: run.base_sync_recovery.authorizations.at(-1) ?? null,
    next_action: nextAction(run),
  };
}

export function historyOf({ base_sync_recovery, repair_grants: grants }: Run): Report['history'] {
  const { episodes, operations, stops, authorizations: approvals } = base_sync_recovery;
  return { episodes, operations, stops, approvals, grants };
}

/** What a person is shown above the next action. */
export function describeRun(run: Run): [label: string, value: string][] {
  const [stop, outage] = [standingStop(run), run.resource_block];
  const facts = {
    run: run.id,
    status: run.status,
    head: `${run.head} (${run.branch})`,
    base: `${run.base_sync.tip ?? 'not fetched yet'} (${baseName(run)})`,
    stop: stop && `${stop.kind}: ${stop.detail}`,
    outage: outage && `${outage.cause}: ${outage.detail}`,
  };
  return Object.entries(facts).flatMap(([label, value]) => (value === null ? [] : [[label, value]]));
}
