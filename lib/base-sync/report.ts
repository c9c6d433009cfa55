// What is said of a run: to a person, in JSON, and to its task's supervisor and worker.
import { formatBudget } from '../custody/budget.ts';
import { oneLine, shellCommand } from '../system/text.ts';
import type { Run, RunMessage, Stop, SyncReport } from './run.schema.ts';
import {
  baseName,
  currentEpisode,
  currentStop,
  describeCommits,
  destinationName,
  lastPass,
  pendingApproval,
  pendingOperation,
  short,
} from './state/run.ts';
import { failedOperation, judgeCheck } from './state/verdicts.ts';

const UNVERIFIED = '; the last rebase succeeded, but the base moved again before a gate ran on it';

export function reportOn(run: Run): SyncReport {
  const { id: episode, used, limit } = currentEpisode(run);
  return {
    run: run.id,
    status: run.status,
    summary: summarize(run),
    verified: run.status === 'ready',
    pushed: isPushed(run),
    conflict: currentStop(run)?.conflict ?? null,
    failed_check: failedCheck(run),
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

function isPushed({ push, head }: Run): boolean {
  return push?.done === true && push.head === head;
}

function failedCheck(run: Run): SyncReport['failed_check'] {
  const check = currentStop(run)?.check;
  const state = check && judgeCheck(run, check.name, check.commands);
  return check && state?.colour === 'red'
    ? { name: check.name, command: state.command, log: state.log }
    : null;
}

/** How the branch stands, in the one sentence that every output begins with. */
export function summarize(run: Run): string {
  const { branch, resource_block: outage } = run;
  const [base, stop] = [baseName(run), currentStop(run)];
  const sentences: Record<Run['status'], string> = {
    ready: `${branch} is up to date with ${base} and verified, ${isPushed(run) ? `and pushed to ${destinationName(run)}` : 'and was not pushed'}`,
    rebased: `${branch} is up to date with ${base}. With no gate, it was neither verified nor pushed`,
    already_in_base: `${branch} has nothing left to add to ${base}`,
    superseded: `This run of ${branch} was replaced`,
    stopped: `${branch} needs you: ${stop?.detail}`,
    waiting: `${branch} has to wait: ${outage?.detail}`,
    active: `${branch} is on its way onto ${base}`,
  };
  return oneLine(`${sentences[run.status]}.`);
}

/** What a person is shown between that and the next action. */
export function describeRun(run: Run): [label: string, value: string][] {
  const [stop, outage] = [currentStop(run), run.resource_block];
  const left = run.base_sync_recovery.operations.flatMap(
    (each) => (each.validated_head && each.left_out) || [],
  );
  const facts = {
    run: run.id,
    status: run.status,
    head: `${run.head} (${run.branch})`,
    base: `${run.base_sync.tip ?? 'not fetched yet'} (${baseName(run)})`,
    omits: left.length > 0 ? `${describeCommits(left)}, which the base has taken or withdrawn` : null,
    aside: run.set_aside?.length
      ? `new files of the fixer's that were not committed are in ${run.set_aside.join(', ')}`
      : null,
    stop: stop?.kind ?? null,
    outage: outage && (stop ? `${outage.cause}: ${outage.detail}` : outage.cause),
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
    case 'rebased':
      return 'Check it yourself, or configure fm-base-sync.gate to have it verified';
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
    case 'conflict': {
      const byHand = stop.conflict ? `with \`${stop.conflict.command}\`` : `onto ${baseName(run)}`;
      const isForFixer = failedOperation(run)?.by_merge !== true && stop.conflict?.paths.length !== 0;
      const more = isForFixer ? `, or the owner may give the fixer a round with ${grant(run)}` : '';
      return `Resolve it by hand ${byHand}${more}; then ${rerun(run)}`;
    }
    case 'divergence':
      return `Bring the commits of ${destinationName(run)} in by hand; then ${rerun(run)}`;
    case 'removed':
      return `Drop from ${run.branch} what was removed, or push by hand if it is to come back; then ${rerun(run)}`;
    case 'reverted':
      return `Rebase onto ${baseName(run)} by hand, dropping or cherry-picking commits until it offers what you mean; then ${rerun(run)}`;
    case 'publication':
      return `Retry the push with ${rerun(run)}`;
    case 'closing_integrated_pr':
      return `Retry closing the pull request with ${rerun(run)}`;
    case 'verification':
      return `Commit a fix, or the owner may add a round with ${grant(run)}; then ${rerun(run)}`;
    case 'unknown':
      return `Inspect the Git state and restore it, or the owner may give up the rebase with ${commandFor(run, 'abandon', '--head', run.head)}; then ${rerun(run)}`;
  }
}

function afterExhaustion(run: Run, { rejection }: Stop): string {
  const resume = ['--resume', run.id];
  if (pendingApproval(run))
    return `Resume the saved run on its pending approval with ${commandFor(run, 'run', ...resume)}`;
  const approve = commandFor(run, 'run', ...resume, '--recover-base');
  return rejection === null
    ? `The owner may inspect the branch and approve four more rebases with ${approve}`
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

function grant(run: Run): string {
  return commandFor(
    run,
    'grant-repair',
    '--head',
    short(run.head),
    '--request',
    `grant-${run.repair_grants.length + 1}`,
  );
}

/** They are saved together with their cause and delivered afterwards, so that a crash cannot lose one. */
export function messagesFor(before: Run, after: Run): RunMessage[] {
  if (after.task === null) return [];
  const id = `base-sync.${after.id}.${after.seq}`;
  const [news, rebase] = [newsForSupervisor(before, after), newsForWorker(before, after)];
  const messages: RunMessage[] = [];
  if (news)
    messages.push({ id, to: 'supervisor', text: `${news}: ${summarize(after)} ${nextAction(after)}` });
  if (rebase) messages.push({ id, to: 'worker', text: rebase });
  return messages;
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
  return `Your branch ${after.branch} was brought up to date with ${baseName(after)}: ${move}. Read files again before you edit them.`;
}
