import fs from 'node:fs';
import { Refusal, unless } from './errors.ts';
import { type Outcome, outputOf, type Programs } from './programs.ts';

export interface Pane {
  readonly id: string;
  readonly windowId: string;
  /** `<session>:<window name>`, to be compared exactly. tmux itself matches names by prefix. */
  readonly target: string;
  readonly pid: number;
  readonly tty: string;
  /** Copy mode or another of tmux's modes has the keyboard. */
  readonly inMode: boolean;
}

export interface CaptureOptions {
  /** Lines of scrollback to include above the screen. */
  readonly history?: number;
  /** Keep colours and attributes as escape sequences. */
  readonly styled?: boolean;
}

/** Panes are addressed by id alone. A call that fails or prints rubbish throws. */
export interface Tmux {
  /** Every pane of the server; none if no server runs. Given a window's name, it may leave out the others. */
  panes(windowName?: string): Promise<Pane[]>;
  /** The text of each pane that still exists, in a few calls however many there are. */
  capture(paneIds: readonly string[], options?: CaptureOptions): Promise<Map<string, string>>;
  /** The session that the caller's own pane is in. */
  ownSession(): Promise<string>;
  /** Whether the server or one of its sessions has this variable for new panes. Undefined if no server runs. */
  givesPanes(name: string): Promise<boolean | undefined>;
  /** Opens a window running the user's shell, and its session and server if need be. */
  openWindow(session: string, name: string, directory: string): Promise<Pane>;
  closeWindow(windowId: string): Promise<void>;
  pressKeys(paneId: string, keys: readonly string[]): Promise<void>;
  /** Bracketed paste and Enter, which every agent takes without a delay between them. */
  submit(paneId: string, text: string): Promise<void>;
  /** Replaces whatever is typed at a shell's prompt with this line, and enters it. */
  enterCommand(paneId: string, line: string): Promise<void>;
  /** Throws away input that the pane's program has not read. */
  discardInput(pane: Pane): void;
}

type Command = readonly string[];
type Call = (commands: readonly Command[], input?: string) => Promise<Outcome>;

const PANE_FORMAT =
  '#{pane_id} #{window_id} #{pane_pid} #{pane_in_mode} #{pane_tty} #{session_name}:#{window_name}';
const PANE_LINE = /^(%\d+) (@\d+) (\d+) (\d+) (\S*) (.+:.*)$/;
const NO_SERVER =
  /^(no server running on |no current target|error connecting to .*\((No such file or directory|Connection refused)\))/;
// tmux refuses a command line of more than about 16 KB.
const PANES_PER_CALL = 128;
const TIMEOUT_MS = 10_000;
// A server that we happen to start passes our environment on to every pane, in any home, for as long as it runs.
const NOT_FOR_PANES = { FM_CUSTODY_CHECKOUT: undefined };

export function createTmux(programs: Programs): Tmux {
  // -u keeps text that is not ASCII intact under LANG=C.
  const call: Call = (commands, input) =>
    programs.run('tmux', ['-u', ...chain(commands)], {
      input,
      env: NOT_FOR_PANES,
      timeoutMs: TIMEOUT_MS,
      quick: true,
    });
  const send = async (commands: readonly Command[], input?: string): Promise<void> =>
    void outputOf('tmux', await call(commands, input));
  return {
    panes: (windowName) => listPanes(call, windowName),
    capture: (paneIds, options = {}) => capture(call, paneIds, options),
    ownSession: async () => outputOf('tmux', await call([['display-message', '-p', '#S']])).trimEnd(),
    async givesPanes(name): Promise<boolean | undefined> {
      // A format looks in the session's environment and then the server's, and here does not print the value.
      const outcome = await call([['list-sessions', '-F', `#{!=:#{${name}},}`]]);
      return NO_SERVER.test(outcome.stderr) ? undefined : outputOf('tmux', outcome).includes('1');
    },
    openWindow: (session, name, directory) => openWindow(call, session, name, directory),
    closeWindow: (windowId) => send([['kill-window', '-t', windowId]]),
    pressKeys: (paneId, keys) => send([['send-keys', '-t', paneId, ...keys]]),
    submit(paneId, text): Promise<void> {
      const buffer = `fm-${process.pid}-${paneId}`;
      const load = ['load-buffer', '-b', buffer, '-'];
      const paste = ['paste-buffer', '-p', '-d', '-b', buffer, '-t', paneId];
      return send([load, paste, ['send-keys', '-t', paneId, 'Enter']], text);
    },
    enterCommand: (paneId, line) =>
      send([
        ['copy-mode', '-q', '-t', paneId],
        ['send-keys', '-t', paneId, 'C-u'],
        ['send-keys', '-t', paneId, '-l', '--', line],
        ['send-keys', '-t', paneId, 'Enter'],
      ]),
    discardInput,
  };
}

/** tmux ends a command at any argument that ends in a semicolon, unless that is escaped. */
function chain(commands: readonly Command[]): string[] {
  return commands.flatMap((command) => [';', ...command.map((word) => word.replace(/;$/, '\\;'))]).slice(1);
}

/** tmux expands formats in names and directories, and `#(...)` runs a command. */
function literal(text: string): string {
  return text.replace(/#+(?![#[])/g, '$&$&');
}

async function listPanes(call: Call, windowName = ''): Promise<Pane[]> {
  const filter = /^[\w.-]+$/.test(windowName) ? ['-f', `#{==:#{window_name},${windowName}}`] : [];
  const outcome = await call([['list-panes', '-a', ...filter, '-F', PANE_FORMAT]]);
  if (outcome.exitCode === 1 && NO_SERVER.test(outcome.stderr)) return [];
  const listing = outputOf('tmux', outcome).trimEnd();
  // Silence could also be a broken tmux, so only a whole listing shows that a window is missing.
  return listing === '' && filter.length > 0 ? listPanes(call) : listing.split('\n').map(parsePane);
}

function parsePane(line: string): Pane {
  const [, id, windowId = '', pid, inMode, tty = '', target = ''] = PANE_LINE.exec(line) ?? [];
  if (id === undefined) {
    throw new Refusal('tmux-failed', `tmux listed ${JSON.stringify(line.slice(0, 80))} for a pane`, 'fault');
  }
  return { id, windowId, pid: Number(pid), inMode: inMode !== '0', tty, target };
}

async function capture(
  call: Call,
  paneIds: readonly string[],
  options: CaptureOptions,
): Promise<Map<string, string>> {
  const flags = [
    ...(options.styled ? ['-e'] : []),
    ...(options.history ? ['-S', `-${options.history}`] : []),
  ];
  const separator = `fm${Math.random().toString(36).slice(2)}`;
  const screens = new Map<string, string>();
  for (let next = 0; next < paneIds.length; ) {
    const batch = paneIds.slice(next, next + PANES_PER_CALL);
    const outcome = await call(
      batch.flatMap((id) => [
        ['capture-pane', '-p', ...flags, '-t', id],
        ['display-message', '-p', separator],
      ]),
    );
    // A chain stops at the first pane that has gone; carry on after that one.
    const stopped = outcome.exitCode === 1 && outcome.stderr.startsWith("can't find pane");
    const texts = (stopped ? outcome.stdout : outputOf('tmux', outcome)).split(`${separator}\n`).slice(0, -1);
    if (!stopped && texts.length !== batch.length) {
      throw new Refusal('tmux-failed', 'tmux did not print the panes that were asked for', 'fault');
    }
    for (const [index, text] of texts.entries()) screens.set(batch[index] ?? '', text);
    next += texts.length + (stopped ? 1 : 0);
  }
  return screens;
}

async function openWindow(call: Call, session: string, name: string, directory: string): Promise<Pane> {
  const window = ['-d', '-P', '-F', PANE_FORMAT, '-n', literal(name), '-c', literal(directory)];
  const addWindow = ['new-window', '-t', `=${session}:`, ...window];
  const addSession = ['new-session', '-s', literal(session), '-x', '200', '-y', '50', ...window];
  let outcome = await call([addWindow]);
  if (outcome.exitCode === 1) outcome = await call([addSession]);
  if (outcome.stderr.startsWith('duplicate session')) outcome = await call([addWindow]);
  const pane = parsePane(outputOf('tmux', outcome).trimEnd());
  outputOf('tmux', await call([['set-option', '-w', '-t', pane.windowId, 'allow-rename', 'off']]));
  return pane;
}

function discardInput({ tty }: Pane): void {
  const { O_RDONLY, O_NONBLOCK, O_NOCTTY } = fs.constants;
  const terminal = unless(['ENOENT', 'EIO'], () => fs.openSync(tty, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  if (terminal === undefined) return;
  const scrap = Buffer.alloc(4096);
  try {
    for (let reads = 0; reads < 1024; reads++) {
      if (!unless(['EAGAIN', 'EIO'], () => fs.readSync(terminal, scrap))) return;
    }
  } finally {
    fs.closeSync(terminal);
  }
}
