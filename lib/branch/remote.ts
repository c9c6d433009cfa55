// A branch on its remote: where it is, and moving it.
import { describeFailure, type Outcome } from '../system/programs.ts';
import type { Workplace } from './workplace.ts';

export interface RemoteBranch {
  readonly name: string;
  readonly tip: string;
}

export interface Push {
  readonly remote: string;
  readonly branch: string;
  readonly head: string;
  /** Where the remote was seen to have the branch, or null if it was seen not to. */
  readonly lease: string | null;
}

export const DEFAULT_BRANCH = Symbol('whichever branch the remote calls its default');

/** One round trip that changes nothing. A branch that the remote lacks is undefined. */
export async function readRemoteBranches(
  { git, repository }: Workplace,
  remote: string,
  names: readonly (string | typeof DEFAULT_BRANCH)[],
): Promise<{ readonly branches: (RemoteBranch | undefined)[] } | { readonly failure: string }> {
  const refs = names.map((name) => (name === DEFAULT_BRANCH ? 'HEAD' : `refs/heads/${name}`));
  // Asking for branches alone spares a big remote from listing its tags and pull requests.
  const scope = names.includes(DEFAULT_BRANCH) ? '--symref' : '--heads';
  const outcome = await git.run(repository.topLevel, ['ls-remote', scope, '--', remote, ...refs]);
  if (outcome.exitCode !== 0) return { failure: describeFailure('git', outcome) };

  const rows = outcome.stdout.split('\n').map((row) => row.split('\t'));
  const defaultName = /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(outcome.stdout)?.[1];
  const branches = names.map((asked, index) => {
    const name = asked === DEFAULT_BRANCH ? defaultName : asked;
    const tip = rows.findLast(([, ref]) => ref === refs[index])?.[0];
    return name === undefined || tip === undefined ? undefined : { name, tip };
  });
  return { branches };
}

/** That commit to that branch and nothing else, whatever the user's settings, and only over what was seen there. */
export function pushBranch(
  runGit: (args: string[]) => Promise<Outcome>,
  { remote, branch, head, lease }: Push,
): Promise<Outcome> {
  const ref = `refs/heads/${branch}`;
  const options = ['--quiet', '--no-follow-tags', '--recurse-submodules=no'];
  return runGit([
    'push',
    `--force-with-lease=${ref}:${lease ?? ''}`,
    ...options,
    '--',
    remote,
    `${head}:${ref}`,
  ]);
}
