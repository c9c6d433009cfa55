// Questions about one commit. A commit that is not there is an answer; a Git that failed throws.
import type { Git, Repository } from './git.ts';
import { outputOf } from './programs.ts';

interface Place {
  readonly git: Git;
  readonly repository: Repository;
}

export async function resolveCommit({ git, repository }: Place, name: string): Promise<string | undefined> {
  const args = ['rev-parse', '--quiet', '--verify', '--end-of-options', `${name}^{commit}`];
  const outcome = await git.run(repository.topLevel, args);
  return outcome.exitCode === 1 ? undefined : outputOf('git', outcome).trim();
}

/** Whether the commit is that head, or an ancestor of it. */
export async function contains({ git, repository }: Place, head: string, commit: string): Promise<boolean> {
  if (head === commit) return true;
  const outcome = await git.run(repository.topLevel, ['merge-base', '--is-ancestor', commit, head]);
  if (outcome.exitCode === 1 || outcome.stderr.includes(`Not a valid commit name ${commit}`)) return false;
  outputOf('git', outcome);
  return true;
}
