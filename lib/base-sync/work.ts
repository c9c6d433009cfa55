// Which of HEAD's commits are the branch's own work, and still to be delivered. Only those are ever replayed.

import type { Workplace } from '../branch/workplace.ts';
import {
  addLines,
  changeOf,
  type Fate,
  findFate,
  hasChangeOf,
  hasUndone,
  type Lines,
  readBaseLog,
  readLines,
} from './changes.ts';
import {
  ancestryOf,
  type Comparison,
  commitsBeyond,
  commitsWhere,
  compare,
  type Listed,
  listCommits,
  mergeCommits,
} from './history.ts';
import type { Past } from './past.ts';
import { identityOf, lastOf } from './state/run.ts';

export interface Work extends Pick<Comparison, 'behind' | 'related'> {
  /** Everything that HEAD has and the base lacks, oldest first. The lists below are parts of it. */
  readonly commits: readonly Listed[];
  readonly picks: readonly Listed[];
  /** They came with a base that has since removed them, or that the branch no longer follows. */
  readonly withdrawn: readonly Listed[];
  /** The base took their change, as it was or in a squash. */
  readonly landed: ReadonlySet<string>;
  /** Merges that hold somebody's edits, which a rebase would lose. */
  readonly edited: readonly Listed[];
  /** Merging the base in would bring back nothing that it has withdrawn, or taken and reworked. */
  readonly mayMerge: boolean;
  /** Commits of the branch that the base took, and then took out again. They may be its ancestors too. */
  readonly reverted: readonly Listed[];
  /** Commits that the base has and the branch has undone. A merge would leave them there, and a rebase would not. */
  readonly contested: readonly Listed[];
  /** The base has all that there is to deliver. */
  readonly isIntegrated: boolean;
}

type Fates = Map<string, Fate>;
type Divergence = Pick<Comparison, 'shared'> & { fork: string; tip: string; isAbsorbed: boolean };

const MOST_MERGED_COMMITS = 20;

export async function surveyWork(place: Workplace, head: string, tip: string, past: Past): Promise<Work> {
  const [{ commits, shared, behind, related, tipTree }, neverInBase, merged] = await Promise.all([
    compare(place, head, tip),
    commitsBeyond(place, head, [tip, ...past.allBaseTips]).then((ids) => new Set(ids)),
    mergeCommits(place, tip, head),
  ]);
  const isOwn = (commit: Listed): boolean => neverInBase.has(commit.id) || past.made.has(identityOf(commit));
  const own = commits.filter(isOwn);
  const withdrawn = commits.filter((commit) => !isOwn(commit));
  const fork = own.length > 0 ? own[0]?.parents[0] : head;
  const facts = { tip, shared, isAbsorbed: merged.tree !== undefined && merged.tree === tipTree };
  const fates: Fates = fork ? await findFates(place, own, { ...facts, fork }) : new Map();

  const landed = new Set(fates.keys());
  const open = own.filter(({ id }) => !landed.has(id));
  const edited = await findEditedMerges(place, open);
  // One that the tip has as it is goes along, so that Git drops it only if it is empty in its place.
  const isPick = ({ id, parents }: Listed): boolean =>
    parents.length < 2 && (fates.get(id) ?? 'present') === 'present';
  const isSettled = edited.length === 0 && open.every(({ parents }) => parents.length > 1);
  const undone = own.filter(({ id }) => fates.get(id) === 'reverted');
  const reverted = [
    ...(behind > 0 ? await stillIn(place, head, undone) : []),
    ...(behind > 0 && fork ? await findRevertedAncestors(place, { head, fork, tip }, past) : []),
    // With no sign of where it was made, a withdrawn commit that the remote branch ended in may be the branch's.
    ...withdrawn.filter(({ id }) => past.published.has(id)),
  ];
  const isToBeReplayed = !isSettled && needsRebase({ behind, withdrawn });
  const contested = isToBeReplayed ? await findContested(place, own, landed, tip) : [];
  const lastMerged = edited.length > 0 && landed.size > 0 && newestFork(lastOf(own), own);
  const isTakenSince = lastMerged && (await findFates(place, own, { ...facts, fork: lastMerged })).size > 0;
  const isIntegrated = isSettled && reverted.length === 0;
  return {
    commits,
    picks: own.filter(isPick),
    withdrawn,
    landed,
    edited,
    mayMerge: withdrawn.length === 0 && !isTakenSince,
    reverted,
    contested,
    isIntegrated,
    behind,
    related,
  };
}

export function needsRebase({ behind, withdrawn }: Pick<Work, 'behind' | 'withdrawn'>): boolean {
  return behind > 0 || withdrawn.length > 0;
}

/** For the commits that the base took. `isAbsorbed` says that merging them all would not change the tip. */
async function findFates(
  place: Workplace,
  own: readonly Listed[],
  { shared, isAbsorbed, ...range }: Divergence,
): Promise<Fates> {
  const ids = own.map(({ id }) => id);
  const fates: Fates = new Map();
  if (ids.length === 0) return fates;
  const base = await readBaseLog(place, range, ids);
  if (base.commits.size === 0 && shared.size === 0) return fates;
  const linesOf = await readLines(place, ids);

  // A squash has the branch as far as some commit. The furthest one is sought first.
  const total = [...linesOf.values()].reduce(addLines, new Map() as Lines);
  for (const [index, last] of [...own.entries()].reverse()) {
    const from = newestFork(last, own);
    const isTaken = isAbsorbed && index === own.length - 1;
    const asked = from && total.size > 0 && { change: { from, to: last.id }, lines: total, isTaken };
    const fate = asked ? await findFate(place, base, asked) : 'absent';
    if (fate !== 'absent') {
      for (const { id } of ancestryOf(last.id, own)) fates.set(id, fate === 'reverted' ? fate : 'reworked');
      break;
    }
    addLines(
      total,
      [...(linesOf.get(last.id) ?? [])].map(([line, count]) => [line, -count]),
    );
  }

  for (const commit of own.filter(({ id }) => !fates.has(id))) {
    const [change, lines] = [changeOf(commit), linesOf.get(commit.id)];
    if (!change || !lines?.size) continue;
    const fate = await findFate(place, base, { change, lines, isTaken: shared.has(commit.id) });
    if (fate !== 'absent') fates.set(commit.id, fate);
  }
  return fates;
}

/** The commit of the base that was last merged in before this one, or else the one that the branch began on. */
function newestFork(last: Listed, own: readonly Listed[]): string | undefined {
  const byId = new Map(own.map((commit) => [commit.id, commit]));
  for (let commit: Listed | undefined = last; commit; commit = byId.get(commit.parents[0] ?? '')) {
    const fork = commit.parents.findLast((parent) => !byId.has(parent));
    if (fork) return fork;
  }
  return undefined;
}

/** Those that Git would not have made by itself. */
export function findEditedMerges(place: Workplace, commits: readonly Listed[]): Promise<Listed[]> {
  return commitsWhere(commits, async ({ tree, parents: [one = '', other, third] }) => {
    if (other === undefined) return false;
    return third !== undefined || (await mergeCommits(place, one, other)).tree !== tree;
  });
}

/** Merging the base brings an undone commit back, and a rebase drops the merge, so the branch before each counts too. */
async function findContested(
  place: Workplace,
  own: readonly Listed[],
  landed: ReadonlySet<string>,
  tip: string,
): Promise<Listed[]> {
  const beforeMerges = own.flatMap(({ parents }) => (parents.length > 1 ? parents.slice(0, 1) : []));
  const found = new Set<Listed>();
  for (const holder of [...beforeMerges, lastOf(own).id]) {
    const held = ancestryOf(holder, own);
    // An undoing that has landed itself is not replayed.
    if (held.every(({ id }) => landed.has(id))) continue;
    const taken = held.filter(({ id, parents }) => landed.has(id) && parents.length === 1);
    const isContested = async (commit: Listed): Promise<boolean> =>
      (await hasUndone(place, holder, commit)) &&
      (await hasChangeOf(place, tip, commit)) &&
      !(await hasChangeOf(place, holder, commit));
    for (const commit of await commitsWhere(taken, isContested)) found.add(commit);
  }
  return [...found];
}

/** A revert that the branch has made too is no news to it. */
export function stillIn(place: Workplace, head: string, commits: readonly Listed[]): Promise<Listed[]> {
  const plain = commits.filter(({ parents }) => parents.length === 1);
  return commitsWhere(plain, async (commit) => !(await hasUndone(place, head, commit)));
}

/** Commits that the base took by a true merge are its ancestors for good, whatever it has done to them since. */
async function findRevertedAncestors(
  place: Workplace,
  { head, fork, tip }: { head: string; fork: string; tip: string },
  { made }: Past,
): Promise<Listed[]> {
  if (made.size === 0) return [];
  const recent = await listCommits(place, [fork], [], MOST_MERGED_COMMITS);
  const own = recent.slice(recent.findLastIndex((commit) => !made.has(identityOf(commit))) + 1);
  return stillIn(place, head, await commitsWhere(own, (commit) => hasUndone(place, tip, commit)));
}
