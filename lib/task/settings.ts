// Settings from the environment and from config/. `make build` writes the table into docs/reference.md.
import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Environment } from '../system/system.ts';
import { decodeText, filledLines } from '../system/text.ts';
import type { Context } from './home.ts';

// biome-ignore format: one row to a line
export const SETTINGS = {
  FM_POLL: [15, "Between the watcher's polls. Most things are noticed at once, without one."],
  FM_TASK_INBOX_GRACE_SECS: [90, "Before the watcher's first doorbell, between doorbells, and after the last."],
  FM_TASK_INBOX_RING_MAX: [3, 'Unanswered doorbells that make a worker wedged.'],
  FM_TASK_INBOX_LOCK_WAIT_SECS: [5, 'How long `send` waits for a lock.'],
  FM_NUDGE_SECS: [60, 'How long a worker that has just stopped is left before a nudge.'],
  FM_PROVIDER_RETRY_SECS: [60, "Until the first prompt after a provider's error."],
  FM_TURN_SILENCE_SECS: [600, "How long a model's stream may be silent."],
  FM_BUSY_TURN_MAX_SECS: [3600, 'How long any other turn may go with nothing moving.'],
  FM_RECOVERY_STOP_GRACE_SECS: [2, 'Between TERM and KILL.'],
  FM_RECOVERY_VERIFY_SECS: [600, 'How long a successor has to show its work, and a deferred incident waits.'],
  FM_CONTROL_EXIT_WAIT: [3, 'How long an agent has to obey its exit command before it is signalled.'],
  FM_CONTROL_EXIT_RETRIES: [3, 'How often Enter is pressed while a typed line stays in the input box.'],
  FM_CONTROL_LAUNCH_WAIT: [90, "How long your shell's start-up files may take, and a new pane to start the agent."],
  FM_CONTROL_RESUME_WAIT: [60, 'How long a successor has to begin a turn in a resumed conversation.'],
  FM_CONTROL_SETTLE_WAIT: [5, 'How long an agent that shows nothing must stay alive to count as running, and `interrupt` waits for a log. Some agents have their own.'],
  FM_FOLLOW_SECS: [60, 'Between two looks at the followed tasks.'],
  FM_NOTIFY_TIMEOUT_SECS: [30, 'How long `config/notify` may run.'],
  FM_NOTIFY_RETRY_SECS: [15, 'Until its first retry.'],
  FM_SIGNAL_GRACE: [30, 'The longest that the wake for a status line waits for its turn to end.'],
  FM_STALE_ESCALATE_SECS: [240, 'Between `possible wedge` wakes.'],
  FM_WEDGE_DEMAND_INSPECT_COUNT: [3, 'The one of those from which the line demands a closer look.'],
  FM_PAUSE_RESURFACE_SECS: [3600, 'Between reminders of a declared wait. In the dnth fork, 2700.'],
  FM_HEARTBEAT: [600, 'Between heartbeat wakes, doubling while nothing happens.'],
  FM_HEARTBEAT_MAX: [7200, 'The longest that this becomes.'],
  FM_CHECK_INTERVAL: [300, 'Between runs of the registered checks.'],
  FM_CHECK_TIMEOUT: [30, 'For each check.'],
  FM_WATCHER_STALE_GRACE: [300, 'How long a watcher may go without a poll before it counts as stuck. `FM_GUARD_GRACE` sets it too.'],
} as const;

/** One of ours, or any other variable with its default. A default that is given stands. */
type Setting = [name: keyof typeof SETTINGS] | [name: string, fallback: number | undefined];

/** As in FirstMate, a value that is not a plain number means the default. */
export function numberSetting(env: Environment, ...[name, fallback]: Setting): number {
  const text = env[name]?.trim() ?? '';
  return /^(\d+\.?\d*|\.\d+)$/.test(text)
    ? Number(text)
    : (fallback ?? SETTINGS[name as keyof typeof SETTINGS][0]);
}

/** A setting given in seconds, as milliseconds. */
export function durationSetting(env: Environment, ...setting: Setting): number {
  return numberSetting(env, ...setting) * 1000;
}

/** How long an agent's word that it is in a turn is believed. */
export function busyTurnLimitMs(env: Environment): number {
  return durationSetting(env, 'FM_BUSY_TURN_MAX_SECS');
}

/** The first line of `config/<name>` that is neither blank nor a comment. */
export function configLine(context: Context, name: string): string | undefined {
  return configLines(context, name)?.find(isSetting);
}

/** Every such line. */
export function configList(context: Context, name: string): string[] {
  return configLines(context, name)?.filter(isSetting) ?? [];
}

/**
 * One of the given words, in any letter case. The first is the default, for a file that is absent or only
 * comments. An empty one may have been cut short, so what it said is unknown.
 */
export function configWord<const W extends string>(
  context: Context,
  name: string,
  words: readonly [W, ...W[]],
): W {
  const lines = configLines(context, name);
  const given = lines?.length === 0 ? '' : (lines?.find(isSetting) ?? words[0]);
  const word = words.find((candidate) => candidate === given.toLowerCase());
  if (word !== undefined) return word;
  const problem = `${join(context.home.config, name)} ${given ? `holds ${JSON.stringify(given)}` : 'is empty'}`;
  throw new Refusal('bad-config', { problem, remedy: `write one of: ${words.join(', ')}` });
}

function configLines({ disk, home }: Context, name: string): string[] | undefined {
  const path = join(home.config, name);
  const bytes = disk.read(path);
  return bytes && filledLines(decodeText(bytes, path));
}

function isSetting(line: string): boolean {
  return !line.startsWith('#');
}
