import type { Refusal } from '../system/errors.ts';
import { askGit } from '../system/git.ts';
import { gitLockFiles } from '../system/git-status.ts';
import { describeFailure } from '../system/programs.ts';
import { confirmUnchanged } from './pull-request.ts';
import type { CommitAttempt, SweepRecord } from './record.schema.ts';
import { hasOpenCommit } from './record.ts';
import { ROUTE, SweepRefusal } from './refusal.ts';
import { recordBeforePush, requireDescent, requireOwnedEdits } from './scope.ts';
import { cannotGoOn, type Sweep, type VerbResult } from './sweep.ts';

/** For Git commands that run the user's hooks. */
export const HOOK_TIMEOUT_MS = 30 * 60_000;

/** Saves the parent and the tree first: by those, a commit whose result was lost is known again. */
export async function commit(sweep: Sweep, message: string): Promise<VerbResult> {
  const { journal, git, repository, onGroup } = sweep;
  const record = recordBeforePush(sweep, 'commit');
  const intent = await stage(sweep);
  const save = (attempt: CommitAttempt): void =>
    void journal.store({ validation: null, attempts: { ...record.attempts, commit: attempt } });

  save(intent);
  const options = { input: message, timeoutMs: HOOK_TIMEOUT_MS, onGroup };
  const outcome = await git.run(repository.topLevel, ['commit', '--quiet', '--file=-'], options);
  const head = await askGit(sweep, ['rev-parse', 'HEAD']);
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

export async function settleCommit(sweep: Sweep, head: string | null): Promise<SweepRecord> {
  const record = sweep.journal.state;
  const { attempts } = record;
  if (attempts.commit === null || !hasOpenCommit(record)) return record;
  if (head === attempts.commit.beforeHead) return { ...record, attempts: { ...attempts, commit: null } };
  if (head === null || !(await isIntended(sweep, attempts.commit, head)))
    throw unexpectedCommit(sweep, attempts.commit, head);
  return { ...record, attempts: { ...attempts, commit: { ...attempts.commit, state: 'applied', head } } };
}

async function stage(sweep: Sweep): Promise<CommitAttempt> {
  const { repository, journal } = sweep;
  const { worktree } = await confirmUnchanged(sweep);
  requireOwnedEdits(journal.state, worktree);
  const beforeHead = await requireDescent(sweep, worktree.head);
  const [lock] = gitLockFiles(sweep.disk, repository, worktree.branch);
  if (lock !== undefined) {
    const message = `${lock} exists: try again, or remove it if the Git that made it was killed`;
    throw new SweepRefusal('git-locked', message);
  }
  const input = worktree.changes.flatMap(({ path, kind }) => (kind === 'staged' ? [] : `${path}\0`)).join('');
  // Exact names, with no pattern matching; a file that became a directory, or the reverse, is replaced.
  const update = ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'];
  if (input !== '') await askGit(sweep, update, { input });
  const tree = await askGit(sweep, ['write-tree']);
  if (tree === (await askGit(sweep, ['rev-parse', `${beforeHead}^{tree}`]))) {
    const message = 'no owned path has changed; if none needs to, go on without a commit to publish';
    throw new SweepRefusal('nothing-to-commit', message);
  }
  return { state: 'attempting', beforeHead, tree, head: null };
}

async function isIntended(sweep: Sweep, { tree, beforeHead }: CommitAttempt, head: string): Promise<boolean> {
  const described = await askGit(sweep, ['rev-list', '-1', '--format=%T %P', head, '--']);
  return described.split('\n')[1] === `${tree} ${beforeHead}`;
}

function unexpectedCommit(sweep: Sweep, { tree, beforeHead }: CommitAttempt, head: string | null): Refusal {
  const found = `HEAD is ${head}, which is not the one commit of the tree ${tree} that was to follow ${beforeHead}`;
  const advice = `a hook may have changed it, so inspect it with git diff ${tree} HEAD`;
  return cannotGoOn(sweep, 'commit-differs', `${found}: ${advice}`);
}
