import { formatBudget } from '../custody/budget.ts';
import { oneLine, shellCommand } from '../system/text.ts';
import type { Run, Stop } from './run.schema.ts';
import { baseName, currentEpisode, lastPass, pendingApproval, standingStop } from './state/run.ts';

/** The one line that the terminal, JSON, notices and the page all end with. */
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
  const stop = standingStop(run);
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

const UNVERIFIED = '; the last rebase succeeded, but the base moved again before a gate ran on it';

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
