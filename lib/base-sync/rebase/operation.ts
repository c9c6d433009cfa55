// Takes the pending operation to its end, from wherever it stands. A first try and a resumption are alike.

import { ToolSettings } from '../../branch/settings.ts';
import { askGit, contains } from '../../system/git.ts';
import { listPaths } from '../../system/git-status.ts';
import { commitsBeyond, mergeCommits, missingFrom } from '../history.ts';
import { type OnBranch, type Pass, requireClean, requireWorkerAtRest } from '../pass.ts';
import type { Conflict, Pause } from '../run.schema.ts';
import { completeOperation, failOperation } from '../state/episodes.ts';
import { baseName, clearStop, operationOf, raiseStop, short } from '../state/run.ts';
import { moveHead } from '../state/verdicts.ts';
import { stepThroughConflict } from './conflict.ts';
import { moveWorktree, requireSubmodulesMoved } from './move.ts';
import {
  dropResolutions,
  dropScratchBranch,
  inspectScratch,
  removeScratch,
  resolutionsBranch,
  type Scratch,
  startRebase,
} from './scratch.ts';
import { validateScratch } from './validate.ts';

type Ending = 'completed' | 'stopped';

// Every step either spends a round or passes a commit, so only a fault gets near this.
const MAX_STEPS = 10_000;

/** For an operation that an earlier pass left. It first checks the worktree against the reservation. */
export async function resumeOperation(pass: Pass, state: OnBranch): Promise<Ending> {
  const { place, journal } = pass;
  const { head, validated_head, adopted } = operationOf(journal.run);
  if (validated_head !== null) return deliver(pass, validated_head);
  const scratch = await inspectScratch(place, journal.run);
  // In an adopted scratch, Git moves the real branch and leaves the worktree's files behind.
  if (adopted && scratch.phase === 'finished') return accept(pass);
  requireClean(journal.run.worktree, state);
  if (state.head !== head)
    return scratch.phase === 'absent' ? recognize(pass, state.head) : stopAtStrangeHead(pass, state.head);
  if (adopted) await requireWorkerAtRest(place);
  return rebase(pass, scratch);
}

export async function rebase(pass: Pass, from: Scratch = { phase: 'absent' }): Promise<Ending> {
  const { place, journal } = pass;
  if (operationOf(journal.run).by_merge) return merge(pass);
  let scratch = from;
  for (let steps = 0; steps < MAX_STEPS; steps++) {
    if (scratch.phase === 'finished') return accept(pass);
    if (scratch.phase === 'foreign') return stopAtStrangeScratch(pass, scratch.problem);
    journal.save((run) => clearStop(run, 'unknown'));
    const step =
      scratch.phase === 'paused'
        ? await stepThroughConflict(pass, scratch.repository, scratch.commit)
        : { finished: await startRebase(pass) };
    if ('givenUp' in step) return giveUp(pass, step.givenUp, step.pause);
    scratch = step.finished ? { phase: 'finished' } : await inspectScratch(place, journal.run);
  }
  throw new Error(`the rebase did not come to rest in ${MAX_STEPS} steps`);
}

/** A branch whose merges hold somebody's edits cannot be replayed without losing them. A merge needs no scratch. */
async function merge(pass: Pass): Promise<Ending> {
  const { place, journal, settings } = pass;
  const { head, tip } = operationOf(journal.run);
  const { tree, paths } = await mergeCommits(place, head, tip);
  if (tree === undefined) {
    const detail = `merging the base conflicts in ${listPaths(paths, 50)}, and a rebase would lose the edits in this branch's merges`;
    return stopAtConflict(pass, detail, { paths, command: `git merge ${tip}` });
  }
  const signing = new ToolSettings(settings.config, 'commit').flag('gpgSign') ? ['--gpg-sign'] : [];
  const message = `Merge ${baseName(journal.run)} into ${journal.run.branch}`;
  const result = await askGit(place, ['commit-tree', ...signing, '-m', message, '-p', head, '-p', tip, tree]);
  journal.amendOperation({ validated_head: result });
  return deliver(pass, result);
}

/** The result is saved before its evidence is removed. From then on, that exact commit needs none. */
async function accept(pass: Pass): Promise<Ending> {
  const validation = await validateScratch(pass.place, pass.journal.run);
  if ('problem' in validation) return stopAtStrangeScratch(pass, validation.problem);
  pass.journal.amendOperation({ validated_head: validation.head, pause: null });
  return deliver(pass, validation.head);
}

async function deliver(pass: Pass, result: string): Promise<Ending> {
  await removeScratch(pass);
  const strangeHead = await moveWorktree(pass, result);
  if (strangeHead !== undefined) return stopAtStrangeHead(pass, strangeHead);
  await dropResolutions(pass);
  await complete(pass, result);
  await requireSubmodulesMoved(pass.place);
  return 'completed';
}

/** Someone else rebased the branch while the operation had no scratch. */
async function recognize(pass: Pass, found: string): Promise<Ending> {
  const { place, journal } = pass;
  const { head, tip, picks, by_merge } = operationOf(journal.run);
  const isWanted = (commit: string): boolean => by_merge || picks.some(({ id }) => id === commit);
  const isRebased =
    (await contains(place, found, tip)) && !(await missingFrom(place, found, head)).some(isWanted);
  if (!isRebased) return stopAtStrangeHead(pass, found);
  await dropScratchBranch(pass);
  return complete(pass, found);
}

async function complete(pass: Pass, result: string): Promise<Ending> {
  const keptPatches = pass.journal.run.reviews.length > 0 && (await hasSamePatches(pass, result));
  pass.journal.save((run) => {
    completeOperation(run, result, keptPatches);
    clearStop(run, 'unknown');
  });
  return 'completed';
}

async function hasSamePatches({ place, journal }: Pass, result: string): Promise<boolean> {
  const { head, tip } = operationOf(journal.run);
  const [lost, gained, own] = await Promise.all([
    missingFrom(place, result, head),
    missingFrom(place, head, result),
    commitsBeyond(place, result, [tip]),
  ]);
  const isOwn = new Set(own);
  return lost.length === 0 && !gained.some((commit) => isOwn.has(commit));
}

/** What a fixer resolved on the way is kept, for a grant or a person to go on from. */
async function giveUp(pass: Pass, detail: string, { commit, parent, paths }: Pause): Promise<Ending> {
  const { run } = pass.journal;
  const { id, tip, picks, left_out = [] } = operationOf(run);
  const isResolved = run.rebase_fixes.some(({ operation, stop }) => operation === id && stop !== commit);
  if (isResolved) pass.journal.amendOperation({ resolved: { head: parent, next: commit } });
  await removeScratch(pass);
  await dropScratchBranch(
    pass,
    ...(isResolved ? [`update refs/heads/${resolutionsBranch(run)} ${parent}`] : []),
  );
  // A plain rebase would replay what was left out.
  const onto = isResolved ? `--onto ${resolutionsBranch(run)} ${commit}^` : `--onto ${tip} ${picks[0]?.id}^`;
  return stopAtConflict(pass, detail, {
    paths,
    command: `git rebase ${isResolved || left_out.length > 0 ? onto : tip}`,
  });
}

function stopAtConflict({ journal }: Pass, detail: string, conflict: Conflict): Ending {
  journal.save((run, at) => {
    raiseStop(run, { kind: 'conflict', detail, tip: operationOf(run).tip, conflict }, at);
    failOperation(run);
  });
  return 'stopped';
}

function stopAtStrangeScratch(pass: Pass, problem: string): Ending {
  const { scratch } = operationOf(pass.journal.run);
  const detail = `the scratch ${scratch} was left as it is, because ${problem}`;
  pass.journal.stop({ kind: 'unknown', detail });
  return 'stopped';
}

function stopAtStrangeHead({ journal }: Pass, found: string): Ending {
  const { head, validated_head } = operationOf(journal.run);
  const expected = `${short(head)}, where the pending rebase began${validated_head ? `, or ${short(validated_head)}, its result` : ''}`;
  journal.save((run, at) => {
    moveHead(run, found);
    raiseStop(run, { kind: 'unknown', detail: `HEAD is ${short(found)}, not ${expected}` }, at);
  });
  return 'stopped';
}
