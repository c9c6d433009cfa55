// Where a branch is pushed, read from Git's settings.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import type { GitConfig } from '../system/git.ts';
import { resolveRemoteUrl } from '../system/github-pulls.ts';
import { describeFailure } from '../system/programs.ts';
import { withoutLogin } from '../system/text.ts';
import type { Authority } from './record.schema.ts';

export interface Destination {
  readonly target: Omit<Authority['target'], 'remoteOid'>;
  /** What to give `git push`. */
  readonly remote: string;
  /** What to give `git ls-remote` to reach the repository that a push would reach. */
  readonly source: string;
}

/** The remote and ref that a bare `git push` would choose. The URL is as configured, before `insteadOf`. */
export async function findDestination(
  place: Workplace,
  config: GitConfig,
  branch: string | null,
): Promise<Destination> {
  if (branch === null) throw noDestination("HEAD is detached; check out the pull request's branch");
  const setting = (key: string): string | undefined => config.get(key)?.at(-1);
  const upstream = setting(`branch.${branch}.remote`);
  const remote =
    setting(`branch.${branch}.pushremote`) ?? setting('remote.pushdefault') ?? upstream ?? 'origin';
  const followsUpstream = remote === upstream && /^(upstream|tracking)$/.test(setting('push.default') ?? '');
  const ref = (followsUpstream && setting(`branch.${branch}.merge`)?.replace(/^refs\/heads\//, '')) || branch;

  const pushUrls = config.get(`remote.${remote}.pushurl`);
  // A branch can name a URL in place of a remote, as `gh pr checkout` does for a fork.
  const [url = remote, another] = pushUrls ?? config.get(`remote.${remote}.url`) ?? [];
  if (another !== undefined) throw noDestination(`the remote ${remote} pushes to more than one URL`);
  const fetchSource = withoutLogin(url);
  const hosted = await resolveRemoteUrl(place, url);
  if (hosted === undefined)
    throw noDestination(`${branch} is pushed to ${fetchSource}, which is not on GitHub`);
  return {
    target: { branch, remote: withoutLogin(remote), ref, ...hosted, fetchSource },
    source: pushUrls ? url : remote,
    remote,
  };
}

/** Null if the remote has no such branch. */
export async function readRemoteHead(
  { git, repository }: Workplace,
  { source, target }: Destination,
): Promise<string | null> {
  const ref = `refs/heads/${target.ref}`;
  const outcome = await git.run(repository.topLevel, ['ls-remote', '--heads', '--', source, ref]);
  if (outcome.exitCode !== 0) {
    const reason = describeFailure('git', outcome);
    throw new Refusal('remote-unreadable', `cannot read ${target.remote}, try again: ${reason}`, 'later');
  }
  const lines = outcome.stdout.split('\n').map((line) => line.split('\t'));
  return lines.find(([, name]) => name === ref)?.[0] ?? null;
}

function noDestination(reason: string): Refusal {
  return new Refusal('no-destination', reason);
}
