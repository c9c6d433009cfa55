import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import { durationSetting } from '../task/settings.ts';
import { listTaskIds } from '../task/task.ts';
import { callLibrary, requireFinished, runSibling, siblingPath } from './scripts.ts';

const TIMEOUT_MS = 60_000;
const SIGNS_OF_LIFE = ['meta', 'status', 'turn-ended'] as const;

/** Quarantines checks from before they were authenticated. It takes the watcher lock, so call it first. */
export async function migrateChecks(context: Context): Promise<void> {
  const script = siblingPath(context, 'fm-pr-check-migrate.sh');
  if (script === undefined) return;
  if (!context.disk.list(context.home.state).some((name) => name.endsWith('.check.sh'))) return;
  const { exitCode } = await runSibling(context, script, ['--checks-safe'], { timeoutMs: TIMEOUT_MS });
  if (exitCode === 0) return;
  const message = 'watcher: PR check migration blocked; refusing to execute state checks';
  throw new Refusal('check-migration-blocked', message, 'fault');
}

/** Chases secondmates for the replies that they owe. Its escalations arrive as status lines. */
export async function tickPendingReplies(context: Context): Promise<void> {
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
export async function reconcileProcessEvents(context: Context, hasRemotes: boolean): Promise<void> {
  if (hasRemotes) await runUnheard(context, 'fm-procevent-remote-reply.sh', 'ensure-armed');
  if (context.disk.stat(join(context.home.state, 'procevent')))
    await runUnheard(context, 'fm-procevent.sh', 'reconcile');
}

/** The reason to wake for, if putting an idle machine to sleep was refused. */
export async function tickIdleSleep(context: Context): Promise<string | undefined> {
  if (context.disk.stat(join(context.home.config, 'idle-sleep')) === undefined) return undefined;
  const outcome = await runSibling(context, 'fm-idle-sleep.sh', ['tick'], { timeoutMs: TIMEOUT_MS });
  return requireFinished('fm-idle-sleep.sh', outcome).stdout.split('\n', 1)[0] || undefined;
}

/** True if it queued a wake for a task that ended long ago without a word. */
export async function scanInactiveOutcomes(context: Context): Promise<boolean> {
  const script = siblingPath(context, 'fm-inactive-reconcile.sh');
  if (script === undefined || !isScanDue(context)) return false;
  const { exitCode, stdout } = await runSibling(context, script, ['scan'], { timeoutMs: TIMEOUT_MS });
  return exitCode === 0 && stdout.trim() !== '';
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

/** Tells a person, through the channels that the home has set up. */
export async function soundWedgeAlarm(
  context: Context,
  title: string,
  summary: string,
  path: string,
): Promise<void> {
  const outcome = await callLibrary(context, {
    libraries: ['fm-wake-lib.sh', 'fm-wedge-alarm-lib.sh'],
    script: 'wedge_alarm_notify "$@" >/dev/null 2>&1',
    args: [summary, path],
    env: { WEDGE_ALARM_TITLE: title },
    timeoutMs: TIMEOUT_MS,
  });
  requireFinished('fm-wedge-alarm-lib.sh', outcome);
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
