// herdr, through its socket. After a restart it brings panes back under their old ids, may give an id to another
// pane, and resumes agents by itself. So an id alone is never acted on, and we never start its server.
import { once } from 'node:events';
import { createConnection, type Socket } from 'node:net';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { parseJson } from '../custody/schema.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import type { Environment, System } from '../system/system.ts';
import { isWithin } from '../system/text.ts';
import { herdrAnswerSchema, type PaneInfo, type Results } from './herdr.schema.ts';
import {
  discardInput,
  type Input,
  type Lines,
  type Location,
  type Opening,
  type Pane,
  type Place,
  type ReadOptions,
  splitWindow,
  type Terminal,
} from './terminal.ts';

interface HerdrPane extends Pane {
  readonly server: Server;
  readonly info: PaneInfo;
  /** Its tab still has the task's name. */
  readonly isNamed: boolean;
}

interface Server {
  readonly session: string;
  readonly socket: string;
}

type Snapshot = Results['snapshot'];

/** Which part of its result each method is called for. */
const PARTS = {
  'session.snapshot': 'snapshot',
  'workspace.create': 'root_pane',
  'layout.apply': 'layout',
  'tab.rename': 'type',
  'pane.get': 'pane',
  'pane.process_info': 'process_info',
  'pane.read': 'read',
  'pane.send_input': 'type',
  'pane.clear_agent_authority': 'type',
  'pane.close': 'type',
  'notification.show': 'type',
} as const;
type Method = keyof typeof PARTS;
type Result<M extends Method> = Results[(typeof PARTS)[M]];

const SESSION = /^(?!\.\.?$)[\w.-]+$/;
/** In place of a pane's id, until the pane is open. */
const UNOPENED = 'new';
const WORKSPACE = 'firstmate';
const TIMEOUT_MS = 10_000;

export const HERDR: Terminal<HerdrPane> = {
  open,
  locate,
  type,
  read,
  close: (_system, pane) => close(pane),
  attach(env, { server: { socket }, info }): string[] {
    const isInside = env.HERDR_SOCKET_PATH === socket;
    const show = isInside ? ['tab', 'focus', info.tab_id] : ['terminal', 'attach', info.terminal_id];
    return ['env', '-u', 'HERDR_SESSION', `HERDR_SOCKET_PATH=${socket}`, 'herdr', ...show];
  },
  forgetAgent,
  async announce(_system, { server }, body): Promise<void> {
    await call(server, 'notification.show', { title: 'fm-custody', body });
  },
  program: { name: 'herdr', flag: '--version', least: '0.8' },
  surrounds: (env) => env.HERDR_ENV === '1',
  choosePlace,
  placeProblem({ window }): string | undefined {
    const [session, pane] = splitWindow(window);
    return window.includes(':') && SESSION.test(session) && pane
      ? undefined
      : 'its window= is not <session>:<pane id>';
  },
  variables: ['ENV', 'SESSION', 'SOCKET_PATH', 'BIN_PATH', 'WORKSPACE_ID', 'TAB_ID', 'PANE_ID'].map(
    (name) => `HERDR_${name}`,
  ),
  // Start-up files that would start herdr look for this.
  environment: async () => ({ HERDR_ENV: '1' }),
  serviceEnvironment: ({ XDG_CONFIG_HOME }) => ({ XDG_CONFIG_HOME }),
};

async function choosePlace({ env }: System): Promise<Lines> {
  const session = env.HERDR_SESSION || 'default';
  if (!SESSION.test(session))
    throw new Refusal(
      'unsupported-backend',
      `HERDR_SESSION is ${JSON.stringify(session)}, which is no session's name`,
    );
  const window = `${session}:${UNOPENED}`;
  await call(serverOf(env, { window }), 'session.snapshot', {});
  return { window, backend: 'herdr' };
}

/** A task that has a pane stays with its server, whichever one the caller is in. */
function serverOf(env: Environment, { window, handle }: Pick<Place, 'window' | 'handle'>): Server {
  const [session, pane] = splitWindow(window);
  const base = join(env.XDG_CONFIG_HOME || join(env.HOME ?? '/', '.config'), 'herdr');
  const usual = join(base, session === 'default' ? '' : `sessions/${session}`, 'herdr.sock');
  const callers = pane === UNOPENED && session === (env.HERDR_SESSION || 'default') && env.HERDR_SOCKET_PATH;
  return { session, socket: handle?.server ?? (callers || usual) };
}

async function open(
  { env }: System,
  place: Place,
  { argv, vacant, former }: Opening<HerdrPane>,
): Promise<{ pane: HerdrPane; lines: Lines }> {
  const server = serverOf(env, place);
  // Without HERDR_ENV an agent reports no session to herdr, which then has nothing to resume.
  const root = { type: 'pane', cwd: place.worktree, command: ['/usr/bin/env', '-u', 'HERDR_ENV', ...argv] };
  const where = await chooseWorkspace(env, server, place, vacant ?? former);
  const layout = await call(server, 'layout.apply', { ...where, tab_label: labelOf(place), root });
  const info = await call(server, 'pane.get', { pane_id: layout.root.pane_id });
  const { shell_pid: pid } = await call(server, 'pane.process_info', { pane_id: info.pane_id });
  if (!pid) throw new Refusal('herdr-failed', `herdr shows no process in the new pane ${info.pane_id}`);
  // Only now, since a workspace goes with its last pane. A pane that stays is in nobody's way.
  if (vacant) await close(vacant).catch(() => {});
  if (former?.isNamed)
    await actOn(former, 'tab.rename', { tab_id: former.info.tab_id, label: `was-${labelOf(place)}` }).catch(
      () => {},
    );
  const lines = {
    window: `${server.session}:${info.pane_id}`,
    herdr_session: server.session,
    herdr_workspace_id: info.workspace_id,
    herdr_tab_id: info.tab_id,
    herdr_pane_id: info.pane_id,
  };
  return { pane: paneOf(server, info, pid, true), lines };
}

/** That of the task's last pane, the caller's, or the crew's own. A new one comes with a tab, which ours replaces. */
async function chooseWorkspace(
  env: Environment,
  server: Server,
  { worktree }: Place,
  last: HerdrPane | undefined,
): Promise<{ workspace_id: string } | { tab_id: string }> {
  const { panes, workspaces } = await call(server, 'session.snapshot', {});
  const { workspace_id } =
    panes.find(({ terminal_id }) => terminal_id === last?.handle.proof) ??
    panes.find(({ pane_id }) => pane_id === env.HERDR_PANE_ID && server.socket === env.HERDR_SOCKET_PATH) ??
    workspaces.find(({ label }) => label === WORKSPACE) ??
    {};
  if (workspace_id !== undefined) return { workspace_id };
  return { tab_id: (await call(server, 'workspace.create', { label: WORKSPACE, cwd: worktree })).tab_id };
}

function locate(system: System, places: readonly Place[]): Promise<Location<HerdrPane>>[] {
  const snapshots = new Map<string, Promise<Snapshot>>();
  return places.map(async (place) => {
    if (place.handle === undefined && splitWindow(place.window)[1] === UNOPENED) return { panes: [] };
    const server = serverOf(system.env, place);
    const snapshot = snapshots.get(server.socket) ?? call(server, 'session.snapshot', {});
    snapshots.set(server.socket, snapshot);
    return findIn(server, await snapshot, {
      ...place,
      worktree: system.disk.realPath(place.worktree) ?? place.worktree,
    });
  });
}

async function findIn(server: Server, { panes, tabs }: Snapshot, place: Place): Promise<Location<HerdrPane>> {
  const { handle, window, worktree } = place;
  const isNamed = (info: PaneInfo): boolean =>
    tabs.some(({ tab_id, label }) => tab_id === info.tab_id && label === labelOf(place));
  const isInWorktree = ({ cwd, foreground_cwd }: PaneInfo): boolean =>
    [cwd, foreground_cwd].some((path) => path && isWithin(worktree, path));
  // FirstMate opens its panes in the project, so one sign has to do for those.
  const hasSigns = (info: PaneInfo): boolean =>
    handle ? isNamed(info) && isInWorktree(info) : isNamed(info) || isInWorktree(info);
  const id = handle?.pane ?? splitWindow(window)[1];
  const proven = panes.find(({ terminal_id }) => terminal_id === handle?.proof);
  const own = proven ?? panes.find((info) => info.pane_id === id && hasSigns(info));

  const resumable = proven
    ? []
    : panes.filter((info) => info.agent_session && (info === own || isInWorktree(info)));
  let found: HerdrPane[] = [];
  for (const info of new Set([...resumable, ...(own ? [own] : [])])) {
    const { pane_id } = info;
    const { shell_pid: pid, foreground_process_group_id: group } =
      (await call(server, 'pane.process_info', { pane_id }).catch(ifNoPane)) ?? {};
    // Its command is typed into a new shell, which may take a while to read it.
    if (resumable.includes(info) && (!pid || !group || group === pid))
      return {
        panes: [],
        doubt: `herdr may be about to resume an agent in ${pane_id}; if it does not, close that pane`,
      };
    if (!pid) return { panes: [], doubt: `herdr shows no process in ${pane_id}` };
    if (info === own) found = [paneOf(server, info, pid, isNamed(info))];
  }
  return { panes: found };
}

function paneOf(server: Server, info: PaneInfo, pid: number, isNamed: boolean): HerdrPane {
  const handle = { terminal: 'herdr', server: server.socket, pane: info.pane_id, proof: info.terminal_id };
  const showsTurn = info.agent_status === 'working' || info.agent_status === 'blocked';
  return { handle, pid, server, info, isNamed, showsTurn, resumesAgent: Boolean(info.agent_session) };
}

function labelOf({ id }: Place): string {
  return `fm-${id}`;
}

async function type({ processes }: System, pane: HerdrPane, input: Input): Promise<void> {
  if (input.kind === 'discard') return discardInput(processes.terminalDevice(pane.pid));
  // herdr pastes what it is given, in which a control character could end the paste and go on as keys.
  const params =
    input.kind === 'paste'
      ? { text: input.text.replace(/[^\P{Cc}\n\t]/gu, ''), keys: ['enter'] }
      : { keys: [input.key.replace(/^C-/, 'ctrl+')] };
  await actOn(pane, 'pane.send_input', { pane_id: pane.handle.pane, ...params });
}

async function read(
  _system: System,
  panes: readonly HerdrPane[],
  { styled, history = 0 }: ReadOptions,
): Promise<Map<HerdrPane, string>> {
  const screens = panes.map(async (pane): Promise<[HerdrPane, string][]> => {
    const { pane_id, scroll } = pane.info;
    // `visible` follows a person's scrolling, and a read as plain text may scroll the agent with mouse events.
    const params = {
      pane_id,
      source: 'recent',
      format: 'ansi',
      lines: (scroll?.viewport_rows ?? 50) + history,
    };
    const shown = await call(pane.server, 'pane.read', params).catch(ifNoPane);
    if (shown === undefined) return [];
    // herdr leaves out the blank rows at the bottom, and the end of the last row with them.
    const text = `${shown.text.replaceAll('\r\n', '\n')}\n`;
    return [[pane, styled ? text : stripVTControlCharacters(text).replace(/ +$/gm, '')]];
  });
  return new Map((await Promise.all(screens)).flat());
}

/** Under a subshell, such as treehouse's, herdr goes on believing an integration's last report for ever. */
async function forgetAgent({ clock }: System, pane: HerdrPane): Promise<void> {
  // Only a later number is heeded. Some integrations count microseconds, and some nanoseconds.
  for (const seq of [clock.now() * 1e3, clock.now() * 1e6])
    await actOn(pane, 'pane.clear_agent_authority', { pane_id: pane.handle.pane, seq: Math.floor(seq) });
}

async function close(pane: HerdrPane): Promise<void> {
  await actOn(pane, 'pane.close', { pane_id: pane.handle.pane }).catch(ifNoPane);
}

/**
 * A server gives no id out twice. The request's connection is made before the pane is checked, so it can only
 * reach the server that had this pane when it was located and has it still.
 */
async function actOn({ server, handle }: HerdrPane, method: Method, params: object): Promise<void> {
  const connection = await connect(server);
  try {
    const { terminal_id } = await call(server, 'pane.get', { pane_id: handle.pane });
    if (terminal_id !== handle.proof)
      throw new NoPane(`herdr has restarted, so ${handle.pane} is another pane now`);
    await ask(connection, method, params);
  } finally {
    connection.destroy();
  }
}

class NoPane extends Refusal {
  constructor(message: string) {
    super('herdr-failed', message);
  }
}

function ifNoPane(error: unknown): undefined {
  if (!(error instanceof NoPane)) throw error;
}

async function call<M extends Method>(server: Server, method: M, params: object): Promise<Result<M>> {
  return ask(await connect(server), method, params);
}

/** A server that is down is no proof that its panes are gone: they come back with it. */
async function connect({ session, socket }: Server): Promise<Socket> {
  const connection = createConnection({ path: socket, signal: AbortSignal.timeout(TIMEOUT_MS) });
  // A failure reaches whoever reads the connection.
  connection.on('error', () => {});
  await once(connection, 'connect').catch((error) => {
    const remedy = `start it with \`herdr --session ${session}\``;
    throw new Refusal('herdr-failed', `herdr does not answer (${messageOf(error)}); ${remedy}`);
  });
  return connection;
}

/** A connection takes one request, and closes after its answer. */
async function ask<M extends Method>(connection: Socket, method: M, params: object): Promise<Result<M>> {
  const failure = (problem: string): Refusal => new Refusal('herdr-failed', `herdr's ${method} ${problem}`);
  connection.write(`${JSON.stringify({ id: 'fm', method, params })}\n`);
  const chunks = await connection.toArray().catch((error) => {
    throw failure(error.name === 'AbortError' ? 'did not answer in time' : `failed: ${messageOf(error)}`);
  });
  const answer = parseJson(herdrAnswerSchema, Buffer.concat(chunks));
  if (answer.problem !== undefined) throw failure(`gave an answer that is not understood: ${answer.problem}`);
  const { result, error } = answer.value;
  if (error?.code === 'pane_not_found') throw new NoPane(`herdr says: ${error.message}`);
  const part = result?.[PARTS[method]];
  if (part === undefined) throw failure(`failed: ${error?.message ?? `its answer has no ${PARTS[method]}`}`);
  return part as Result<M>;
}
