// A watcher that cron, systemd or launchd keeps going.
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import escapeHtml from 'escape-html';
import { Refusal } from '../system/errors.ts';
import { describeFailure } from '../system/programs.ts';
import { sha256, shellWord } from '../system/text.ts';
import { type Context, requirePlainPath } from '../task/home.ts';
import { SETTINGS } from '../task/settings.ts';

/** A watcher, as something with no shell profile has to start it. */
export interface WatcherJob {
  /** Differs between homes. */
  readonly name: string;
  readonly home: string;
  /** For a manager that keeps no log of its own. */
  readonly log: string;
  /** `fm-watch` is looked for on this PATH at each start, and so is Node. */
  readonly env: readonly (readonly [name: string, value: string])[];
}

// Settings alone. Whatever else is in the environment may be a secret, and a unit file is no place for one.
const CARRIED = new RegExp(
  `^(LANG|SHELL|${Object.keys(SETTINGS).join('|')}|FM_\\w+_(SECS|MAX|GRACE|WAIT|INTERVAL|TIMEOUT))$`,
);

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
    log: join(home.state, '.service.log'),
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

/** `install` and `uninstall` can each be run again. */
interface Manager {
  describe(job: WatcherJob): Service;
  install(context: Context, job: WatcherJob): Promise<void>;
  uninstall(context: Context, job: WatcherJob): Promise<void>;
}

// Some crons cut a longer command short without a word.
const MAX_CRON_BYTES = 990;
const MANAGER_MS = 60_000;

function cron({ name, env }: WatcherJob): Service {
  const variables = env.map(([key, value]) => `${key}=${cronWord(value)}`);
  // The wakes are in the queue, so only errors are left for cron to mail.
  const line = `${variables.join(' ')} fm-watch --once >/dev/null # ${name}`;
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

function systemd({ name, home, env }: WatcherJob): Service {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
  const text = `[Unit]
Description=fm-watch for ${quoted(home)}
StartLimitIntervalSec=0

[Service]
${env.map(([key, value]) => `Environment=${quoted(`${key}=${value}`)}`).join('\n')}
ExecStart=/usr/bin/env "fm-watch" --follow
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

function launchd({ name, log, env }: WatcherJob): Service {
  const string = (text: string): string => `<string>${escapeHtml(text)}</string>`;
  const text = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(name)}
  <key>ProgramArguments</key>
  <array>
    ${['/usr/bin/env', 'fm-watch', '--follow'].map(string).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${env.map(([key, value]) => `<key>${key}</key>${string(value)}`).join('\n    ')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key>${string('Interactive')}
  <key>StandardErrorPath</key>${string(log)}
</dict>
</plist>`;
  const path = `~/Library/LaunchAgents/${name}.plist`;
  return {
    text,
    install: [
      'mkdir -p ~/Library/LaunchAgents',
      `fm-custody service launchd >${path}`,
      `launchctl bootstrap gui/$(id -u) ${path}`,
    ],
  };
}

export const MANAGERS: Readonly<Record<'cron' | 'systemd' | 'launchd', Manager>> = {
  cron: {
    describe: cron,
    async install(context, job): Promise<void> {
      const line = cron(job).text;
      // macOS starts its cron only once there is a table.
      if (
        process.platform !== 'darwin' &&
        !context.processes.list().some(({ name }) => /^f?crond?$/.test(name))
      )
        throw serviceFailure('no cron daemon is running, so nothing would run the line');
      await editCrontab(context, job, [line]);
    },
    uninstall: (context, job) => editCrontab(context, job, []),
  },
  systemd: {
    describe: systemd,
    async install(context, job): Promise<void> {
      const unit = `${job.name}.service`;
      // Asked first, so that nothing is left behind where there is no user manager.
      await manage(context, ['systemctl', '--user', 'daemon-reload']);
      await manage(context, ['loginctl', 'enable-linger']);
      writeService(context, unitPath(context, job), systemd(job));
      for (const verb of [['daemon-reload'], ['enable', unit], ['restart', unit]])
        await manage(context, ['systemctl', '--user', ...verb]);
    },
    async uninstall(context, job): Promise<void> {
      if (context.disk.stat(unitPath(context, job)) === undefined) return;
      await manage(context, ['systemctl', '--user', 'disable', '--now', `${job.name}.service`]);
      context.disk.remove(unitPath(context, job));
      await manage(context, ['systemctl', '--user', 'daemon-reload']);
    },
  },
  launchd: {
    describe: launchd,
    async install(context, job): Promise<void> {
      const path = plistPath(context, job);
      await MANAGERS.launchd.uninstall(context, job);
      writeService(context, path, launchd(job));
      await manage(context, ['launchctl', 'bootstrap', `gui/${context.processes.user}`, path]);
    },
    async uninstall(context, job): Promise<void> {
      const service = `gui/${context.processes.user}/${job.name}`;
      const { exitCode } = await context.programs.run('launchctl', ['print', service], {
        timeoutMs: MANAGER_MS,
      });
      if (exitCode === 0) await manage(context, ['launchctl', 'bootout', service]);
      context.disk.remove(plistPath(context, job));
    },
  },
};

function unitPath({ env }: Context, { name }: WatcherJob): string {
  return join(
    env.XDG_CONFIG_HOME || join(env.HOME ?? homedir(), '.config'),
    'systemd/user',
    `${name}.service`,
  );
}

function plistPath({ env }: Context, { name }: WatcherJob): string {
  return join(env.HOME ?? homedir(), 'Library/LaunchAgents', `${name}.plist`);
}

function writeService({ disk }: Context, path: string, { text }: Service): void {
  disk.makeDirectory(dirname(path));
  disk.replace(path, `${text}\n`, { durable: true, mode: 0o644 });
}

/** A table that cannot be read is not an empty one: writing ours would lose the user's own lines. */
async function editCrontab(context: Context, { name }: WatcherJob, lines: readonly string[]): Promise<void> {
  const listed = await context.programs.run('crontab', ['-l'], {
    timeoutMs: MANAGER_MS,
    env: { LC_ALL: 'C' },
  });
  if (listed.exitCode !== 0 && !listed.stderr.includes('no crontab for'))
    throw serviceFailure(describeFailure('crontab -l', listed));
  if (listed.stdout.includes('\ufffd'))
    throw new Refusal('not-utf8', 'your crontab is not UTF-8, so it was left alone; edit it with crontab -e');
  const others = listed.stdout
    .split(/(?<=\n)/)
    .filter((line) => line !== '' && !line.trimEnd().endsWith(`# ${name}`));
  await manage(
    context,
    ['crontab', '-'],
    [...others, ...lines].map((line) => line.replace(/\n?$/, '\n')).join(''),
  );
}

async function manage(
  { programs }: Context,
  [program = '', ...args]: readonly string[],
  input?: string,
): Promise<void> {
  const outcome = await programs.run(program, args, { input, timeoutMs: MANAGER_MS });
  if (outcome.exitCode !== 0) throw serviceFailure(describeFailure([program, ...args].join(' '), outcome));
}

function serviceFailure(problem: string): Refusal {
  const remedy = 'mend that and run this again, or keep `fm-watch --follow` running in a terminal of its own';
  return new Refusal('service-failed', { problem, remedy });
}
