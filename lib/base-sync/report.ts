// What is said of a run: to a person, in JSON, and to its task's supervisor and worker.
import { formatBudget } from '../custody/budget.ts';
import { oneLine, shellCommand } from '../system/text.ts';
import type { Run, RunMessage, Stop, SyncReport } from './run.schema.ts';
import {
  baseName,
  currentEpisode,
  currentStop,
  lastPass,
  pendingApproval,
  pendingOperation,
} from './state/run.ts';

const UNVERIFIED = '; the last rebase succeeded, but the base moved again before a gate ran on it';

export function reportOn(run: Run): SyncReport {
  const { id: episode, used, limit } = currentEpisode(run);
  return {
    run: run.id,
    status: run.status,
    head: run.head,
    tip: run.base_sync.tip,
    stop: currentStop(run),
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

export function historyOf({ base_sync_recovery, repair_grants: grants }: Run): SyncReport['history'] {
  const { episodes, operations, stops, authorizations: approvals } = base_sync_recovery;
  return { episodes, operations, stops, approvals, grants };
}

/** What a person is shown above the next action. */
export function describeRun(run: Run): [label: string, value: string][] {
  const [stop, outage] = [currentStop(run), run.resource_block];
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

/** The one line that the terminal, JSON, messages and the page all end with. */
export function nextAction(run: Run): string {
  const episode = currentEpisode(run);
  const counts = `${formatBudget(episode)} in episode ${episode.id}, ${run.base_sync.attempts} lifetime synchronizations`;
  return oneLine(`${actionFor(run)} (${counts})`);
}

/** A command for this run's worktree, in backquotes. */
export function commandFor({ task, worktree }: Run, verb: string, ...rest: string[]): string {
  const where = task === null ? ['-C', worktree] : ['--task', task];
  return `\`${shellCommand(['fm-base-sync', verb, ...where, ...rest])}\``;
}

function actionFor(run: Run): string {
  const stop = currentStop(run);
  switch (run.status) {
    case 'ready':
      return `Verified on ${baseName(run)}; the owner must still approve the merge of exactly ${run.head}`;
    case 'already_in_base':
      return `Nothing is left to do: ${baseName(run)} already has the whole change`;
    case 'superseded':
      return `Follow run ${run.released_to}, which replaced this one`;
    case 'active':
    case 'waiting':
    case 'stopped':
      if (stop) return `${wayOut(run, stop)}${stop.unverified_sync ? UNVERIFIED : ''}`;
      return run.resource_block ? afterOutage(run) : `Unless a pass is at work, continue with ${rerun(run)}`;
  }
}

function wayOut(run: Run, stop: Stop): string {
  switch (stop.kind) {
    case 'exhausted':
      return afterExhaustion(run, stop);
    case 'conflict':
      return `Rebase onto ${baseName(run)} by hand, or give the fixer more rounds with ${grant(run, 'base-conflict')}; then ${rerun(run)}`;
    case 'divergence':
      return `Bring the commits of ${run.remote}/${run.branch} in by hand; then ${rerun(run)}`;
    case 'publication':
      return `Retry the push with ${rerun(run)}`;
    case 'closing_integrated_pr':
      return `Retry closing the pull request with ${rerun(run)}`;
    case 'verification':
      return `Commit a fix, or add a round with ${grant(run, stop.check?.name === 'review' ? 'review' : 'gate')}; then ${rerun(run)}`;
    case 'unknown':
      return `Inspect the Git state and restore it, or give up the rebase with ${commandFor(run, 'abandon', '--head', run.head)}; then ${rerun(run)}`;
  }
}

function afterExhaustion(run: Run, { rejection }: Stop): string {
  const resume = ['--resume', run.id];
  if (pendingApproval(run))
    return `Resume the saved run on its pending approval with ${commandFor(run, 'run', ...resume)}`;
  const approve = commandFor(run, 'run', ...resume, '--recover-base');
  return rejection === null
    ? `Inspect the branch, then approve another episode with ${approve}`
    : `The approval was invalidated because ${rejection}; approve again with ${approve}`;
}

function afterOutage(run: Run): string {
  const retry = `When the outage is over, retry with ${rerun(run)}`;
  const { boundary } = currentEpisode(run);
  if (boundary === null || boundary.consumed) return retry;
  if (run.resumptions.some(({ seq }) => seq > boundary.seq)) return `${retry}, on the owner's resumption`;
  return `${retry}; the owner may first ask for a new episode with ${commandFor(run, 'owner-resume')}`;
}

function rerun(run: Run): string {
  return commandFor(run, 'run');
}

function grant(run: Run, kind: string): string {
  const pinned = ['--head', run.head, '--expect-pass', `${lastPass(run)}`];
  const request = ['--request', `grant-${run.repair_grants.length + 1}`, '--reason', 'TEXT'];
  return commandFor(run, 'grant-repair', '--kind', kind, '--rounds', '1', ...pinned, ...request);
}

/** They are saved together with their cause and delivered afterwards, so that a crash cannot lose one. */
export function messagesFor(before: Run, after: Run): RunMessage[] {
  if (after.task === null) return [];
  const id = `base-sync.${after.id}.${after.seq}`;
  const [news, rebase] = [newsForSupervisor(before, after), newsForWorker(before, after)];
  return [
    ...(news ? [{ id, to: 'supervisor', text: `${news}: ${nextAction(after)}` } as const] : []),
    ...(rebase ? [{ id, to: 'worker', text: rebase } as const] : []),
  ];
}

function newsForSupervisor(before: Run, after: Run): string | undefined {
  const invalidations = (run: Run): number =>
    run.base_sync_recovery.authorizations.filter(({ invalidated }) => invalidated !== null).length;
  const stop = currentStop(after);
  if (stop?.seq === after.seq) return `stopped (${stop.kind})`;
  if (currentEpisode(after).boundary?.seq === after.seq) return `waiting (${after.resource_block?.cause})`;
  return invalidations(after) > invalidations(before) ? 'approval invalidated' : undefined;
}

function newsForWorker(before: Run, after: Run): string | undefined {
  const operation = after.base_sync_recovery.operations.find(({ id }) => id === pendingOperation(before)?.id);
  if (!operation?.finished || operation.failed) return undefined;
  const move = `HEAD moved from ${operation.head} to ${operation.validated_head}`;
  return `Your branch ${after.branch} was rebased onto ${baseName(after)}: ${move}. Read files again before you edit them.`;
}
