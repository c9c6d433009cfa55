// Git commands that write. Each has a process group of its own, so that ending us does not cut it short.
import { repositoryLock } from '../../custody/repository.ts';
import { waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import { describeFailure, type Outcome, outputOf } from '../../system/programs.ts';
import { driverEnvironment } from '../driver.ts';
import { Outage } from '../outage.ts';
import type { Pass } from '../pass.ts';

export interface ChangeOptions {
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
export async function change(pass: Pass, args: readonly string[], options?: ChangeOptions): Promise<void> {
  outputOf('git', await tryChange(pass, args, options));
}

/** Repeats a command that found one of Git's locks taken. A failure that is no outage is the caller's. */
export async function tryChange(
  pass: Pass,
  args: readonly string[],
  options?: ChangeOptions,
): Promise<Outcome> {
  for (let tries = 0; tries < LOCK_RETRIES; tries++) {
    const outcome = await changeOnce(pass, args, options);
    if (outcome !== 'lock-freed') return outcome;
  }
  throw new Outage('lock_timeout', "other Git commands keep taking the repository's locks");
}

export async function changeOnce(
  { place, ledger, settings, track }: Pass,
  args: readonly string[],
  { scratch, input }: ChangeOptions = {},
): Promise<Outcome | 'lock-freed'> {
  const outcome = await place.git.run(scratch ?? place.repository.topLevel, [...NO_HOUSEKEEPING, ...args], {
    timeoutMs: Math.max(settings.timeoutMs, 600_000),
    env: { ...driverEnvironment(ledger.run), GIT_EDITOR: 'true' },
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
