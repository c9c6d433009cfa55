// The commit that a new task starts at.
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';

/** The tip of origin's default branch, or the project's own HEAD if it has no origin. */
export async function findBase({ git, home }: Context, project: string): Promise<string> {
  const hasOrigin = (await git.run(project, ['config', '--get', 'remote.origin.url'])).exitCode === 0;
  if (hasOrigin) {
    await git.output(project, ['fetch', '--quiet', 'origin']);
    const { exitCode } = await git.run(project, ['remote', 'set-head', 'origin', '--auto']);
    // FirstMate delivers into the default branch. Elsewhere a remote without one leaves the choice to the names below.
    if (exitCode !== 0 && home.checkout !== undefined)
      throw new Refusal(
        'no-default-branch',
        `the origin of ${project} names no default branch; set one there`,
      );
  }
  for (const name of hasOrigin ? ['origin/HEAD', 'origin/main', 'origin/master', 'HEAD'] : ['HEAD']) {
    const found = await git.run(project, ['rev-parse', '--verify', '--quiet', `${name}^{commit}`]);
    if (found.exitCode === 0) return found.stdout.trim();
  }
  throw new Refusal('project-empty', `${project} has no commit to start from; make one first`);
}

/** Work that was accepted locally and never pushed. The caller names the commit, to show that it knows which. */
export async function requireLocalTip({ git }: Context, project: string, commit: string): Promise<void> {
  const remote = await git.run(project, ['symbolic-ref', '--quiet', '--short', 'refs/remotes/origin/HEAD']);
  const branches =
    remote.exitCode === 0 ? [remote.stdout.trim().replace(/^origin\//, '')] : ['main', 'master'];
  for (const branch of branches) {
    const tip = (
      await git.run(project, ['rev-parse', '--verify', '--quiet', `refs/heads/${branch}`])
    ).stdout.trim();
    if (tip === commit) return;
    if (tip === '') continue;
    const rule = `must equal the current local default-branch tip, and ${branch} is at ${tip}`;
    throw new Refusal('bad-option', `--accepted-local-base ${rule}`, 'usage');
  }
  throw new Refusal(
    'no-default-branch',
    `${project} has no local ${branches.join(' or ')} to accept as a base`,
  );
}
