import type { Refusal } from '../system/errors.ts';
import { gitLockFiles } from '../system/git-status.ts';
import { describeFailure } from '../system/programs.ts';
import { confirmUnchanged } from './pull-request.ts';
import type { CommitAttempt, SweepRecord } from './record.schema.ts';
import { hasOpenCommit } from './record.ts';
import { ROUTE, SweepRefusal } from './refusal.ts';
import { requireDescent, requireNoPendingScope, requireOwnedEdits } from './scope.ts';
import { cannotGoOn, requirePhase, type Sweep, type SweepPlace, type VerbResult } from './sweep.ts';

/** For Git commands that run the user's hooks. */
export const HOOK_TIMEOUT_MS = 30 * 60_000;

/** Saves the parent and the tree first: by those, a commit whose result was lost is known again. */
export async function commit(sweep: Sweep, message: string): Promise<VerbResult> {
  const { journal, git, repository, onGroup } = sweep;
  const record = journal.state;
  requirePhase(record, 'commit', 'recorded');
  requireNoPendingScope(record);
  const intent = await stage(sweep);
  const save = (attempt: CommitAttempt): void =>
    void journal.store({ validation: null, attempts: { ...record.attempts, commit: attempt } });

  save(intent);
  const options = { input: message, timeoutMs: HOOK_TIMEOUT_MS, onGroup };
  const outcome = await git.run(repository.topLevel, ['commit', '--quiet', '--file=-'], options);
  const head = await git.output(repository.topLevel, ['rev-parse', 'HEAD']);
  if (head === intent.beforeHead) {
    save({ ...intent, state: outcome.end === 'exited' ? 'blocked' : 'unknown' });
    const reason = `no commit was made, and the changes are staged: ${describeFailure('git', outcome)}`;
    throw new SweepRefusal('commit-failed', reason, { next: ROUTE, output: outcome.stdout + outcome.stderr });
  }
  if (!(await isIntended(sweep, intent, head))) {
    save({ ...intent, state: 'unknown' });
    throw unexpectedCommit(sweep, intent, head);
  }
  save({ ...intent, state: 'applied', head });
  return { message: `Committed ${head}.` };
}

export async function settleCommit(
  place: SweepPlace,
  record: SweepRecord,
  head: string | null,
): Promise<SweepRecord> {
  const { attempts } = record;
  if (attempts.commit === null || !hasOpenCommit(record)) return record;
  if (head === attempts.commit.beforeHead) return { ...record, attempts: { ...attempts, commit: null } };
  if (head === null || !(await isIntended(place, attempts.commit, head)))
    throw unexpectedCommit(place, attempts.commit, head);
  return { ...record, attempts: { ...attempts, commit: { ...attempts.commit, state: 'applied', head } } };
}

async function stage(sweep: Sweep): Promise<CommitAttempt> {
  const { git, repository, journal } = sweep;
  const { worktree } = await confirmUnchanged(sweep);
  requireOwnedEdits(journal.state, worktree);
  const beforeHead = await requireDescent(sweep, journal.state, worktree.head);
  const [lock] = gitLockFiles(sweep.disk, repository, worktree.branch);
  if (lock !== undefined)
    throw new SweepRefusal(
      'git-locked',
      `${lock} exists: try again, or remove it if the Git that made it was killed`,
      { kind: 'later' },
    );
  const input = worktree.changes.flatMap(({ path, kind }) => (kind === 'staged' ? [] : `${path}\0`)).join('');
  // Exact names, with no pattern matching; a file that became a directory, or the reverse, is replaced.
  const update = ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'];
  if (input !== '') await git.output(repository.topLevel, update, { input });
  const tree = await git.output(repository.topLevel, ['write-tree']);
  if (tree === (await git.output(repository.topLevel, ['rev-parse', `${beforeHead}^{tree}`])))
    throw new SweepRefusal(
      'nothing-to-commit',
      'no owned path has changed; if none needs to, go on without a commit to publish',
    );
  return { state: 'attempting', beforeHead, tree, head: null };
}

async function isIntended(
  { git, repository }: SweepPlace,
  { tree, beforeHead }: CommitAttempt,
  head: string,
): Promise<boolean> {
  const described = await git.output(repository.topLevel, ['rev-list', '-1', '--format=%T %P', head, '--']);
  return described.split('\n')[1] === `${tree} ${beforeHead}`;
}

function unexpectedCommit(
  place: SweepPlace,
  { tree, beforeHead }: CommitAttempt,
  head: string | null,
): Refusal {
  const found = `HEAD is ${head}, which is not the one commit of the tree ${tree} that was to follow ${beforeHead}`;
  return cannotGoOn(
    place,
    'commit-differs',
    `${found}: a hook may have changed it, so inspect it with git diff ${tree} HEAD`,
  );
}
