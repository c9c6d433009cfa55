// Each way to keep a watcher going, in its own syntax and with its own quoting.

import escapeHtml from 'escape-html';
import { Refusal } from '../../system/errors.ts';
import { shellWord } from '../../system/text.ts';
import type { Job } from './job.ts';

export interface Service {
  readonly text: string;
  /** Shell commands that put it to work. */
  readonly install: string[];
}

export const MANAGERS = { cron, systemd, launchd } as const;

// Some crons cut a longer command short without a word.
const MAX_CRON_BYTES = 990;

function cron({ name, command, env }: Job): Service {
  const words = [...env.map(([key, value]) => `${key}=${cronWord(value)}`), ...command.map(cronWord)];
  // The wakes are in the queue, so only errors are left for cron to mail.
  const line = `${words.join(' ')} --once >/dev/null # ${name}`;
  if (Buffer.byteLength(line) > MAX_CRON_BYTES) {
    const remedy = 'run this again with a shorter PATH that still has git, tmux and your agents';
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

function systemd({ name, home, command, env }: Job): Service {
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
# A recovery under way, and a tmux server that one has started, must outlive the watcher.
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

function launchd({ name, command, env }: Job): Service {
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
