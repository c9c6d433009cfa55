import { basename, dirname } from 'node:path';
import { Refusal } from '../system/errors.ts';
import { type Outcome, outputOf } from '../system/programs.ts';
import type { Environment, System } from '../system/system.ts';
import { groupBy, shellCommand } from '../system/text.ts';
import type {
  Audience,
  Input,
  Lines,
  Location,
  Opening,
  Pane,
  Place,
  ReadOptions,
  Terminal,
} from './terminal.ts';
import { discardInput, splitWindow } from './terminal.ts';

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
  /** We opened it, for some task of some home, so only a handle leads to it. */
  readonly isMarked: boolean;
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
const MARK = '@fm-custody';
const TYPED = '#{?#{&&:#{session_attached},#{&&:#{window_active},#{pane_active}}},#{session_activity},0}';
const PANE_FORMAT = `#{pane_id} #{window_id} #{pane_pid} #{pane_in_mode} ${TYPED} #{window_activity} #{pane_dead}#{?${MARK},1,0} #{pane_tty} #{session_name}:#{window_name}`;
const PANE_LINE = /^(%\d+) (@\d+) (\d+) (\d+) (\d+) (\d+) ([01])([01]) (\S*) (.+:.*)$/;
const NO_SERVER =
  /^(no server running on |no current target|error connecting to .*\((No such file or directory|Connection refused)\))/;
// tmux refuses a command line of more than about 16 KB.
const MAX_FILTERED = 8;
const PANES_PER_CALL = 128;
const TIMEOUT_MS = 10_000;
// A server passes its environment on to every pane, in any home, so one that we start gets nobody's account.
const FOR_SERVER =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM(INFO.*)?|TZ|LANG|LC_\w+|LD_LIBRARY_PATH|TMPDIR|TMUX\w*|XDG_\w+|SSH_AUTH_SOCK|(WAYLAND_)?DISPLAY|XAUTHORITY|DBUS_\w+|FM_(HOME|STAND_IN_DIR))$/;
const SIZE = ['-x', '200', '-y', '50'];
// No input box fits a window that follows a tiny client. It then keeps our size, until someone looks at it again.
const IS_TINY = '#{||:#{e|<:#{window_height},10},#{e|<:#{window_width},30}}';
const IS_HELD = `#{&&:#{${MARK}},#{==:#{window_width}x#{window_height},200x50}}`;
const RELEASE = shellCommand(['if-shell', '-F', IS_HELD, 'set-option -wu window-size']);
// At an index of their own, beside the user's hooks.
const RELEASES = ['client-attached', 'client-resized', 'session-window-changed'].map((hook) =>
  shellCommand(['set-hook', '-g', `${hook}[6677]`, RELEASE]),
);
// It leads to no server, and keeps a start-up file from starting one.
const INSIDE = { TMUX: '/dev/null,0,0' };

export const TMUX: Terminal<TmuxPane> = {
  open,
  locate,
  type,
  read,
  attach(env, { handle: { server, pane } }): string[] {
    const isInside = env.TMUX?.startsWith(`${server},`);
    const show = [isInside ? 'switch-client' : 'attach-session', '-t', pane];
    const tmux = [
      'tmux',
      '-S',
      server,
      'select-window',
      '-t',
      pane,
      ';',
      'select-pane',
      '-t',
      pane,
      ';',
      ...show,
    ];
    return isInside ? tmux : ['env', '-u', 'TMUX', ...tmux];
  },
  async announce(system, { server }, text): Promise<void> {
    const clients = (await send(system, server, [['list-clients', '-F', '#{client_name}']]))
      .split('\n')
      .filter(Boolean);
    // The message is a format of tmux's and of strftime's.
    const shown = text.replace(/[#%]/g, '$&$&');
    for (const client of clients)
      await send(system, server, [['display-message', '-d', '10000', '-c', client, '--', shown]]);
  },
  async close(system, pane): Promise<void> {
    const isShared = (await send(system, pane.server, [describe(pane, '#{window_panes}')])) !== '1';
    await send(system, pane.server, [
      ...(isShared ? giveUpName(pane) : []),
      ['kill-pane', '-t', pane.handle.pane],
    ]);
  },
  async audience(system, environment): Promise<Audience | undefined> {
    const [socket, pane = ''] = [
      environment.get('TMUX')?.replace(/,\d+,-?\d+$/, ''),
      environment.get('TMUX_PANE'),
    ];
    if (!socket || !/^%\d+$/.test(pane)) return undefined;
    const format = '#{pane_pid} #{window_active_clients} #{session_last_attached}';
    const { stdout } = await call(system, socket, [['display-message', '-p', '-t', pane, format]]);
    const [, pid, viewers, attachedAt] = /^(\d+) (\d+) (\d*)$/m.exec(stdout) ?? [];
    return pid
      ? { pid: Number(pid), isShown: viewers !== '0', wasAttached: Number(attachedAt) > 0 }
      : undefined;
  },
  program: { name: 'tmux', flag: '-V', least: '3.2' },
  surrounds: (env) => Boolean(env.TMUX),
  choosePlace,
  placeProblem: ({ id, window }) =>
    window.replace(/^[^:]+:/, ':') === `:fm-${id}` ? undefined : `its window= is not <session>:fm-${id}`,
  variables: ['TMUX', 'TMUX_PANE'],
  environment,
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

async function open(system: System, place: Place, opening: Opening<TmuxPane>): Promise<{ pane: TmuxPane }> {
  const { argv, vacant, former } = opening;
  const server = (vacant ?? former)?.server ?? place.handle?.server ?? CALLERS;
  const start = ['-c', literal(place.worktree), '--', ...argv];
  if (former?.target === place.window) await call(system, server, giveUpName(former));
  const again =
    vacant &&
    (await call(system, server, [
      ['respawn-pane', '-k', '-t', vacant.handle.pane, ...start],
      describe(vacant, PANE_FORMAT),
      DESCRIBE_SERVER,
    ]));
  const isNew = again === undefined || again.stderr.startsWith("can't find pane");
  const outcome = isNew ? await addWindow(system, server, place.window, start) : again;
  const [pane] = parsePanes(server, outcome);
  if (pane === undefined) throw rubbish(outcome.stdout);
  if (pane.isMarked) return { pane };
  const target = ['-t', pane.handle.pane];
  const resize = [`resize-window -t ${pane.windowId} ${SIZE.join(' ')}`, ...RELEASES].join(' ; ');
  const ownWindow = [
    ['set-option', '-w', ...target, 'allow-rename', 'off'],
    ['set-hook', '-w', ...target, 'window-layout-changed', shellCommand(['if-shell', '-F', IS_TINY, resize])],
    ['if-shell', '-F', ...target, IS_TINY, resize],
  ];
  await send(system, server, [
    ['set-option', '-p', ...target, MARK, '1'],
    ['set-option', '-p', ...target, 'remain-on-exit', 'off'],
    alone(pane),
    ...(isNew ? ownWindow : []),
  ]);
  return { pane };
}

/** The session is made if need be, and the server started. */
async function addWindow(system: System, server: Server, window: string, start: Command): Promise<Outcome> {
  const [session, name] = splitWindow(window);
  const options = ['-d', '-P', '-F', PANE_FORMAT, '-n', literal(name), ...start];
  const add = (): Promise<Outcome> =>
    call(system, server, [['new-window', '-t', `=${session}:`, ...options], DESCRIBE_SERVER]);
  const added = await add();
  if (added.exitCode !== 1) return added;
  const isFirst = NO_SERVER.test(added.stderr);
  // A restart of the machine takes the socket's directory.
  if (isFirst && typeof server === 'string') system.disk.makeDirectory(dirname(server));
  const commands = [
    ['new-session', '-s', literal(session), ...SIZE, ...options],
    ['set-option', 'destroy-unattached', 'off'],
    ...(isFirst ? [['set-option', '-s', 'exit-unattached', 'off']] : []),
    DESCRIBE_SERVER,
  ];
  const made = await startSession(system, argumentsOf(server, commands), isFirst);
  return made.stderr.startsWith('duplicate session') ? add() : made;
}

/** Panes end with the systemd unit that started their server, so that gets a scope of its own where one is to be had. */
async function startSession(
  { env: own, programs }: System,
  args: string[],
  isFirst: boolean,
): Promise<Outcome> {
  const hidden = Object.keys(own).filter((name) => !FOR_SERVER.test(name));
  const options = { env: Object.fromEntries(hidden.map((name) => [name, undefined])), timeoutMs: TIMEOUT_MS };
  const scope = ['--user', '--scope', '--quiet', '--collect', '--'];
  const hasScopes =
    isFirst &&
    own.INVOCATION_ID &&
    (await programs.run('systemd-run', [...scope, 'true'], options)).exitCode === 0;
  // systemd-run expands `$` in arguments, or will. An environment's text it leaves alone.
  const env = { ...options.env, FM_START: shellCommand(['exec', 'env', '-u', 'FM_START', 'tmux', ...args]) };
  return hasScopes
    ? programs.run('systemd-run', [...scope, '/bin/sh', '-c', 'eval "`printenv FM_START`"'], {
        ...options,
        env,
      })
    : programs.run('tmux', args, options);
}

/** FirstMate's scripts type into, and close, whichever window has a task's name. */
function giveUpName({ handle, target }: TmuxPane): Command[] {
  const [, name] = splitWindow(target);
  return name.startsWith('fm-') ? [['rename-window', '-t', handle.pane, literal(`was-${name}`)]] : [];
}

/** Keys are otherwise copied between the panes of a window that a person has synchronized. */
function alone({ handle }: TmuxPane): Command {
  return ['set-option', '-p', '-t', handle.pane, 'synchronize-panes', 'off'];
}

function describe({ handle }: TmuxPane, format: string): Command {
  return ['display-message', '-p', '-t', handle.pane, format];
}

/** The session's variables, and those of the server's that it was given after it started. */
async function environment(system: System, window: string): Promise<Environment> {
  const { stdout } = await call(system, CALLERS, [
    ['display-message', '-p', '#{pid}'],
    ['show-environment', '-gs'],
    ['show-environment', '-s', '-t', `=${splitWindow(window)[0]}`],
  ]);
  const pid = Number.parseInt(stdout, 10);
  const atStart = pid ? system.processes.inspect([pid], '/dev/null').get(pid)?.environment : undefined;
  const all = [...stdout.matchAll(/^(\w+)="((?:[^"\\]|\\.)*)"; export /gms)].map(
    ([, name = '', value = '']) => [name, value.replace(/\\(.)/gs, '$1')] as const,
  );
  const given = atStart?.get('PATH') ? all.filter(([name, value]) => atStart.get(name) !== value) : [];
  return { ...Object.fromEntries(given), ...INSIDE };
}

function locate(system: System, places: readonly Place[]): Promise<Location<TmuxPane>>[] {
  const listings = new Map<Server, Promise<Listing>>();
  const listingOf = (server: Server): Promise<Listing> => {
    const listing = listings.get(server) ?? list(system, server, places.length <= MAX_FILTERED ? places : []);
    listings.set(server, listing);
    return listing;
  };
  return places.map(async ({ window, handle }) => {
    if (handle) {
      const found = (await listingOf(handle.server)).byId.get(handle.pane) ?? [];
      return { panes: found.filter((pane) => pane.handle.proof === handle.proof).slice(0, 1) };
    }
    const named = (listing: Listing | undefined): TmuxPane[] =>
      (listing?.byTarget.get(window) ?? []).filter(({ isMarked }) => !isMarked).sort(byAge);
    const panes = named(await listingOf(CALLERS));
    if (panes.length > 0 || !system.env.TMUX) return { panes };
    return { panes: named(await listingOf(DEFAULT).catch(() => undefined)) };
  });
}

function byAge(one: TmuxPane, other: TmuxPane): number {
  return Number(one.handle.pane.slice(1)) - Number(other.handle.pane.slice(1));
}

/** Every pane of the server, and none if it does not run. Given places, it may leave out the others. */
async function list(system: System, server: Server, only: readonly Place[] = []): Promise<Listing> {
  const words = only.map(({ window, handle }) => handle?.pane ?? splitWindow(window)[1]);
  const tests = only.map(
    ({ handle }, index) => `#{==:#{${handle ? 'pane_id' : 'window_name'}},${words[index]}}`,
  );
  const isPlain = words.length > 0 && words.every((word) => /^%?[\w.-]+$/.test(word));
  const filter = isPlain ? ['-f', tests.reduce((either, test) => `#{||:${either},${test}}`)] : [];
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
    const [, pane, windowId = '', pid, inMode, typed, drawn, dead, marked, tty = '', target = ''] =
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
      isDead: dead === '1',
      isMarked: marked === '1',
      server,
      windowId,
      target,
      tty,
    };
  });
}

async function type(system: System, pane: TmuxPane, input: Input): Promise<void> {
  const { server, handle, tty } = pane;
  const press = (...keys: string[]): Command => ['send-keys', '-t', handle.pane, ...keys];
  switch (input.kind) {
    case 'key':
      return void (await send(system, server, [alone(pane), press(input.key)]));
    case 'paste': {
      const buffer = `fm-${process.pid}-${handle.pane}`;
      const load = ['load-buffer', '-b', buffer, '-'];
      const paste = ['paste-buffer', '-p', '-d', '-b', buffer, '-t', handle.pane];
      return void (await send(system, server, [alone(pane), load, paste, press('Enter')], input.text));
    }
    case 'discard':
      return discardInput(tty);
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
  const env = server === DEFAULT ? { TMUX: undefined } : {};
  return programs.run('tmux', argumentsOf(server, commands), {
    input,
    env,
    timeoutMs: TIMEOUT_MS,
    quick: true,
  });
}

function argumentsOf(server: Server, commands: readonly Command[]): string[] {
  const socket = typeof server === 'string' ? ['-S', server] : [];
  // tmux ends a command at any argument that ends in a semicolon, unless that is escaped.
  const chain = commands.flatMap((command) => [';', ...command.map((word) => word.replace(/;$/, '\\;'))]);
  // -u keeps text that is not ASCII intact under LANG=C.
  return ['-u', ...socket, ...chain.slice(1)];
}

/** tmux expands formats in names and directories, and `#(...)` runs a command. */
function literal(text: string): string {
  return text.replace(/#+(?![#[])/g, '$&$&');
}

function rubbish(line: string): Refusal {
  return new Refusal('tmux-failed', `tmux listed ${JSON.stringify(line.slice(0, 80))} for a pane`);
}
