// The commit that a new task starts at.
import { Refusal } from '../system/errors.ts';
import { findDefaultBranches } from '../system/git.ts';
import type { Context } from '../task/home.ts';
import { lookUp } from '../verdict/gate.ts';

/** The tip of origin's default branch, or the project's own HEAD if it has no origin. */
export async function findBase(context: Context, project: string): Promise<string> {
  const { git, home } = context;
  const hasOrigin = (await lookUp(context, project, ['config', '--get', 'remote.origin.url'])) !== '';
  if (hasOrigin) {
    await git.output(project, ['fetch', '--quiet', 'origin']);
    const { exitCode } = await git.run(project, ['remote', 'set-head', 'origin', '--auto']);
    // FirstMate delivers into the default branch. Elsewhere a remote without one leaves the choice to the usual names.
    if (exitCode !== 0 && home.checkout !== undefined)
      throw new Refusal(
        'no-default-branch',
        `the origin of ${project} names no default branch; set one there`,
      );
  }
  const branches = hasOrigin ? await findDefaultBranches(git, project) : [];
  const start = branches.find(({ origin }) => origin)?.origin ?? 'HEAD';
  const found = await lookUp(context, project, ['rev-parse', '--verify', '--quiet', `${start}^{commit}`]);
  if (found !== '') return found;
  throw new Refusal('project-empty', `${project} has no commit to start from; make one first`);
}

/** Work that was accepted locally and never pushed. The caller names the commit, to show that it knows which. */
export async function requireLocalTip({ git }: Context, project: string, commit: string): Promise<void> {
  const likely = await findDefaultBranches(git, project);
  const branches = likely[0]?.isNamed ? likely.slice(0, 1) : likely;
  const branch = branches.find(({ local }) => local);
  if (branch === undefined) {
    const names = branches.map(({ name }) => name).join(' or ');
    throw new Refusal('no-default-branch', `${project} has no local ${names} to accept as a base`);
  }
  if (branch.local === commit) return;
  const rule = `must equal the current local default-branch tip, and ${branch.name} is at ${branch.local}`;
  throw new Refusal('bad-option', `--accepted-local-base ${rule}`, 'usage');
}
