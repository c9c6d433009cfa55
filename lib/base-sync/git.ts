// A pass's Git commands that write or use the network. Their failures that are outages are thrown as such.
import { DEFAULT_BRANCH, readRemoteBranches } from '../branch/remote.ts';
import type { Workplace } from '../branch/workplace.ts';
import { repositoryLock } from '../custody/repository.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { describeFailure, type Outcome, outputOf } from '../system/programs.ts';
import { Outage } from './outage.ts';
import { driverEnvironment, type Pass } from './pass.ts';
import type { Run } from './run.schema.ts';

interface GitOptions {
  /** A scratch. Without one the command runs in the real worktree, and keeps the task's custody alive. */
  readonly scratch?: string;
  readonly input?: string;
}

const LOCK_WAIT_MS = 30_000;
const LOCK_RETRIES = 5;
const NO_SPACE = /No space left on device|Disk quota exceeded|Out of diskspace/i;
const LOCK_TAKEN = /Unable to create '(.+\.lock)': File exists/i;
// Git's housekeeping would go on in the background, holding locks, after the command has ended.
const NO_HOUSEKEEPING = ['-c', 'gc.auto=0', '-c', 'maintenance.auto=false'];

/** For a command that has to succeed. */
export async function runGit(pass: Pass, args: readonly string[], options?: GitOptions): Promise<void> {
  outputOf('git', await tryGit(pass, args, options));
}

/** Repeats a command that found one of Git's locks taken. A failure that is no outage is the caller's. */
export async function tryGit(pass: Pass, args: readonly string[], options?: GitOptions): Promise<Outcome> {
  for (let tries = 0; tries < LOCK_RETRIES; tries++) {
    const outcome = await tryGitOnce(pass, args, options);
    if (outcome !== 'lock-freed') return outcome;
  }
  throw new Outage('lock_timeout', "other Git commands keep taking the repository's locks");
}

/** It has a process group of its own, so that ending us does not cut it short. */
export async function tryGitOnce(
  { place, journal, settings, track }: Pass,
  args: readonly string[],
  { scratch, input }: GitOptions = {},
): Promise<Outcome | 'lock-freed'> {
  const outcome = await place.git.run(scratch ?? place.repository.topLevel, [...NO_HOUSEKEEPING, ...args], {
    timeoutMs: Math.max(settings.timeoutMs, 600_000),
    env: { ...driverEnvironment(journal.run), GIT_EDITOR: 'true' },
    input,
    onGroup: scratch === undefined ? track : () => {},
  });
  if (outcome.exitCode === 0) return outcome;
  if (NO_SPACE.test(outcome.stderr)) throw new Outage('no_space', describeFailure('git', outcome));
  if (outcome.end === 'signalled') throw new Outage('unrecorded', describeFailure('git', outcome));
  const lock = LOCK_TAKEN.exec(outcome.stderr)?.[1];
  if (lock === undefined) return outcome;
  if (await waitFor(place.clock, LOCK_WAIT_MS, () => place.disk.stat(lock) === undefined))
    return 'lock-freed';
  throw new Outage('lock_timeout', `${lock} stayed for 30 s; remove it if no Git command is running`);
}

/** Around fetches, ref updates, and adding or removing a scratch. */
export async function withRepositoryLock<T>({ place }: Pass, work: () => Promise<T>): Promise<T> {
  try {
    return await place.locks.with(repositoryLock(place.disk, place.repository), work);
  } catch (error) {
    const isBusy = error instanceof Refusal && error.code === 'lock-busy';
    throw isBusy ? new Outage('lock_timeout', error.message) : error;
  }
}

/** The remote at one moment. */
export interface RemoteView {
  readonly base: string;
  readonly tip: string;
  /** Where the remote has our branch, if it has it. */
  readonly branchTip: string | null;
}

type RemoteTarget = Pick<Run, 'remote' | 'branch'> & { readonly base: string | undefined };

/** One round trip that changes nothing. Without a base, it finds the remote's default branch. */
export async function lookAtRemote(place: Workplace, target: RemoteTarget): Promise<RemoteView> {
  const { remote, branch, base } = target;
  const answer = await readRemoteBranches(place, remote, [base ?? DEFAULT_BRANCH, branch]);
  if ('failure' in answer) throw unreachable(remote, answer.failure);
  const [theirs, ours] = answer.branches;
  if (theirs) return { base: theirs.name, tip: theirs.tip, branchTip: ours?.tip ?? null };
  const missing = base === undefined ? 'default branch' : `branch ${base}`;
  const message = `${remote} has no ${missing}; name the base with \`fm-base-sync run --base\``;
  throw new Refusal('no-base', message);
}

/** Looks again, and fetches. If nothing has moved since an earlier view, that very view is returned. */
export async function refetch(pass: Pass, fetched?: RemoteView): Promise<RemoteView> {
  const view = await lookAtRemote(pass.place, pass.journal.run);
  const isUnchanged = view.tip === fetched?.tip && view.branchTip === fetched.branchTip;
  return isUnchanged ? fetched : fetchView(pass, view);
}

/**
 * Fetches exactly the commits that were seen. The branch's remote-tracking ref stays where it is, because
 * a user's own `push --force-with-lease` takes it for what that user has seen.
 */
export async function fetchView(pass: Pass, view: RemoteView): Promise<RemoteView> {
  const { remote } = pass.journal.run;
  const wanted = [`+${view.tip}:refs/remotes/${remote}/${view.base}`, view.branchTip ?? []].flat();
  const options = ['--quiet', '--no-tags', '--no-prune', '--no-write-fetch-head', '--no-recurse-submodules'];
  const args = ['fetch', ...options, '--no-auto-maintenance', '--', remote, ...wanted];
  const outcome = await withRepositoryLock(pass, () => tryGit(pass, args));
  if (outcome.exitCode !== 0) throw unreachable(remote, describeFailure('git', outcome));
  return view;
}

function unreachable(remote: string, failure: string): Outage {
  return new Outage('network', `could not fetch from ${remote}: ${failure}`);
}
