// A checkout's merge polls. Its PR library authenticates them, retires them and remembers review notices.

import { basename } from 'node:path';
import type { Outcome } from '../../system/programs.ts';
import type { Context } from '../../task/home.ts';
import type { CheckResult } from '../../watch/checks.ts';
import { runScript } from '../../watch/checks.ts';
import type { Fleet } from '../../watch/fleet.ts';
import { marker } from '../../watch/marker.ts';
import { logTriage } from '../../watch/trouble.ts';
import type { Finding, Watch } from '../../watch/watch.ts';
import { checkFinding } from '../../watch/watch.ts';
import { callLibrary, isFork, siblingPath } from '../scripts.ts';

interface PrPoll {
  readonly id: string;
  readonly url: string;
  /** The checkout's own poller and its arguments. The file in state/ is never run. */
  readonly command: readonly string[];
  /** The library's variables as it authenticated the poll. Retirement goes ahead only if they still hold. */
  readonly snapshot: Readonly<Record<string, string>>;
}

const TIMEOUT_MS = 60_000;
const PUBLICATION_MS = 30_000;
const POLLER = 'fm-pr-poll.sh';
const PREFIX = 'FM_PR_POLL_SNAPSHOT_';

const CAPTURE = `fm_pr_poll_snapshot_capture "$1" "$2" "$3" >/dev/null || exit
for name in "\${!${PREFIX}@}"; do printf '%s=%s\\0' "$name" "\${!name}"; done`;

// The poll's files are sound, and only the task record has yet to name it.
const IS_SOUND = 'fm_pr_poll_artifacts_valid "$1" "$2" "$3" defer-metadata';
// Finishes those that were cut short, and prints the paths of the receipts that it refused.
const FINISH_RETIREMENTS = `fm_pr_poll_retirement_recover_all "$1" "$3" >/dev/null || printf %s "$FM_PR_POLL_RETIREMENT_REJECTED"`;
const RETIRE = `for pair in "\${@:4}"; do printf -v "\${pair%%=*}" %s "\${pair#*=}"; done
fm_pr_poll_retirement_publish "$1" "$2" "$3" merged && fm_pr_poll_retirement_recover_one "$1" "$2" "$3"`;

/** Undefined unless the task's check is a merge poll, or is about to be one. */
export async function runMergePoll(watch: Watch, name: string): Promise<CheckResult | undefined> {
  const id = basename(name, '.check.sh');
  if (!marker(watch, `${id}.pr-poll-registration`).exists()) return undefined;
  const poll = await authenticatePoll(watch, id);
  if (poll) return (await judgePoll(watch, poll, marker(watch, name).path)) ?? 'quiet';
  const isPublishing = marker(watch, `.${id}.pr-publication.lock`).age() < PUBLICATION_MS;
  return isPublishing && (await callPrLibrary(watch, IS_SOUND, id)).exitCode === 0 ? 'quiet' : undefined;
}

/** A wake, and for a merged pull request the end of the poll. The fork's libraries remember what was reported. */
async function judgePoll(watch: Watch, poll: PrPoll, path: string): Promise<Finding | undefined> {
  const { id, url } = poll;
  const result = await runScript(watch, poll.command);
  const finding = (commit?: () => unknown): Finding => checkFinding(path, `${path}: ${result}`, commit);
  if (result === '') return undefined;
  if (result === 'merged') {
    if (!isFork(watch)) return finding(() => retire(watch, poll));
    const outcome = await reportMerge(watch, poll);
    await retire(watch, poll);
    return outcome === 'new' ? { ...finding(), wakes: [] } : undefined;
  }
  if (!isFork(watch) || !result.startsWith('review ')) return finding();
  if (result === `review ${url} clear`) await reviewNotice(watch, 'notified_remove', id, result);
  else if (!(await reviewNotice(watch, 'notified', id, result)))
    return finding(() => reviewNotice(watch, 'mark', id, result));
  return undefined;
}

/** At a watcher's start, before any check runs. */
export async function* observeRetirements(watch: Watch, { names }: Fleet): AsyncGenerator<Finding> {
  if (!names.some((name) => name.endsWith('.pr-poll-retirement'))) return;
  const rejected = (await callPrLibrary(watch, FINISH_RETIREMENTS, '')).stdout.trim();
  if (rejected)
    yield checkFinding(
      'pr-poll-retirement',
      `rejected unauthenticated PR poll retirement receipts: ${rejected}`,
    );
}

async function retire(watch: Watch, { id, snapshot }: PrPoll): Promise<void> {
  const pairs = Object.entries(snapshot).map(([name, value]) => `${name}=${value}`);
  if ((await callPrLibrary(watch, RETIRE, id, ...pairs)).exitCode !== 0)
    logTriage(watch, `merged PR poll retirement deferred for ${id}`);
}

/** Undefined unless the task's check is a merge poll that the checkout itself registered. */
async function authenticatePoll(context: Context, id: string): Promise<PrPoll | undefined> {
  const { exitCode, stdout } = await callPrLibrary(context, CAPTURE, id);
  if (exitCode !== 0) return undefined;
  const pairs = [...stdout.matchAll(/(\w+)=([^\0]*)\0/g)].map(([, name = '', value = '']) => [name, value]);
  const snapshot: Record<string, string> = Object.fromEntries(pairs);
  const identity = ['PROVIDER', 'URL', 'HOST', 'PATH', 'NUMBER'].map((name) => snapshot[PREFIX + name] ?? '');
  const command = [siblingPath(context, POLLER) ?? '', '--validated', ...identity];
  return { id, url: identity[1] ?? '', command, snapshot };
}

/** Whether this review result was already reported, or records that it was, or forgets it. */
async function reviewNotice(
  context: Context,
  action: 'notified' | 'mark' | 'notified_remove',
  id: string,
  result: string,
): Promise<boolean> {
  return (
    (await callPrLibrary(context, `fm_pr_poll_review_${action} "$1" "$2" "$4"`, id, result)).exitCode === 0
  );
}

/** Has dnth's library queue its own row for a merge. It throws if that could not be done. */
async function reportMerge(context: Context, { id, url }: PrPoll): Promise<'new' | 'known'> {
  const { exitCode, stdout } = await callLibrary(context, {
    libraries: ['fm-wake-lib.sh', 'fm-pr-lib.sh', 'fm-merge-outcome-lib.sh'],
    script: 'fm_merge_outcome_report "$@" poll >/dev/null && printf %s "$FM_MERGE_OUTCOME_ALREADY_RECORDED"',
    args: [context.home.directory, context.home.state, id, url],
    timeoutMs: TIMEOUT_MS,
  });
  if (exitCode !== 0)
    throw new Error(`${url} is merged, but that could not be recorded; its poll stays armed`);
  return stdout === 'true' ? 'known' : 'new';
}

function callPrLibrary(context: Context, script: string, id: string, ...more: string[]): Promise<Outcome> {
  const args = [context.home.state, id, siblingPath(context, POLLER) ?? '', ...more];
  return callLibrary(context, { libraries: ['fm-pr-lib.sh'], script, args, timeoutMs: TIMEOUT_MS });
}
