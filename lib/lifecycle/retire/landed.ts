// Whether a commit's work has reached the project's main line: by a merge, a rebase or a squash.
import { findDefaultBranches, type Git } from '../../system/git.ts';
import { fetchOrigin } from '../spawn/worktree.ts';
import { AUTHOR } from './objects.ts';

const FETCH_MS = 30_000;

export interface Landing {
  readonly commit: string;
  /** `rewritten` is the same change under other commit ids. */
  readonly how: 'merged' | 'rewritten' | 'unlanded';
}

/** Origin is asked for news only if something seems unlanded without it. */
export async function judgeLandings(
  git: Git,
  project: string,
  commits: readonly string[],
): Promise<Landing[]> {
  const judgeAll = async (): Promise<Landing[]> => {
    const lines = await findMainLines(git, project);
    return Promise.all(
      commits.map(async (commit) => ({ commit, how: await judge(git, project, commit, lines) })),
    );
  };
  const known = await judgeAll();
  if (known.every(({ how }) => how !== 'unlanded')) return known;
  const isFetched = await fetchOrigin(git, project, { timeoutMs: FETCH_MS }).then(
    () => true,
    () => false,
  );
  return isFetched ? judgeAll() : known;
}

/** The default branch, here and at origin, and the branch that the project has checked out. */
async function findMainLines(git: Git, project: string): Promise<string[]> {
  const current = (await git.run(project, ['symbolic-ref', '--quiet', 'HEAD'])).stdout.trim();
  const tips = (await findDefaultBranches(git, project)).flatMap(({ origin, local }) => [origin, local]);
  const names = [...tips, current].flatMap((name) => name || []);
  if (names.length === 0) return [];
  const commits = await git.output(project, ['rev-list', '--no-walk', '--ignore-missing', ...names, '--']);
  return commits.split('\n').filter(Boolean);
}

async function judge(git: Git, project: string, commit: string, lines: string[]): Promise<Landing['how']> {
  const beyond = await git.output(project, ['rev-list', '-1', commit, '--not', ...lines, '--']);
  if (beyond === '') return 'merged';
  for (const line of lines) {
    for (const isIn of [addsNothing, wasRebased, wasSquashed])
      if (await isIn(git, project, commit, line)) return 'rewritten';
  }
  return 'unlanded';
}

async function addsNothing(git: Git, project: string, commit: string, line: string): Promise<boolean> {
  const merged = await git.run(project, ['merge-tree', '--write-tree', line, commit]);
  const tree = await git.output(project, ['rev-parse', `${line}^{tree}`]);
  return merged.exitCode === 0 && merged.stdout.trim() === tree;
}

/** This still holds after the main line has changed the same lines again. A merge has no twin, so it fails. */
async function wasRebased(git: Git, project: string, commit: string, line: string): Promise<boolean> {
  const twinless = ['rev-list', '-1', '--right-only', '--cherry-pick', `${line}...${commit}`, '--'];
  return (await git.output(project, twinless)) === '';
}

async function wasSquashed(git: Git, project: string, commit: string, line: string): Promise<boolean> {
  const base = await git.run(project, ['merge-base', line, commit]);
  if (base.exitCode !== 0) return false;
  const squash = [
    'commit-tree',
    '--no-gpg-sign',
    '-m',
    'squash',
    '-p',
    base.stdout.trim(),
    `${commit}^{tree}`,
  ];
  return wasRebased(git, project, await git.output(project, squash, { env: AUTHOR }), line);
}
