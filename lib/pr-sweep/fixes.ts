// A reply that names a commit tells the reviewer that the fix is in it, and in the pull request. These are the
// tests of that claim.
import { dirname, join } from 'node:path';
import { askGit, contains, resolveCommit } from '../system/git.ts';
import { listPaths } from '../system/git-status.ts';
import { describeFailure } from '../system/programs.ts';
import type { Destination } from './pull-request.ts';
import type { Item, ItemDecision, SweepRecord } from './record.schema.ts';
import { SweepRefusal } from './refusal.ts';
import type { Sweep } from './sweep.ts';

/** A commit, or two with the change between them. */
type Change = readonly [string] | readonly [string, string];

const LOST = 'The branch has moved, and may no longer have the fix; left for the next sweep.';

/** Why an earlier commit cannot be the fix for an item, if it cannot. */
export async function whyNoFix(
  sweep: Sweep,
  item: Item,
  commit: string,
  head: string,
): Promise<string | undefined> {
  const reviewed =
    item.kind === 'thread' && item.node.commit && (await resolveCommit(sweep, item.node.commit));
  if (reviewed && (await contains(sweep, reviewed, commit)))
    return 'was already there when the reviewer wrote';
  return (await isUndone(sweep, commit, head)) ? 'has been undone since' : undefined;
}

/** Refuses a publication that changes nothing, if the plan says that it fixes something. */
export async function requireFixes(sweep: Sweep, head: string): Promise<void> {
  const { ledger, original } = sweep.journal.state;
  const addressed = ledger?.filter(({ disposition }) => disposition === 'addressed') ?? [];
  // A review or a comment may only sum up threads, whose earlier fixes are named.
  const namesAFix = addressed.some(({ commit }) => commit);
  const ids = addressed.flatMap(({ id, kind, commit }) =>
    commit || (namesAFix && kind !== 'thread') ? [] : id,
  );
  if (ids.length === 0 || (await diffOf(sweep, [original.head, head])).length > 0) return;
  const problem = `the plan says that ${listPaths(ids)} would be fixed, and no commit changes anything`;
  const remedy = 'commit the fix, or leave what you cannot fix to a person with fm-pr-sweep block';
  throw new SweepRefusal('nothing-fixed', `${problem}; nothing was published: ${remedy}`);
}

/** The ledger, for a branch that someone else has taken to `head`. A fix that is in doubt is not claimed. */
export async function traceFixes(
  sweep: Sweep,
  record: SweepRecord,
  head: string,
): Promise<ItemDecision[] | null> {
  const { ledger, original, publicationHead } = record;
  if (ledger === null) return null;
  const published = publicationHead ?? head;
  const trace = async (commit: string | undefined): Promise<string | undefined> => {
    const fix = commit ?? published;
    const isKept = await contains(sweep, head, fix);
    if (commit && isKept) return (await isUndone(sweep, commit, head)) ? undefined : fix;
    if (!(await isIn(sweep, commit ? [commit] : [original.head, published], head))) return undefined;
    return isKept ? fix : head;
  };
  const addressed = ledger.filter(({ disposition }) => disposition === 'addressed');
  const found = new Map<string | undefined, string | undefined>();
  for (const commit of new Set(addressed.map((decision) => decision.commit)))
    found.set(commit, await trace(commit));
  return ledger.map((decision) => {
    if (decision.disposition !== 'addressed') return decision;
    const { foundIn: _earlier, ...planned } = decision;
    const { id, kind, commit } = planned;
    const foundIn = found.get(commit);
    if (foundIn === undefined) return { id, kind, disposition: 'blocked', note: LOST };
    return foundIn === (commit ?? published) ? planned : { ...planned, foundIn };
  });
}

/** It moves no ref, so no lease of the user's is renewed behind their back. */
export async function fetchCommit(sweep: Sweep, from: Destination, commit: string): Promise<void> {
  if (await resolveCommit(sweep, commit)) return;
  const options = ['--quiet', '--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--refmap='];
  const args = ['fetch', ...options, '--', from.source, `refs/heads/${from.target.ref}`];
  const outcome = await sweep.git.run(sweep.repository.topLevel, args);
  if (await resolveCommit(sweep, commit)) return;
  const why = outcome.exitCode === 0 ? 'the branch has moved again' : describeFailure('git', outcome);
  throw new SweepRefusal('remote-unreadable', `cannot fetch ${commit}, try again: ${why}`);
}

function isIn(sweep: Sweep, change: Change, head: string): Promise<boolean> {
  return applies(sweep, change, head, ['--reverse']);
}

async function isUndone(sweep: Sweep, commit: string, head: string): Promise<boolean> {
  return !(await isIn(sweep, [commit], head)) && (await applies(sweep, [commit], head, []));
}

/** It is tried in an index of our own, so the worktree need not be at that head. */
async function applies(sweep: Sweep, change: Change, head: string, direction: string[]): Promise<boolean> {
  const { git, disk, repository, files } = sweep;
  const env = { GIT_INDEX_FILE: join(dirname(files.record.path), 'trial.index') };
  const input = await diffOf(sweep, change);
  // Only a killed Git can have left it, since we hold the worktree's lock.
  disk.remove(`${env.GIT_INDEX_FILE}.lock`);
  await askGit(sweep, ['read-tree', head], { env });
  const args = [
    'apply',
    '--cached',
    '--check',
    '--whitespace=nowarn',
    '--no-ignore-whitespace',
    ...direction,
  ];
  const outcome = await git.run(repository.topLevel, args, { env, input });
  disk.remove(env.GIT_INDEX_FILE);
  return outcome.exitCode === 0;
}

async function diffOf(sweep: Sweep, change: Change): Promise<Buffer> {
  const options = ['--patch', '--binary', '--unified=1', '--no-commit-id', '--ignore-submodules=none'];
  const patch = await askGit(sweep, ['diff-tree', ...options, ...change], { encoding: 'latin1' });
  return Buffer.from(patch && `${patch}\n`, 'latin1');
}
