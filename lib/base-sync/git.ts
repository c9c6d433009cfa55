// A pass's Git commands that write or use the network. Their failures that are outages are thrown as such.
import { DEFAULT_BRANCH, type RemoteBranch, readRemoteBranches } from '../branch/remote.ts';
import { repositoryLock } from '../custody/repository.ts';
import { waitFor } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { describeFailure, type Outcome, outputOf } from '../system/programs.ts';
import { withoutLogin } from '../system/text.ts';
import { Outage } from './outage.ts';
import { type Access, driverEnvironment, type Pass } from './pass.ts';
import type { Run } from './run.schema.ts';
import { destinationOf } from './settings.ts';
import { noteRemoteBranch, type RemoteView } from './state/run.ts';

interface GitOptions {
  /** A scratch. Without one the command runs in the real worktree, and keeps the task's custody alive. */
  readonly scratch?: string;
  /** For a rebase, its list of steps. */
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
    env: { ...driverEnvironment(journal.run), GIT_EDITOR: 'true', GIT_SEQUENCE_EDITOR: 'cat >' },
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

/** One round trip to each remote, which changes nothing. Without a base, it finds the default branch. */
export async function lookAtRemote(
  { place, settings }: Access,
  target: Pick<Run, 'remote' | 'branch'> & { readonly base: string | undefined },
): Promise<RemoteView> {
  const { remote, base = DEFAULT_BRANCH } = target;
  const to = destinationOf(settings, target);
  const read = async (
    source: string,
    ...names: (string | typeof DEFAULT_BRANCH)[]
  ): Promise<(RemoteBranch | undefined)[]> => {
    const answer = await readRemoteBranches(place, source, names);
    if ('failure' in answer) throw unreachable(source, answer.failure);
    return answer.branches;
  };
  const reads =
    to.source === remote ? [read(remote, base, to.branch)] : [read(remote, base), read(to.source, to.branch)];
  const [theirs, ours] = (await Promise.all(reads)).flat();
  if (theirs) return { base: theirs.name, tip: theirs.tip, branchTip: ours?.tip ?? null };
  const missing = base === DEFAULT_BRANCH ? 'default branch' : `branch ${base}`;
  const message = `${remote} has no ${missing}; name the base with \`fm-base-sync run --base\``;
  throw new Refusal('no-base', message);
}

/** Looks again, and fetches. If nothing has moved since an earlier view, that very view is returned. */
export async function refetch(pass: Pass, fetched?: RemoteView): Promise<RemoteView> {
  const view = await lookAtRemote(pass, pass.journal.run);
  const isUnchanged = view.tip === fetched?.tip && view.branchTip === fetched.branchTip;
  return isUnchanged ? fetched : fetchView(pass, view);
}

/**
 * Fetches exactly the commits that were seen. The branch's remote-tracking ref stays where it is, because
 * a user's own `push --force-with-lease` takes it for what that user has seen.
 */
export async function fetchView(pass: Pass, view: RemoteView): Promise<RemoteView> {
  const { run } = pass.journal;
  const to = destinationOf(pass.settings, run);
  const wanted = new Map([[run.remote, [`+${view.tip}:refs/remotes/${run.remote}/${view.base}`]]]);
  if (view.branchTip) wanted.set(to.source, [...(wanted.get(to.source) ?? []), view.branchTip]);
  for (const [source, commits] of wanted) await fetchCommits(pass, source, commits);
  pass.journal.save((next) => noteRemoteBranch(next, to.name, view.branchTip));
  return view;
}

async function fetchCommits(pass: Pass, source: string, wanted: readonly string[]): Promise<void> {
  const options = ['--quiet', '--no-tags', '--no-prune', '--no-write-fetch-head', '--no-recurse-submodules'];
  // The base's reflog is how a later pass knows what somebody has removed from it.
  const fetch = ['-c', 'core.logAllRefUpdates=true', 'fetch', ...options, '--no-auto-maintenance'];
  const outcome = await withRepositoryLock(pass, () => tryGit(pass, [...fetch, '--', source, ...wanted]));
  if (outcome.exitCode !== 0) throw unreachable(source, describeFailure('git', outcome));
}

function unreachable(source: string, failure: string): Outage {
  return new Outage('network', withoutLogin(`could not fetch from ${source}: ${failure}`));
}
