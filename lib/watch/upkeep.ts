// What a FirstMate checkout expects of its watcher besides watching workers, in the order that it runs.
import {
  reconcileProcessEvents,
  scanInactiveOutcomes,
  tickIdleSleep,
  tickPendingReplies,
} from '../firstmate/upkeep.ts';
import { archiveLeftovers } from '../lifecycle/spawn/leftovers.ts';
import { metaValue } from '../task/meta.ts';
import { observeBridgeOverdue } from './backstops/bridge.ts';
import { observeOpenDecisions } from './backstops/decisions.ts';
import { observeMateQueues } from './backstops/mate-queues.ts';
import { observeUnguardedPrs } from './backstops/pr-guard.ts';
import { alarmIfUndelivered } from './backstops/undelivered.ts';
import type { Fleet } from './fleet.ts';
import { observeEchoBatch } from './signals/echo-batch.ts';
import { guarded } from './trouble.ts';
import type { Finding, Findings, Watch } from './watch.ts';

interface Chore {
  readonly subject: string;
  /** Runs in every checkout unless this is given. */
  readonly needs?: 'batchesEchoes' | 'hasBackstops' | 'watchesSecondmates';
  observe(watch: Watch, fleet: Fleet): Findings;
}

const CHORES: readonly Chore[] = [
  { subject: 'the echo batch', needs: 'batchesEchoes', observe: observeEchoBatch },
  { subject: 'pending replies', observe: silently(tickPendingReplies) },
  { subject: 'open decisions', needs: 'hasBackstops', observe: observeOpenDecisions },
  { subject: 'the wake queues of secondmates', needs: 'watchesSecondmates', observe: observeMateQueues },
  { subject: 'undelivered wakes', needs: 'hasBackstops', observe: silently(alarmIfUndelivered) },
  { subject: 'unguarded pull requests', needs: 'hasBackstops', observe: observeUnguardedPrs },
  { subject: 'the bridge', needs: 'hasBackstops', observe: observeBridgeOverdue },
  {
    subject: 'process events',
    observe: silently((watch, fleet) => reconcileProcessEvents(watch, hasRemotes(fleet))),
  },
  { subject: 'ended tasks', observe: silently((watch, { names }) => archiveLeftovers(watch, names)) },
  { subject: 'idle sleep', observe: observeIdleSleep },
];

export async function* observeCheckout(watch: Watch, fleet: Fleet): AsyncGenerator<Finding> {
  if (watch.home.checkout === undefined) return;
  for (const { subject, needs, observe } of CHORES)
    if (needs === undefined || watch.lineage[needs])
      yield* guarded(watch, subject, () => observe(watch, fleet));
}

export async function* observeInactiveOutcomes(watch: Watch): AsyncGenerator<Finding> {
  if (await scanInactiveOutcomes(watch)) yield { reason: 'check: inactive-outcome', wakes: [] };
}

async function* observeIdleSleep(watch: Watch): AsyncGenerator<Finding> {
  const reason = await tickIdleSleep(watch);
  if (reason) yield { reason, wakes: [] };
}

function silently(work: (watch: Watch, fleet: Fleet) => Promise<void>): Chore['observe'] {
  return async function* (watch, fleet) {
    await work(watch, fleet);
    yield* [];
  };
}

function hasRemotes({ tasks }: Fleet): boolean {
  return [...tasks.values()].some(({ meta }) => metaValue(meta, 'remote_host') !== '');
}
