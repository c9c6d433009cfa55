import { messageOf, Refusal } from '../system/errors.ts';
import type { Environment } from '../system/system.ts';
import type { Context } from '../task/home.ts';
import { busyTurnLimitMs, durationSetting, numberSetting, SETTINGS } from '../task/settings.ts';

export interface WatchSettings {
  readonly poll: number;
  readonly signalGrace: number;
  readonly heartbeat: number;
  readonly heartbeatMax: number;
  readonly checkInterval: number;
  readonly checkTimeout: number;
  readonly staleEscalate: number;
  readonly busyTurnMax: number;
  readonly pauseResurface: number;
  readonly beaconGrace: number;
  readonly demandInspectionAt: number;
  /** FM_CAPTAIN_RE, if it is set. */
  readonly relevant: RegExp | undefined;
}

// A poll of nothing would spin, and a timer holds 31 bits.
const MIN_POLL_MS = 10;
const MAX_TIMER_MS = 86_400_000;

const POSIX_CLASSES: Readonly<Record<string, string>> = {
  alnum: 'a-z0-9',
  alpha: 'a-z',
  blank: ' \\t',
  digit: '0-9',
  lower: 'a-z',
  punct: '!-/:-@[-`{-~',
  space: '\\s',
  upper: 'a-z',
  xdigit: '0-9a-f',
};

export function readWatchSettings(context: Context): WatchSettings {
  const { env } = context;
  const defaults = context.host.defaults?.(context) ?? {};
  const poll = Math.min(Math.max(durationSetting(env, 'FM_POLL'), MIN_POLL_MS), MAX_TIMER_MS);
  const guardGrace = numberSetting(
    env,
    'FM_GUARD_GRACE',
    defaults.FM_GUARD_GRACE ?? Math.max(300, poll / 1000 + 60),
  );
  return {
    poll,
    signalGrace: durationSetting(env, 'FM_SIGNAL_GRACE'),
    heartbeat: durationSetting(env, 'FM_HEARTBEAT'),
    heartbeatMax: durationSetting(env, 'FM_HEARTBEAT_MAX'),
    checkInterval: durationSetting(env, 'FM_CHECK_INTERVAL'),
    checkTimeout: Math.min(
      positiveDuration(env, 'FM_CHECK_TIMEOUT', SETTINGS.FM_CHECK_TIMEOUT[0]),
      MAX_TIMER_MS,
    ),
    staleEscalate: durationSetting(env, 'FM_STALE_ESCALATE_SECS'),
    busyTurnMax: busyTurnLimitMs(env),
    pauseResurface: durationSetting(env, 'FM_PAUSE_RESURFACE_SECS', defaults.FM_PAUSE_RESURFACE_SECS),
    beaconGrace: durationSetting(env, 'FM_WATCHER_STALE_GRACE', guardGrace),
    demandInspectionAt: numberSetting(env, 'FM_WEDGE_DEMAND_INSPECT_COUNT'),
    relevant: env.FM_CAPTAIN_RE ? compileExtended(env.FM_CAPTAIN_RE) : undefined,
  };
}

/** For the knobs where 0 means the default, too. */
export function positiveDuration(env: Environment, name: string, fallbackSeconds: number): number {
  return durationSetting(env, name, fallbackSeconds) || fallbackSeconds * 1000;
}

/** A pattern for `grep -iE`. */
function compileExtended(pattern: string): RegExp {
  const source = pattern
    .replace(/\[:(\w+):\]/g, (text, name: string) => POSIX_CLASSES[name] ?? text)
    .replace(/\\[<>]/g, '\\b');
  try {
    return new RegExp(source, 'i');
  } catch (error) {
    throw new Refusal('bad-setting', `FM_CAPTAIN_RE is no valid pattern: ${messageOf(error)}`);
  }
}
