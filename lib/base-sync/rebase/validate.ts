// Whether a finished scratch holds the operation that was reserved, and nothing else.

import type { Workplace } from '../../branch/workplace.ts';
import { askGit, resolveCommit } from '../../system/git.ts';
import { readWorktree, whyUnclean } from '../../system/git-status.ts';
import { hasChange } from '../changes.ts';
import { compare } from '../history.ts';
import type { Operation, PickedCommit, Run } from '../run.schema.ts';
import { operationOf, short } from '../state/run.ts';
import { isSameCommit } from '../state/verdicts.ts';
import { locateScratch, scratchBranch } from './scratch.ts';

export type ScratchValidation = { readonly head: string } | { readonly problem: string };

const MARKER = '(<<<<<<<+|>>>>>>>+)( |$)';

export async function validateScratch(place: Workplace, run: Run): Promise<ScratchValidation> {
  const operation = operationOf(run);
  const scratch = await locateScratch(place, operation.scratch);
  if (scratch?.commonDirectory !== place.repository.commonDirectory)
    return { problem: 'it is not a worktree of this repository' };
  const [state, origin] = await Promise.all([
    readWorktree(place, scratch),
    resolveCommit({ ...place, repository: scratch }, 'ORIG_HEAD'),
  ]);
  const { head, branch } = state;
  if (head === null || branch !== scratchBranch(run))
    return { problem: `it is not on ${scratchBranch(run)}` };
  if (origin !== operation.head) return { problem: `its ORIG_HEAD is not ${short(operation.head)}` };
  const problems = await Promise.all([
    whyUnclean(state),
    findStrayCommit(place, operation, head),
    findAddedMarker(place, operation, head),
  ]);
  const problem = problems.find(Boolean);
  return problem === undefined ? { head } : { problem };
}

async function findStrayCommit(
  place: Workplace,
  operation: Operation,
  result: string,
): Promise<string | undefined> {
  const { picks, tip } = operation;
  const { commits, behind } = await compare(place, result, tip);
  const merge = commits.find(({ parents }) => parents.length > 1);
  if (behind > 0) return `it does not descend from ${short(tip)}`;
  if (merge) return `it has the merge commit ${short(merge.id)}`;
  const shared =
    picks.length > commits.length ? (await compare(place, operation.head, tip)).shared : undefined;

  let next = 0;
  for (const [index, pick] of picks.entries()) {
    const matches = isSameCommit(pick, commits[next]);
    // Where two picks in a row look alike, a match does not tell which of them was kept.
    const isInDoubt = picks.length - index > commits.length - next && isSameCommit(pick, picks[index + 1]);
    const onto = commits[next - 1]?.id ?? tip;
    if ((!matches || isInDoubt) && (shared?.has(pick.id) || (await changesNothing(place, pick, onto))))
      continue;
    if (!matches) return `it lacks ${short(pick.id)} (${pick.subject})`;
    next++;
  }
  const extra = commits[next];
  return extra && `it has the extra commit ${short(extra.id)} (${extra.subject})`;
}

/** Whether picking the commit there would be empty, as when the base took it as part of a squash. */
async function changesNothing(place: Workplace, { id }: PickedCommit, onto: string): Promise<boolean> {
  const from = await resolveCommit(place, `${id}^`);
  return from !== undefined && hasChange(place, onto, { from, to: id });
}

/** Markers that the branch itself added, as a test's data might, are no sign of a conflict. */
async function findAddedMarker(
  place: Workplace,
  { head, tip }: Operation,
  result: string,
): Promise<string | undefined> {
  const added = await addedMarkers(place, `${tip}..${result}`);
  const known = new Set(added.length > 0 ? await addedMarkers(place, `${tip}..${head}`) : []);
  return added.some((line) => !known.has(line)) ? 'conflict markers were committed in it' : undefined;
}

async function addedMarkers(place: Workplace, range: string): Promise<string[]> {
  const plain = ['--format=', '--no-color', '--no-ext-diff', '--no-textconv', '--no-show-signature'];
  const args = ['log', ...plain, '--find-renames', '--patch', '--unified=0', `-G^${MARKER}`, range, '--'];
  return (await askGit(place, args)).match(new RegExp(`^\\+${MARKER}.*`, 'gm')) ?? [];
}
