// What a process is, by its name and command line. That can spare one or cast doubt on one, but never makes it ours.
import { basename } from 'node:path';
import { findHarness, isSharedServer } from '../agents/table.ts';
import type { Processes, ProcessInfo } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import { configList } from '../task/settings.ts';
import type { Task } from '../task/task.ts';

/** Something that serves others too, or that a person has before them. */
export type Service = 'daemon' | 'window';

const SHELL = /^-?(sh|bash|zsh|dash|ash|ksh|mksh|tcsh|csh|fish)$/;
const INTERPRETER = /^(node|bun|deno|[Pp]ython[\d.]*|MainThread|node-MainThread)$/;
const REAPER = /^(systemd|launchd|init|tini|docker-init|dumb-init)$/;
// Claude Code's native build is a file named after its version.
const VERSION = /^\d+\.\d+/;

// Each is the start of a command line, in whole words, as in config/shared-daemons.
const DAEMONS = startingWith(
  `tmux: server, screen, zellij --server, herdr server, mosh-server, wezterm-mux-server,
  ssh-agent, ssh: *[mux], gpg-agent, dirmngr, keyboxd, scdaemon, gnome-keyring-daemon, op daemon, dbus-daemon,
  no-mistakes daemon, git credential-cache--daemon, git-credential-cache--daemon,
  git fsmonitor--daemon, watchman, adb *fork-server, emacs* --daemon*, emacs* --*g-daemon*,
  java *GradleDaemon, java *KotlinCompileDaemon, java *mvnd*, java *bloop*, sccache, turbo *daemon,
  dotnet *VBCSCompiler.dll, PM2 *God Daemon, ollama serve, limactl hostagent, colima daemon, gvproxy,
  podman system service, rootlesskit, dockerd, pulseaudio, pipewire, xclip, xsel, wl-copy`.split(','),
);
const WINDOWS = startingWith(
  `chrome, google-chrome*, chromium, chromium-browser, msedge, brave, vivaldi-bin, opera, firefox, firefox-bin,
  firefox-esr, code, code-insiders, codium, zed, zed-editor, sublime_text, gvim, gedit, kate, idea, nautilus,
  xterm, kitty, alacritty, ghostty, wezterm-gui, konsole, foot, gnome-terminal*`.split(','),
);
const MAC_APP = /^\/((?! [/-]).)*(?<!\/Python)\.app\/Contents\/MacOS\//;
const AUTOMATED = / --?(headless|enable-automation|remote-debugging-pipe|marionette|juggler-pipe)\b/;

type ServiceMatcher = (entry: ProcessInfo) => Service | undefined;

/** With the daemons that the home's user has listed. */
export function servicesOf(context: Context): ServiceMatcher {
  return serviceMatcher(context.processes, configList(context, 'shared-daemons'));
}

export function serviceMatcher(processes: Processes, listed: readonly string[] = []): ServiceMatcher {
  const ownDaemons = startingWith(listed);
  return (entry) => {
    const args = processes.arguments(entry.pid);
    const spellings = spellingsOf(entry, args);
    const matches = (pattern: RegExp): boolean => spellings.some((text) => pattern.test(text));
    if (isTmuxServer(entry) || matches(DAEMONS) || matches(ownDaemons) || spellings.some(isSharedServer))
      return 'daemon';
    const line = args.join(' ');
    return (matches(WINDOWS) || MAC_APP.test(line)) && !AUTOMATED.test(line) ? 'window' : undefined;
  };
}

/** On macOS it keeps the name and arguments of the client that forked it. */
function isTmuxServer({ name, pid, group, terminal }: ProcessInfo): boolean {
  return name === 'tmux: server' || (name === 'tmux' && pid === group && terminal === undefined);
}

/** By its name, its command line with and without the directory, and its script's if an interpreter runs it. */
function spellingsOf({ name }: ProcessInfo, args: readonly string[]): string[] {
  const from = ([program = '', ...rest]: readonly string[]): string[] =>
    [program, program.replace(/^\S*\//, '')].map((word) => [word, ...rest].join(' '));
  const isScript = INTERPRETER.test(name) || SHELL.test(name);
  return [name, ...from(args), ...(isScript && args[1]?.includes('/') ? from(args.slice(1)) : [])];
}

function startingWith(lines: readonly string[]): RegExp {
  const patterns = lines.map((line) =>
    line
      .trim()
      .replace(/[^\w\s*]/g, '\\$&')
      .replace(/\s+/g, ' +')
      .replace(/\*+/g, '.*'),
  );
  return new RegExp(`^(?:${patterns.join('|') || '(?!)'})(?: |$)`, 'is');
}

export function isShell({ name }: ProcessInfo): boolean {
  return SHELL.test(name);
}

export function isOrphan(processes: Pick<Processes, 'get'>, { parent }: ProcessInfo): boolean {
  return parent === 1 || REAPER.test(processes.get(parent)?.name ?? '');
}

/** Tells whether a process looks like the task's kind of agent. A name is never proof that it is this task's. */
export function agentMatcher(context: Context, task: Task): (entry: ProcessInfo) => boolean {
  const pattern = findHarness(context, task.harness)?.processName;
  const matches = (name: string): boolean =>
    pattern ? new RegExp(pattern, 'u').test(name) : name === task.harness;
  return ({ pid, name, state }) => {
    if (state === 'zombie') return false;
    if (matches(name)) return true;
    if (!INTERPRETER.test(name) && !VERSION.test(name)) return false;
    const [program = '', script = ''] = context.processes.arguments(pid);
    return (VERSION.test(name) ? program.split('/') : [basename(program), basename(script)]).some(matches);
  };
}
