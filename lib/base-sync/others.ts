// What other people have done to the branch on the remote, and to its base. A push may undo none of it.
import { findUpstream } from '../branch/destination.ts';
import type { Workplace } from '../branch/workplace.ts';
import { addLines, hasChangeOf, hasUndone, type Lines, readLines, resembles } from './changes.ts';
import { commitsBeyond, commitsWhere, digestsOf, type Listed, listCommits, missingFrom } from './history.ts';
import type { Pass } from './pass.ts';
import type { Past } from './past.ts';
import { destinationOf } from './settings.ts';
import {
  baseName,
  describeCommits,
  destinationName,
  identityOf,
  type RemoteView,
  type StopCause,
} from './state/run.ts';
import { findEditedMerges, stillIn, type Work } from './work.ts';

/** The branch and the remote at one moment. */
export interface Survey {
  readonly head: string;
  readonly remote: RemoteView;
  readonly past: Past;
  readonly work: Work;
}

/** Why the branch must not go on as it is, if somebody has given cause. */
export async function findObjection(pass: Pass, survey: Survey): Promise<StopCause | undefined> {
  const { place, journal, settings } = pass;
  const { branch } = journal.run;
  const [base, there] = [baseName(journal.run), destinationName(journal.run)];
  const { reverted, contested } = survey.work;
  if (reverted.length > 0)
    return {
      kind: 'reverted',
      detail: `${base} took ${describeCommits(reverted)}, and then took that out again`,
    };
  if (contested.length > 0)
    return {
      kind: 'reverted',
      detail: `${base} took ${describeCommits(contested)}, which ${branch} has undone, so after a rebase it would undo that in ${base} too`,
    };
  const foreign = await findForeignCommits(place, survey);
  if (foreign.length > 0)
    return {
      kind: 'divergence',
      detail: `${there} has work that ${branch} lacks: ${describeCommits(foreign)}`,
    };
  if (!settings.push || survey.remote.branchTip === survey.head) return undefined;

  const removed = await findRemovedCommits(place, survey);
  if (survey.remote.branchTip === null && (removed.fromBranch.length > 0 || wasPublished(pass, survey)))
    return { kind: 'removed', detail: `somebody deleted ${there}, and a push would bring it back` };
  const fromBranch = [...removed.fromBranch, ...(await findRevertedTwins(place, survey))];
  const [from, commits] = fromBranch.length > 0 ? [there, fromBranch] : [base, removed.fromBase];
  if (commits.length === 0) return undefined;
  return {
    kind: 'removed',
    detail: `somebody removed ${describeCommits(commits)} from ${from}, and a push would put that back`,
  };
}

/** A name can be used again, so only this branch's own life counts. Its upstream outlives `fetch --prune`. */
function wasPublished({ journal: { run }, settings }: Pass, { past }: Survey): boolean {
  const [upstream, to] = [findUpstream(settings.config, run.branch), destinationOf(settings, run)];
  if (upstream?.remote === to.remote && upstream.branch === to.branch) return true;
  return [...past.published].some((tip) => past.logged.has(tip));
}

/** The commits of the remote branch whose work a push would destroy, oldest first. */
async function findForeignCommits(place: Workplace, survey: Survey): Promise<Listed[]> {
  const { head, remote, past, work } = survey;
  const { branchTip, tip } = remote;
  if (branchTip === null || branchTip === head) return [];
  const replaced = await listCommits(place, [branchTip], [head, tip, ...past.allBaseTips]);
  if (replaced.length === 0) return [];
  const neverHeld = new Set(await commitsBeyond(place, branchTip, [head, ...past.held]));
  // Having once had somebody's commit gives no right to drop it.
  const identities = new Set([...past.replaceable, ...work.commits.map(identityOf)]);
  const doubtful = replaced.filter(
    (commit) => neverHeld.has(commit.id) || !identities.has(identityOf(commit)),
  );
  if (doubtful.length === 0) return [];

  const [edited, unmatched, digests] = await Promise.all([
    findEditedMerges(place, doubtful),
    missingFrom(place, head, branchTip),
    digestsOf(place, [...work.commits, ...doubtful]),
  ]);
  const ours = new Set(work.commits.map(({ id }) => digests.get(id)));
  const isKept = async (commit: Listed): Promise<boolean> => {
    const { id, parents } = commit;
    if (parents.length > 1) return !edited.includes(commit);
    // Git's patch id ignores whitespace, the message and the author, so alone it would miss somebody's amend.
    if (!unmatched.includes(id) && (ours.has(digests.get(id)) || !neverHeld.has(id))) return true;
    return !neverHeld.has(id) && hasChangeOf(place, head, commit);
  };
  return commitsWhere(doubtful, async (commit) => !(await isKept(commit)));
}

/** Commits that the remote has had and has no more, and whose work the branch still carries in some form. */
async function findRemovedCommits(
  place: Workplace,
  survey: Survey,
): Promise<{ fromBranch: Listed[]; fromBase: Listed[] }> {
  const { remote, past, work } = survey;
  const now = remote.branchTip === null ? [] : [remote.branchTip];
  const [leftBranch, leftBase] = await Promise.all([
    listCommits(place, [...past.published], [...now, remote.tip, ...past.allBaseTips]),
    listCommits(place, past.baseTips, [remote.tip]),
  ]);
  if (leftBranch.length + leftBase.length === 0) return { fromBranch: [], fromBase: [] };
  const carried = [...work.picks.filter(({ id }) => !work.landed.has(id)), ...work.edited];
  const [there, underneath] = await Promise.all([
    listCommits(place, now, [remote.tip]),
    listCommits(place, now, [remote.tip, ...past.allBaseTips]),
  ]);
  // A commit of the branch's own may stay on it, though the base has had it and thrown it out.
  const standing = there.filter(
    (each) => past.made.has(identityOf(each)) || underneath.some(({ id }) => id === each.id),
  );
  const isNew = newBy(identityOf, carried, standing);
  const digests = await digestsOf(place, [...leftBranch, ...carried, ...standing]);
  const isNewAsItIs = newBy(({ id }) => digests.get(id), carried, standing);
  const direct = leftBranch.filter((commit) => isNew(commit) || isNewAsItIs(commit));
  const identities = new Set(standing.map(identityOf));
  const rest = leftBranch.filter(
    (commit) => commit.parents.length === 1 && !identities.has(identityOf(commit)),
  );
  const fromBranch = direct.length > 0 ? direct : await findFolded(place, survey, rest);
  return { fromBranch, fromBase: leftBase.filter(isNew) };
}

/** A pull after a rebase gives HEAD each commit in two forms, and a revert on the remote then undoes only one. */
async function findRevertedTwins(place: Workplace, { head, remote, work }: Survey): Promise<Listed[]> {
  const lastForms = new Map(work.commits.map((commit) => [identityOf(commit), commit]));
  const twins = work.picks.filter((each) => lastForms.get(identityOf(each)) !== each);
  const { branchTip, tip } = remote;
  if (branchTip === null || twins.length === 0) return [];
  const there = new Set((await listCommits(place, [branchTip], [tip])).map(identityOf));
  const pushed = twins.filter((each) => there.has(identityOf(each)) && !work.landed.has(each.id));
  return stillIn(place, head, await commitsWhere(pushed, (each) => hasUndone(place, branchTip, each)));
}

/** Tells whether a commit is, by that key, one that a push would add to what stands on the remote. */
function newBy(
  key: (commit: Listed) => string | undefined,
  carried: readonly Listed[],
  standing: readonly Listed[],
): (commit: Listed) => boolean {
  const added = new Set(carried.map(key));
  for (const commit of standing) added.delete(key(commit));
  return (commit) => added.has(key(commit));
}

/** Those whose change HEAD has under another name, as after a squash or a new message, and the remote lacks. */
async function findFolded(
  place: Workplace,
  { head, remote, work }: Survey,
  gone: Listed[],
): Promise<Listed[]> {
  if (gone.length === 0) return [];
  const linesOf = await readLines(
    place,
    [...work.picks, ...gone].map(({ id }) => id),
  );
  const carried = work.picks.reduce((total: Lines, { id }) => addLines(total, linesOf.get(id)), new Map());
  const alike = gone.filter(({ id }) => resembles(linesOf.get(id) ?? new Map(), carried));
  return commitsWhere(alike, async (commit) => {
    const isIn = (holder: string): Promise<boolean> => hasChangeOf(place, holder, commit);
    return (await isIn(head)) && !(await isIn(remote.tip)) && !(await isIn(remote.branchTip ?? remote.tip));
  });
}
