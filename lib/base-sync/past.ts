// What this repository remembers of a branch, its base and its copy on the remote, in reflogs and in earlier runs.
// The remote alone cannot tell a commit that was never pushed from one that somebody removed.
import type { Destination } from '../branch/destination.ts';
import type { Workplace } from '../branch/workplace.ts';
import { askGit } from '../system/git.ts';
import type { PickedCommit, Run } from './run.schema.ts';
import { destinationName, identityOf } from './state/run.ts';
import { readRunsOfBranch } from './store.ts';

export interface Past {
  /** Where the branch has stood after it was created, as far as its reflog goes. */
  readonly logged: ReadonlySet<string>;
  /** Those, where it began, and what runs under its name have rebased away from. */
  readonly held: ReadonlySet<string>;
  /** The identities of the commits that were made on it. */
  readonly made: ReadonlySet<string>;
  /** Those, and the identities of commits that were made in this worktree, amended away, or left out by a run. */
  readonly replaceable: ReadonlySet<string>;
  /** Where the remote has had it. */
  readonly published: ReadonlySet<string>;
  /** Where the base has stood. */
  readonly baseTips: readonly string[];
  /** Those, and the tips of any other base that the branch has followed. */
  readonly allBaseTips: readonly string[];
}

export interface ReflogEntry extends PickedCommit {
  /** Git's word for what moved the ref, such as `commit (amend)` or `update by push`. */
  readonly action: string;
}

const FORMAT = '--format=%H%x00%gs%x00%an <%ae>%x00%aI%x00%s';
const MAKES_A_COMMIT = /^(commit|cherry-pick|revert|am)\b|^rebase.* \((reword|squash|fixup)\):/;
// Asked for a time before its first entry, a reflog gives what the ref was before that entry.
const AT_FIRST = '@{1971-01-01}';

export async function readPast(
  place: Workplace,
  { branch, remote, base }: Pick<Run, 'branch' | 'remote' | 'base'>,
  to: Destination,
): Promise<Past> {
  const [here, own, baseTips, pushedTips] = await Promise.all([
    readReflog(place, 'HEAD'),
    readReflog(place, `refs/heads/${branch}`),
    readTips(place, `refs/remotes/${remote}/${base}`),
    readTips(place, `refs/remotes/${to.remote}/${to.branch}`),
  ]);
  const runs = readRunsOfBranch(place, branch);
  const operations = runs.flatMap((run) => run.base_sync_recovery.operations);
  const rebased = operations.flatMap(({ head, remote_head }) => [head, remote_head ?? head]);
  const followed = [...runs.flatMap((run) => run.base_sync.tip ?? []), ...operations.map(({ tip }) => tip)];
  const seen = runs.filter((run) => destinationName(run) === to.name).flatMap(publishedIn);
  const made = own.filter(makesACommit);
  const amended = own.filter((_, index) => own[index - 1]?.action.startsWith('commit (amend)'));
  const leftOut = operations.flatMap(({ left_out = [] }) => left_out);
  return {
    logged: new Set(own.slice(0, -1).map(({ id }) => id)),
    held: new Set([...own.map(({ id }) => id), ...rebased]),
    made: new Set(made.map(identityOf)),
    replaceable: new Set([...made, ...here.filter(makesACommit), ...amended, ...leftOut].map(identityOf)),
    published: new Set([...pushedTips, ...seen]),
    baseTips,
    allBaseTips: [...new Set([...baseTips, ...followed])],
  };
}

function makesACommit({ action }: ReflogEntry): boolean {
  return MAKES_A_COMMIT.test(action);
}

function publishedIn({ seen = [], push, base_sync_recovery: { operations } }: Run): string[] {
  return [
    ...seen,
    ...(push?.done ? [push.head] : []),
    ...operations.flatMap((each) => each.remote_head ?? []),
  ];
}

/** Newest first. Empty for a ref that is absent, or keeps none. */
export async function readReflog(place: Workplace, ref: string): Promise<ReflogEntry[]> {
  const options = ['--walk-reflogs', '--ignore-missing', '--no-show-signature', '--encoding=UTF-8', FORMAT];
  const rows = (await askGit(place, ['log', ...options, ref, '--'])).split('\n').filter(Boolean);
  return rows.map((row) => {
    const [id = '', action = '', author = '', date = '', subject = ''] = row.split('\0');
    return { id, action, author, date, subject };
  });
}

/** A clone logs nothing for the tips that it brings. */
async function readTips(place: Workplace, ref: string): Promise<string[]> {
  const logged = (await readReflog(place, ref)).map(({ id }) => id);
  const input = `${ref}${logged.length > 0 ? AT_FIRST : ''}\n`;
  const first = await askGit(place, ['cat-file', '--batch-check=%(objectname)'], { input });
  return first.endsWith(' missing') ? logged : [...logged, first];
}
