import { pushBranch } from '../branch/remote.ts';
import { formatBudget, isSpent } from '../custody/budget.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { listPaths } from '../system/git-status.ts';
import { describeFailure } from '../system/programs.ts';
import { HOOK_TIMEOUT_MS } from './commit.ts';
import { requireFixes } from './fixes.ts';
import { budgetsOf, countPublication, currentInvocation } from './invocation.ts';
import { confirmUnchanged, type Destination, readRemoteHead } from './pull-request.ts';
import type { AttemptState, SweepRecord } from './record.schema.ts';
import { NEW_INVOCATION, ROUTE, SweepRefusal } from './refusal.ts';
import { findOutsidePaths, recordBeforePush, requireClean, requireDescent } from './scope.ts';
import type { Sweep, VerbResult } from './sweep.ts';

const LAG_DELAYS_MS = [1000, 2000];

export async function publish(sweep: Sweep): Promise<VerbResult> {
  const record = recordBeforePush(sweep, 'publish');
  const { worktree, destination } = await confirmUnchanged(sweep);
  const head = await requireDescent(sweep, requireClean(worktree));
  await requireFixes(sweep, head);
  if (head === record.original.head) {
    sweep.journal.store({ phase: 'published', publicationHead: head });
    return { message: 'There is no new commit, so nothing was pushed.' };
  }
  await requirePublishable(sweep, head);
  await push(sweep, destination, head);
  await awaitPullRequest(sweep, head);
  return { message: `Pushed ${head}.` };
}

export function asPublished({ attempts }: SweepRecord, head: string): Partial<SweepRecord> {
  return {
    phase: 'published',
    publicationHead: head,
    attempts: { ...attempts, push: { state: 'applied', head } },
  };
}

async function requirePublishable(sweep: Sweep, head: string): Promise<void> {
  const record = sweep.journal.state;
  const outside = await findOutsidePaths(sweep, head);
  if (outside.length > 0) {
    const reason = `the commits change ${listPaths(outside)}, outside the plan; nothing was pushed, resume to review them`;
    throw new SweepRefusal('unowned-commits', reason, { next: ROUTE });
  }
  if (record.validation?.head !== head)
    throw new SweepRefusal('not-validated', `${head} is not validated; nothing was pushed`);
  const { publications } = budgetsOf(currentInvocation(sweep).state);
  if (!isSpent(publications)) return;
  const reason = `the publications are spent (${formatBudget(publications)}), so nothing was pushed`;
  throw new SweepRefusal('publications-spent', reason, { next: NEW_INVOCATION });
}

/** The remote ref says what came of the push, whatever Git reports. */
async function push(sweep: Sweep, destination: Destination, head: string): Promise<void> {
  const { journal, git, repository, onGroup } = sweep;
  const { attempts, original } = journal.state;
  const save = (state: AttemptState): void =>
    void journal.store({ attempts: { ...attempts, push: { state, head } } });
  const order = { remote: destination.remote, branch: destination.target.ref, head, lease: original.lease };
  const options = { timeoutMs: HOOK_TIMEOUT_MS, onGroup };
  const inDoubt = (message: string): SweepRefusal => {
    save('unknown');
    return new SweepRefusal('push-unknown', message, { next: ROUTE });
  };

  save('attempting');
  const outcome = await pushBranch((args) => git.run(repository.topLevel, args, options), order);
  const found = await readRemoteHead(sweep, destination).catch((error: unknown) => {
    throw inDoubt(`the push of ${head} may have arrived: ${messageOf(error)}`);
  });
  if (found === head) {
    countPublication(currentInvocation(sweep), head);
    return void journal.store(asPublished(journal.state, head));
  }
  const wasRejected = found === original.lease && outcome.end === 'exited' && outcome.exitCode !== 0;
  const said = describeFailure('git', outcome);
  if (!wasRejected) throw inDoubt(`after the push of ${head}, the remote is at ${found}: ${said}`);
  save('blocked');
  throw new SweepRefusal('push-failed', `nothing was pushed: ${said}`);
}

async function awaitPullRequest(sweep: Sweep, head: string): Promise<void> {
  for (let tries = 0; ; tries++) {
    try {
      return void (await confirmUnchanged(sweep));
    } catch (error) {
      if (!(error instanceof Refusal) || error.kind !== 'later') throw error;
      const delay = error.code === 'head-lags' ? LAG_DELAYS_MS[tries] : undefined;
      if (delay === undefined) throw new Refusal(error.code, `${head} is pushed; ${error.message}`, 'later');
      await sweep.clock.sleep(delay);
    }
  }
}
