import fs from 'node:fs';
import { basename } from 'node:path';
import { Refusal, unless } from '../system/errors.ts';
import { type Outcome, outputOf } from '../system/programs.ts';
import type { Environment, System } from '../system/system.ts';
import { groupBy, shellWord } from '../system/text.ts';
import type {
  Input,
  Lines,
  LocateOptions,
  Location,
  Pane,
  Place,
  ReadOptions,
  Terminal,
} from './terminal.ts';

/** A socket's path, the server that the caller's environment leads to, or the one that it would outside tmux. */
type Server = string | typeof CALLERS | typeof DEFAULT;
type Command = readonly string[];

interface TmuxPane extends Pane {
  /** How it was reached. */
  readonly server: Server;
  readonly windowId: string;
  /** `<session>:<window name>`, to be compared exactly. tmux itself matches names by prefix. */
  readonly target: string;
  readonly tty: string;
  /** It is no longer in the window that the record names, so the window may be a person's. */
  readonly hasMoved?: boolean;
}

interface Listing {
  readonly byId: ReadonlyMap<string, TmuxPane[]>;
  readonly byTarget: ReadonlyMap<string, TmuxPane[]>;
}

const CALLERS = Symbol("the caller's server");
const DEFAULT = Symbol('the default server');
// A server never gives a pane's id out twice, so it is enough to prove that the server is the same.
const DESCRIBE_SERVER = ['display-message', '-p', '#{pid}.#{start_time} #{socket_path}'];
const SERVER_LINE = /^(\d+\.\d+) (.+)$/;
const TYPED = '#{?#{&&:#{session_attached},#{&&:#{window_active},#{pane_active}}},#{session_activity},0}';
const PANE_FORMAT = `#{pane_id} #{window_id} #{pane_pid} #{pane_in_mode} ${TYPED} #{window_activity} #{pane_tty} #{session_name}:#{window_name}`;
const PANE_LINE = /^(%\d+) (@\d+) (\d+) (\d+) (\d+) (\d+) (\S*) (.+:.*)$/;
const NO_SERVER =
  /^(no server running on |no current target|error connecting to .*\((No such file or directory|Connection refused)\))/;
// tmux refuses a command line of more than about 16 KB.
const PANES_PER_CALL = 128;
const TIMEOUT_MS = 10_000;
// A server that we happen to start passes our environment on to every pane, in any home, for as long as it runs.
const NOT_FOR_PANES = { FM_CUSTODY_CHECKOUT: undefined };

export const TMUX: Terminal<TmuxPane> = {
  open,
  locate,
  type,
  read,
  async announce(system, { server }, text): Promise<void> {
    const clients = (await send(system, server, [['list-clients', '-F', '#{client_name}']]))
      .split('\n')
      .filter(Boolean);
    // The message is a format of tmux's and of strftime's.
    const shown = text.replace(/[#%]/g, '$&$&');
    for (const client of clients)
      await send(system, server, [['display-message', '-d', '10000', '-c', client, '--', shown]]);
  },
  async close(system, { server, handle, windowId, hasMoved }): Promise<void> {
    await send(system, server, [
      hasMoved ? ['kill-pane', '-t', handle.pane] : ['kill-window', '-t', windowId],
    ]);
  },
  program: { name: 'tmux', flag: '-V', least: '3.2' },
  choosePlace,
  placeProblem: ({ id, window }) =>
    window.replace(/^[^:]+:/, ':') === `:fm-${id}` ? undefined : `its window= is not <session>:fm-${id}`,
  attachCommand: ({ window }) => `tmux attach -t ${shellWord(window)}`,
  async passesOn(system, variable): Promise<boolean | undefined> {
    // A format looks in the session's environment and then the server's, and here does not print the value.
    const outcome = await call(system, CALLERS, [['list-sessions', '-F', `#{!=:#{${variable}},}`]]);
    return NO_SERVER.test(outcome.stderr) ? undefined : outputOf('tmux', outcome).includes('1');
  },
  serviceEnvironment({ TMUX: inside, TMUX_TMPDIR }): Environment {
    const socket = inside?.split(',')[0];
    return { TMUX_TMPDIR, TMUX: socket && basename(socket) !== 'default' ? `${socket},0,0` : undefined };
  },
};

/** A server that shares nothing with the user's own, for an environment that is built from nothing. */
export const PRIVATE_SERVER = {
  program: TMUX.program.name,
  environment: (directory: string): Environment => ({ TMUX_TMPDIR: directory }),
  stop: (system: System): Promise<Outcome> => call(system, CALLERS, [['kill-server']]),
};

async function choosePlace(system: System, id: string): Promise<Lines> {
  const [session, { byTarget }] = await Promise.all([
    system.env.TMUX ? send(system, CALLERS, [['display-message', '-p', '#S']]) : 'firstmate',
    list(system, CALLERS),
  ]);
  const window = `${session}:fm-${id}`;
  if (!byTarget.has(window)) return { window };
  throw new Refusal(
    'window-exists',
    `the tmux window ${window} already exists; close it, or choose another id`,
  );
}

/** On the task's own server while that runs. Otherwise on the caller's, which is started if need be. */
async function open(system: System, { window, worktree, handle }: Place): Promise<{ pane: TmuxPane }> {
  const server = handle && (await list(system, handle.server)).byId.size > 0 ? handle.server : CALLERS;
  const [session, name] = splitWindow(window);
  const options = ['-d', '-P', '-F', PANE_FORMAT, '-n', literal(name), '-c', literal(worktree)];
  const addWindow = ['new-window', '-t', `=${session}:`, ...options];
  const addSession = ['new-session', '-s', literal(session), '-x', '200', '-y', '50', ...options];
  let outcome = await call(system, server, [addWindow, DESCRIBE_SERVER]);
  if (outcome.exitCode === 1) outcome = await call(system, server, [addSession, DESCRIBE_SERVER]);
  if (outcome.stderr.startsWith('duplicate session'))
    outcome = await call(system, server, [addWindow, DESCRIBE_SERVER]);
  const [pane] = parsePanes(server, outcome);
  if (pane === undefined) throw rubbish(outcome.stdout);
  await send(system, server, [['set-option', '-w', '-t', pane.windowId, 'allow-rename', 'off']]);
  return { pane };
}

function locate(
  system: System,
  places: readonly Place[],
  { isOnlyShown }: LocateOptions,
): Promise<Location<TmuxPane>>[] {
  const listings = new Map<Server, Promise<Listing>>();
  const listingOf = (server: Server): Promise<Listing> => {
    const listing = listings.get(server) ?? list(system, server, places.length === 1 ? places[0] : undefined);
    listings.set(server, listing);
    return listing;
  };
  return places.map(async (place) => {
    for (const server of [...(place.handle ? [place.handle.server] : []), CALLERS] as Server[]) {
      const found = findIn(await listingOf(server), place);
      if (found.panes.length > 0) return found;
    }
    const elsewhere = isOnlyShown && system.env.TMUX && (await listingOf(DEFAULT).catch(() => undefined));
    return elsewhere ? findIn(elsewhere, place) : { panes: [] };
  });
}

/** By the handle, and failing that by name: FirstMate's scripts, or a person, may have opened the window again. */
function findIn({ byId, byTarget }: Listing, { window, handle }: Place): Location<TmuxPane> {
  const named = byTarget.get(window) ?? [];
  const own = handle && byId.get(handle.pane)?.find((pane) => pane.handle.proof === handle.proof);
  if (own && !named.some(({ windowId }) => windowId === own.windowId))
    return { panes: [{ ...own, hasMoved: true }] };
  const isShared = named.some(({ windowId }) => windowId !== named[0]?.windowId);
  return {
    panes: own ? [own, ...named.filter((pane) => pane.handle.pane !== own.handle.pane)] : named,
    doubt: isShared ? `more than one window is named ${window}` : undefined,
  };
}

/** Every pane of the server, and none if it does not run. Given a place, it may leave out the others. */
async function list(system: System, server: Server, only?: Place): Promise<Listing> {
  const [, name] = splitWindow(only?.window ?? '');
  const id = /^%\d+$/.exec(only?.handle?.pane ?? '')?.[0] ?? '';
  const matches = `#{||:#{==:#{window_name},${name}},#{==:#{pane_id},${id}}}`;
  const filter = /^[\w.-]+$/.test(name) ? ['-f', matches] : [];
  const outcome = await call(system, server, [
    ['list-panes', '-a', ...filter, '-F', PANE_FORMAT],
    DESCRIBE_SERVER,
  ]);
  const panes = outcome.exitCode === 1 && NO_SERVER.test(outcome.stderr) ? [] : parsePanes(server, outcome);
  return {
    byId: groupBy(panes, ({ handle }) => handle.pane),
    byTarget: groupBy(panes, ({ target }) => target),
  };
}

/** The server's own line comes last, and shows that the listing is whole: silence could be a broken tmux. */
function parsePanes(server: Server, outcome: Outcome): TmuxPane[] {
  const lines = outputOf('tmux', outcome).replace(/\n$/, '').split('\n');
  const last = lines.pop() ?? '';
  const [, proof, socket = ''] = SERVER_LINE.exec(last) ?? [];
  if (proof === undefined) throw rubbish(last);
  return lines.map((line) => {
    const [, pane, windowId = '', pid, inMode, typed, drawn, tty = '', target = ''] =
      PANE_LINE.exec(line) ?? [];
    if (pane === undefined) throw rubbish(line);
    const handle = { terminal: 'tmux', server: socket, pane, proof };
    const keyObstacle = inMode === '0' ? undefined : 'the pane is in copy mode';
    return {
      handle,
      pid: Number(pid),
      keyObstacle,
      typedMs: Number(typed) * 1000,
      drawnMs: Number(drawn) * 1000,
      server,
      windowId,
      target,
      tty,
    };
  });
}

async function type(system: System, { server, handle, tty }: TmuxPane, input: Input): Promise<void> {
  const press = (...keys: string[]): Command => ['send-keys', '-t', handle.pane, ...keys];
  switch (input.kind) {
    case 'key':
      return void (await send(system, server, [press(input.key)]));
    case 'paste': {
      const buffer = `fm-${process.pid}-${handle.pane}`;
      const load = ['load-buffer', '-b', buffer, '-'];
      const paste = ['paste-buffer', '-p', '-d', '-b', buffer, '-t', handle.pane];
      return void (await send(system, server, [load, paste, press('Enter')], input.text));
    }
    case 'command': {
      const leaveMode = ['copy-mode', '-q', '-t', handle.pane];
      const keys = [press('C-u'), press('-l', '--', input.line), press('Enter')];
      return void (await send(system, server, [leaveMode, ...keys]));
    }
    case 'discard':
      return discardInput(tty);
  }
}

function discardInput(tty: string): void {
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

async function read(
  system: System,
  panes: readonly TmuxPane[],
  { styled, history }: ReadOptions,
): Promise<Map<TmuxPane, string>> {
  const flags = [...(styled ? ['-e'] : []), ...(history ? ['-S', `-${history}`] : [])];
  const separator = `fm${Math.random().toString(36).slice(2)}`;
  const screens = new Map<TmuxPane, string>();
  for (const [server, waiting] of groupBy(panes, (pane) => pane.server)) {
    while (waiting.length > 0) {
      const commands = waiting.slice(0, PANES_PER_CALL).flatMap(({ handle }) => [
        ['capture-pane', '-p', ...flags, '-t', handle.pane],
        ['display-message', '-p', separator],
      ]);
      const outcome = await call(system, server, commands);
      // A chain stops at the first pane that has gone; carry on after that one.
      const stopped = outcome.exitCode === 1 && outcome.stderr.startsWith("can't find pane");
      const texts = (stopped ? outcome.stdout : outputOf('tmux', outcome))
        .split(`${separator}\n`)
        .slice(0, -1);
      if (!stopped && texts.length * 2 !== commands.length)
        throw new Refusal('tmux-failed', 'tmux did not print the panes that were asked for');
      for (const [index, pane] of waiting.splice(0, texts.length).entries())
        screens.set(pane, texts[index] ?? '');
      if (stopped) waiting.shift();
    }
  }
  return screens;
}

async function send(
  system: System,
  server: Server,
  commands: readonly Command[],
  input?: string,
): Promise<string> {
  return outputOf('tmux', await call(system, server, commands, input)).trimEnd();
}

function call(
  { programs }: System,
  server: Server,
  commands: readonly Command[],
  input?: string,
): Promise<Outcome> {
  const socket = typeof server === 'string' ? ['-S', server] : [];
  const env = server === DEFAULT ? { ...NOT_FOR_PANES, TMUX: undefined } : NOT_FOR_PANES;
  // tmux ends a command at any argument that ends in a semicolon, unless that is escaped.
  const chain = commands.flatMap((command) => [';', ...command.map((word) => word.replace(/;$/, '\\;'))]);
  // -u keeps text that is not ASCII intact under LANG=C.
  const args = ['-u', ...socket, ...chain.slice(1)];
  return programs.run('tmux', args, { input, env, timeoutMs: TIMEOUT_MS, quick: true });
}

/** A session's name has no colon. */
function splitWindow(window: string): [session: string, name: string] {
  const colon = window.indexOf(':');
  return [window.slice(0, colon), window.slice(colon + 1)];
}

/** tmux expands formats in names and directories, and `#(...)` runs a command. */
function literal(text: string): string {
  return text.replace(/#+(?![#[])/g, '$&$&');
}

function rubbish(line: string): Refusal {
  return new Refusal('tmux-failed', `tmux listed ${JSON.stringify(line.slice(0, 80))} for a pane`);
}
