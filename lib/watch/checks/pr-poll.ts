// What a merge poll's answer leads to: a wake, and for a merged pull request the end of the poll.
import {
  finishRetirements,
  type PrPoll,
  reportMerge,
  retirePoll,
  reviewNotice,
} from '../../firstmate/pr-polls.ts';
import type { Fleet } from '../fleet.ts';
import { logTriage } from '../logs.ts';
import { checkFinding, type Finding, type Watch } from '../watch.ts';
import { runCheck } from './custom.ts';

export async function runPrPoll(watch: Watch, poll: PrPoll, path: string): Promise<Finding | undefined> {
  const { id, url } = poll;
  const result = await runCheck(watch, poll.command);
  const finding = (commit?: () => unknown): Finding => checkFinding(path, `${path}: ${result}`, commit);
  if (result === '') return undefined;
  if (result === 'merged') {
    if (!watch.lineage.recordsPrOutcomes) return finding(() => retire(watch, poll));
    const outcome = await reportMerge(watch, poll);
    await retire(watch, poll);
    return outcome === 'new' ? { ...finding(), wakes: [] } : undefined;
  }
  if (!watch.lineage.recordsPrOutcomes || !result.startsWith('review ')) return finding();
  if (result === `review ${url} clear`) await reviewNotice(watch, 'notified_remove', id, result);
  else if (!(await reviewNotice(watch, 'notified', id, result)))
    return finding(() => reviewNotice(watch, 'mark', id, result));
  return undefined;
}

/** At a watcher's start, before any check runs. */
export async function* observeRetirements(watch: Watch, { names }: Fleet): AsyncGenerator<Finding> {
  const rejected =
    names.some((name) => name.endsWith('.pr-poll-retirement')) && (await finishRetirements(watch));
  if (rejected)
    yield checkFinding(
      'pr-poll-retirement',
      `rejected unauthenticated PR poll retirement receipts: ${rejected}`,
    );
}

async function retire(watch: Watch, poll: PrPoll): Promise<void> {
  if (!(await retirePoll(watch, poll))) logTriage(watch, `merged PR poll retirement deferred for ${poll.id}`);
}
