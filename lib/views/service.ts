// A watcher that cron, systemd or launchd keeps going.
import { dirname, isAbsolute, join } from 'node:path';
import escapeHtml from 'escape-html';
import { Refusal } from '../system/errors.ts';
import { sha256, shellWord } from '../system/text.ts';
import { type Context, requirePlainPath } from '../task/home.ts';

/** A watcher, as something with no shell profile has to start it. */
export interface WatcherJob {
  /** Differs between homes. */
  readonly name: string;
  readonly home: string;
  /** Lacks only `--once` or `--follow`. It is looked for on the job's PATH at each start, and so is Node. */
  readonly command: readonly string[];
  readonly env: readonly (readonly [name: string, value: string])[];
}

// Settings alone. Whatever else is in the environment may be a secret, and a unit file is no place for one.
const CARRIED = /^(LANG|SHELL|FM_POLL|FM_HEARTBEAT|FM_\w+_(SECS|MAX|GRACE|WAIT|INTERVAL))$/;

export function describeJob(context: Context): WatcherJob {
  const { env, home } = context;
  const servers = [...context.terminals.values()].map((terminal) => terminal.serviceEnvironment?.(env));
  const values = {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => CARRIED.test(name))),
    PATH: searchPath(context),
    FM_HOME: home.directory,
    ...context.host.upkeep?.environment(context),
    FM_STATE_OVERRIDE: env.FM_STATE_OVERRIDE && home.state,
    FM_DATA_OVERRIDE: env.FM_DATA_OVERRIDE && home.data,
    FM_CONFIG_OVERRIDE: env.FM_CONFIG_OVERRIDE && home.config,
    ...Object.fromEntries(servers.flatMap((each) => Object.entries(each ?? {}))),
  };
  return {
    name: `fm-watch-${sha256(home.directory).slice(0, 8)}`,
    home: home.directory,
    command: ['fm-watch'],
    env: Object.entries(values).flatMap(([name, value]) =>
      value ? [[name, requirePlainPath(value)] as const] : [],
    ),
  };
}

/** Where doctor finds the PATH that the last job was given. */
export function jobPathFile({ home }: Context): string {
  return join(home.state, '.service-path');
}

/** This package first and our Node last. If an upgrade removes either, the user's own entries lead to the new. */
function searchPath({ disk, env, ownCommand }: Context): string {
  const [node, watcher = node] = ownCommand('fm-watch');
  const entries = (env.PATH ?? '').split(':').filter((entry) => isAbsolute(entry) && disk.stat(entry));
  return [...new Set([dirname(watcher), ...entries, dirname(node)])].join(':');
}

// Each way to keep a watcher going, in its own syntax and with its own quoting.

interface Service {
  readonly text: string;
  /** Shell commands that put it to work. */
  readonly install: string[];
}

export const MANAGERS = { cron, systemd, launchd } as const;

// Some crons cut a longer command short without a word.
const MAX_CRON_BYTES = 990;

function cron({ name, command, env }: WatcherJob): Service {
  const words = [...env.map(([key, value]) => `${key}=${cronWord(value)}`), ...command.map(cronWord)];
  // The wakes are in the queue, so only errors are left for cron to mail.
  const line = `${words.join(' ')} --once >/dev/null # ${name}`;
  if (Buffer.byteLength(line) > MAX_CRON_BYTES) {
    const remedy = 'run this again with a shorter PATH that still has git, your terminal and your agents';
    throw new Refusal(
      'cron-line-too-long',
      `the line would pass cron's limit of ${MAX_CRON_BYTES} bytes; ${remedy}`,
    );
  }
  return {
    text: `* * * * * ${line}`,
    install: [`(crontab -l | grep -v ${name}; fm-custody service cron) | crontab -`],
  };
}

/** Cron ends a command at a bare %, and crons disagree about two backslashes, so quotes part those. */
function cronWord(text: string): string {
  return shellWord(text)
    .replace(/\\(?=[\\%])/g, "\\''")
    .replace(/^[^']*%[^']*$/, "'$&'")
    .replaceAll('%', "'\\%'");
}

function systemd({ name, home, command, env }: WatcherJob): Service {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
  const words = command.map((word) => quoted(word).replaceAll('$', '$$$$'));
  const text = `[Unit]
Description=fm-watch for ${quoted(home)}
StartLimitIntervalSec=0

[Service]
${env.map(([key, value]) => `Environment=${quoted(`${key}=${value}`)}`).join('\n')}
ExecStart=/usr/bin/env ${words.join(' ')} --follow
Restart=always
RestartSec=5
# A recovery under way, and a terminal's server that one has started, must outlive the watcher.
KillMode=process

[Install]
WantedBy=default.target`;
  const install = [
    'mkdir -p ~/.config/systemd/user',
    `fm-custody service systemd >~/.config/systemd/user/${name}.service`,
    `systemctl --user enable --now ${name} && loginctl enable-linger`,
  ];
  return { text, install };
}

function launchd({ name, command, env }: WatcherJob): Service {
  const string = (text: string): string => `<string>${escapeHtml(text)}</string>`;
  const text = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(name)}
  <key>ProgramArguments</key>
  <array>
    ${['/usr/bin/env', ...command, '--follow'].map(string).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${env.map(([key, value]) => `<key>${key}</key>${string(value)}`).join('\n    ')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>`;
  const path = `~/Library/LaunchAgents/${name}.plist`;
  return {
    text,
    install: [`fm-custody service launchd >${path}`, `launchctl bootstrap gui/$(id -u) ${path}`],
  };
}
