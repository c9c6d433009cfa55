import type { Workplace } from '../../branch/workplace.ts';
import { Refusal } from '../../system/errors.ts';
import { describeFailure } from '../../system/programs.ts';
import { Outage } from '../outage.ts';
import type { Pass } from '../pass.ts';
import type { Run } from '../run.schema.ts';
import { tryChange, withRepositoryLock } from './change.ts';

/** The remote at one moment. */
export interface RemoteView {
  readonly base: string;
  readonly tip: string;
  /** Where the remote has our branch, if it has it. */
  readonly branchTip: string | null;
}

export type Target = Pick<Run, 'remote' | 'branch'> & { readonly base: string | undefined };

/** One round trip that changes nothing. Without a base, it finds the remote's default branch. */
export async function lookAtRemote(
  { git, repository }: Workplace,
  { remote, branch, base }: Target,
): Promise<RemoteView> {
  const [baseRef, branchRef] = [base === undefined ? 'HEAD' : `refs/heads/${base}`, `refs/heads/${branch}`];
  // Asking for branches alone spares a big remote from listing its tags and pull requests.
  const scope = base === undefined ? '--symref' : '--heads';
  const outcome = await git.run(repository.topLevel, ['ls-remote', scope, '--', remote, baseRef, branchRef]);
  if (outcome.exitCode !== 0) throw unreachable(remote, describeFailure('git', outcome));

  const rows = outcome.stdout.split('\n').map((row) => row.split('\t'));
  const tipOf = (ref: string): string | undefined => rows.findLast(([, name]) => name === ref)?.[0];
  const name = base ?? /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(outcome.stdout)?.[1];
  const tip = tipOf(baseRef);
  if (name !== undefined && tip !== undefined)
    return { base: name, tip, branchTip: tipOf(branchRef) ?? null };
  const missing = base === undefined ? 'default branch' : `branch ${base}`;
  throw new Refusal(
    'no-base',
    `${remote} has no ${missing}; name the base with \`fm-base-sync run --base\``,
    'usage',
  );
}

/** Looks again, and fetches. If nothing has moved since an earlier view, that very view is returned. */
export async function refetch(pass: Pass, fetched?: RemoteView): Promise<RemoteView> {
  const view = await lookAtRemote(pass.place, pass.ledger.run);
  const isUnchanged = view.tip === fetched?.tip && view.branchTip === fetched.branchTip;
  return isUnchanged ? fetched : fetchView(pass, view);
}

/**
 * Fetches exactly the commits that were seen. The branch's remote-tracking ref stays where it is, because
 * a user's own `push --force-with-lease` takes it for what that user has seen.
 */
export async function fetchView(pass: Pass, view: RemoteView): Promise<RemoteView> {
  const { remote } = pass.ledger.run;
  const wanted = [
    `+${view.tip}:refs/remotes/${remote}/${view.base}`,
    ...(view.branchTip ? [view.branchTip] : []),
  ];
  const options = ['--quiet', '--no-tags', '--no-prune', '--no-write-fetch-head', '--no-recurse-submodules'];
  const args = ['fetch', ...options, '--no-auto-maintenance', '--', remote, ...wanted];
  const outcome = await withRepositoryLock(pass, () => tryChange(pass, args));
  if (outcome.exitCode !== 0) throw unreachable(remote, describeFailure('git', outcome));
  return view;
}

function unreachable(remote: string, failure: string): Outage {
  return new Outage('network', `could not fetch from ${remote}: ${failure}`);
}
