// Every few minutes, runs what each state/<id>.check.sh stands for. That file itself is never run.
import { authenticatePoll, isPollBeingPublished } from '../../firstmate/pr-polls.ts';
import { findRelayPoller, isRelayShim } from '../../firstmate/relays.ts';
import { messageOf } from '../../system/errors.ts';
import { markBridgeRung } from '../backstops/bridge.ts';
import type { Fleet } from '../fleet.ts';
import { marker } from '../marker.ts';
import { beacon } from '../singleton.ts';
import { checkFinding, type Finding, type Watch } from '../watch.ts';
import { runCheck, runCustomCheck } from './custom.ts';
import { runPrPoll } from './pr-poll.ts';

type Result = Finding | 'quiet' | 'rejected';

const SUFFIX = '.check.sh';
const PUBLICATION_MS = 30_000;

export async function* observeChecks(
  watch: Watch,
  { names }: Fleet,
  closing?: AbortSignal,
): AsyncGenerator<Finding> {
  const last = marker(watch, '.last-check');
  if (last.age() < watch.settings.checkInterval) return;
  const cursor = marker(watch, '.last-check-woke');
  const checks = names.filter((name) => name.endsWith(SUFFIX) && !name.startsWith('.'));
  const rejected: string[] = [];
  for (const name of startingAfter(checks, cursor.text())) {
    if (closing?.aborted) return;
    beacon(watch).touch();
    const result = await visit(watch, name).catch((error) => failure(marker(watch, name).path, error));
    if (result === 'rejected') rejected.push(marker(watch, name).path);
    if (typeof result === 'string') continue;
    last.touch();
    cursor.write(name);
    yield result;
  }
  last.touch();
  if (rejected.length > 0)
    yield checkFinding(
      'unauthenticated-state-checks',
      `rejected unauthenticated state checks: ${rejected.sort().join(' ')}`,
    );
}

/** A sweep ends at its first wake, so a check that always prints would starve the later ones if it came first. */
function startingAfter(names: readonly string[], woke: string): string[] {
  return [...names.filter((name) => name > woke), ...names.filter((name) => name <= woke)];
}

function failure(path: string, error: unknown): Finding {
  return checkFinding(path, `${path}: the check could not be completed: ${messageOf(error)}`);
}

async function visit(watch: Watch, name: string): Promise<Result> {
  const { path } = marker(watch, name);
  const id = name.slice(0, -SUFFIX.length);
  if (!marker(watch, name).exists()) return 'quiet';
  if (isRelayShim(watch, name)) return visitRelay(watch, name);
  if (marker(watch, `${id}.pr-poll-registration`).exists()) {
    const poll = await authenticatePoll(watch, id);
    if (poll) return (await runPrPoll(watch, poll, path)) ?? 'quiet';
    const isPublishing = marker(watch, `.${id}.pr-publication.lock`).age() < PUBLICATION_MS;
    if (isPublishing && (await isPollBeingPublished(watch, id))) return 'quiet';
  }
  const output = await runCustomCheck(watch, id);
  if (output === undefined) return 'rejected';
  return output === '' ? 'quiet' : checkFinding(path, `${path}: ${output}`);
}

async function visitRelay(watch: Watch, name: string): Promise<Result> {
  const { path } = marker(watch, name);
  const poller = await findRelayPoller(watch, name);
  if (poller === undefined) return 'rejected';
  const output = await runCheck(watch, [poller.path]);
  if (output === '') return 'quiet';
  const finding = checkFinding(path, `${path}: ${output}`);
  return poller.queuesOwnRows ? { ...finding, wakes: [], commit: () => markBridgeRung(watch) } : finding;
}
