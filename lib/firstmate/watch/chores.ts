// What a checkout expects of its watcher besides watching workers. Each chore costs a bash, so it runs only when
// it has work.

import { join } from 'node:path';
import { archiveLeftovers } from '../../lifecycle/spawn/leftovers.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { taskPath } from '../../task/paths.ts';
import { durationSetting } from '../../task/settings.ts';
import { listTaskIds } from '../../task/task.ts';
import { kindOfLine } from '../../watch/deliver.ts';
import type { Observer } from '../../watch/duties.ts';
import type { Fleet } from '../../watch/fleet.ts';
import { guarded } from '../../watch/trouble.ts';
import type { Finding, Findings, Watch } from '../../watch/watch.ts';
import { callLibrary, isFork, isSwitchedOn, requireFinished, runSibling, siblingPath } from '../scripts.ts';
import { alarmIfUndelivered, observeUnguardedPrs } from './fork/backstops.ts';
import { observeOpenDecisions } from './fork/decisions.ts';
import { observeEchoBatch } from './fork/echoes.ts';
import { observeRetirements } from './merge-polls.ts';
import { observeBridgeOverdue } from './relays.ts';
import { observeMateQueues } from './secondmates.ts';

interface Chore {
  readonly subject: string;
  readonly onlyInFork?: true;
  run(watch: Watch, fleet: Fleet): Findings | Promise<void>;
}

const CHORES: readonly Chore[] = [
  { subject: 'the echo batch', onlyInFork: true, run: observeEchoBatch },
  { subject: 'pending replies', run: tickPendingReplies },
  { subject: 'open decisions', onlyInFork: true, run: observeOpenDecisions },
  { subject: 'the wake queues of secondmates', onlyInFork: true, run: observeMateQueues },
  { subject: 'undelivered wakes', onlyInFork: true, run: alarmIfUndelivered },
  { subject: 'unguarded pull requests', onlyInFork: true, run: observeUnguardedPrs },
  { subject: 'the bridge', onlyInFork: true, run: observeBridgeOverdue },
  { subject: 'process events', run: reconcileProcessEvents },
  { subject: 'ended tasks', run: (watch, { names }) => archiveLeftovers(watch, names) },
  { subject: 'idle sleep', run: observeIdleSleep },
];

const TIMEOUT_MS = 60_000;
const SIGNS_OF_LIFE = ['meta', 'status', 'turn-ended'] as const;

export function choresObserver(watch: Watch): Observer {
  let isFirstPoll = true;
  return {
    async *poll(fleet): AsyncGenerator<Finding> {
      if (isFirstPoll) yield* observeRetirements(watch, fleet);
      isFirstPoll = false;
      yield* observeChores(watch, fleet);
    },
    background: observeInactiveOutcomes,
  };
}

export async function* observeChores(watch: Watch, fleet: Fleet): AsyncGenerator<Finding> {
  for (const { subject, run } of CHORES.filter(({ onlyInFork }) => !onlyInFork || isFork(watch)))
    yield* guarded(watch, subject, async function* () {
      yield* (await run(watch, fleet)) ?? [];
    });
}

/** Quarantines checks from before they were authenticated. It takes the watcher lock, so call it first. */
export async function migrateChecks(context: Context): Promise<void> {
  const script = siblingPath(context, 'fm-pr-check-migrate.sh');
  if (script === undefined) return;
  if (!context.disk.list(context.home.state).some((name) => name.endsWith('.check.sh'))) return;
  const { exitCode } = await runSibling(context, script, ['--checks-safe'], { timeoutMs: TIMEOUT_MS });
  if (exitCode === 0) return;
  const message = 'watcher: PR check migration blocked; refusing to execute state checks';
  throw new Refusal('check-migration-blocked', message);
}

/** Chases secondmates for the replies that they owe. Its escalations arrive as status lines. */
async function tickPendingReplies(context: Context): Promise<void> {
  const { disk, env, home } = context;
  const records = disk.list(env.FM_PENDING_REPLY_DIR_OVERRIDE || join(home.state, 'pending-replies'));
  if (records.every((name) => name.startsWith('.'))) return;
  const outcome = await callLibrary(context, {
    libraries: ['fm-wake-lib.sh', 'fm-busy-lib.sh', 'fm-pending-reply-lib.sh'],
    script: 'fm_pending_reply_tick "$1" >/dev/null 2>&1',
    args: [home.state],
    timeoutMs: TIMEOUT_MS,
  });
  requireFinished('fm-pending-reply-lib.sh', outcome);
}

/** Restarts event sources whose runner has gone, and queues results that were captured but not announced. */
async function reconcileProcessEvents(context: Context, { tasks }: Fleet): Promise<void> {
  if ([...tasks.values()].some(({ meta }) => metaValue(meta, 'remote_host') !== ''))
    await runUnheard(context, 'fm-procevent-remote-reply.sh', 'ensure-armed');
  if (context.disk.stat(join(context.home.state, 'procevent')))
    await runUnheard(context, 'fm-procevent.sh', 'reconcile');
}

/** It has a line to say if putting an idle machine to sleep was refused. */
async function* observeIdleSleep(watch: Watch): AsyncGenerator<Finding> {
  if (!isSwitchedOn(watch, 'idle-sleep')) return;
  const outcome = await runSibling(watch, 'fm-idle-sleep.sh', ['tick'], { timeoutMs: TIMEOUT_MS });
  const [reason] = requireFinished('fm-idle-sleep.sh', outcome).stdout.split('\n', 1);
  if (reason) yield { reason, kind: kindOfLine(reason), wakes: [] };
}

/** The script queues a wake for a task that ended long ago without a word. */
export async function* observeInactiveOutcomes(watch: Watch): AsyncGenerator<Finding> {
  const script = siblingPath(watch, 'fm-inactive-reconcile.sh');
  if (script === undefined || !isScanDue(watch)) return;
  const { exitCode, stdout } = await runSibling(watch, script, ['scan'], { timeoutMs: TIMEOUT_MS });
  if (exitCode === 0 && stdout.trim() !== '') yield { reason: 'check: inactive-outcome', wakes: [] };
}

/** The script starts dozens of processes for each task, only to pass over those that have been active lately. */
function isScanDue(context: Context): boolean {
  const { clock, disk, env, home } = context;
  const intervalMs = durationSetting(env, 'FM_INACTIVE_RECONCILE_SECS', 900);
  const isOld = (path: string): boolean =>
    Math.abs(clock.now() - (disk.stat(path)?.modifiedMs ?? 0)) >= intervalMs;
  if (!isOld(join(home.state, '.inactive-outcome-reconcile'))) return false;
  // In a secondmate's home it also reports a damaged marker.
  if (disk.stat(join(home.directory, '.fm-secondmate-home'))) return true;
  return listTaskIds(context).some((id) => SIGNS_OF_LIFE.every((entry) => isOld(taskPath(home, id, entry))));
}

/** These scripts leave runners behind on purpose, which must not be left holding our pipes. */
async function runUnheard(context: Context, name: string, verb: string): Promise<void> {
  const path = siblingPath(context, name);
  if (path === undefined) return;
  const outcome = await callLibrary(context, {
    libraries: [],
    script: '"$@" >/dev/null 2>&1',
    args: [path, verb],
    timeoutMs: TIMEOUT_MS,
  });
  requireFinished(name, outcome);
}
