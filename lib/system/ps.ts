// The process table of macOS, read with ps and lsof. Every flag and keyword is in their macOS manual pages.

import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { unless } from './errors.ts';
import type { Effort, ProcessDetails, Processes, ProcessInfo } from './processes.ts';
import { descendantsOf, exists } from './processes.ts';
import type { Environment } from './system.ts';
import { isWithin } from './text.ts';

const TABLE = ['pid', 'ppid', 'pgid', 'tpgid', 'state', 'tty', 'ucomm', 'lstart', 'command'];
// The start time parts the name from the command line, as either may hold spaces.
const ROW = /^ *(\d+) +(\d+) +(\d+) +(-?\d+) +(\S+) +(\S+) +(.*?) *(\w{3} \w{3} +\d+ [\d:]{8} \d{4}) *(.*)$/s;
// Start times in one zone and language, and other text as it is.
const FIXED = { TZ: 'UTC0', LC_TIME: 'C', LC_CTYPE: 'en_US.UTF-8' };
const TRIES = 3;
// Far too short for a pid to be used again, and shorter than the second to which ps gives a start time.
const TABLE_LIFE_MS = 250;

interface Row {
  readonly info: ProcessInfo;
  readonly command: string;
}

/** Each question would cost a program, so one table answers for a moment. The kernel says who has gone since. */
function tableReader(run: RunTool): Record<'read' | 'recent', () => Map<number, Row>> {
  let table = new Map<number, Row>();
  let readAt = -Infinity;
  const read = (): Map<number, Row> => {
    table = readTable(run);
    readAt = performance.now();
    return table;
  };
  return { read, recent: () => (performance.now() - readAt < TABLE_LIFE_MS ? table : read()) };
}

export function createPsProcesses({ TZ }: Environment, run: RunTool = runTool): Processes {
  let boot: string | undefined;
  let ownIdentity: string | undefined;
  const { read, recent } = tableReader(run);
  const rowOf = (pid: number): Row | undefined => askAbout(pid, () => recent().get(pid) ?? read().get(pid));
  const infoOf = (table: Map<number, Row>): ProcessInfo[] => [...table.values()].map(({ info }) => info);
  const lockIdentity = (pid: number): string | undefined =>
    askAbout(pid, () => {
      // Exactly as FirstMate asks, in the caller's own time zone.
      const args = ['-p', `${pid}`, ...columns(['lstart', 'command'])];
      return `${run('/bin/ps', args, { LC_ALL: 'C', TZ }).output}`.trim() || undefined;
    });
  return {
    self: process.pid,
    user: process.geteuid?.(),
    exists,
    boot: () => (boot ??= readBoot(run)),
    get: (pid) => rowOf(pid)?.info,
    list: () => infoOf(read()),
    descendants: (pid) => descendantsOf(infoOf(recent()), [pid]).filter((entry) => exists(entry.pid)),
    arguments: (pid) => splitCommand(rowOf(pid)?.command ?? ''),
    inspect(pids, ...under): Map<number, ProcessDetails> {
      const rows = pids.flatMap((pid) => rowOf(pid) ?? []);
      const commands = new Map(rows.map(({ info, command }) => [info.pid, command]));
      return inspect(run, commands, under);
    },
    terminalDevice: (pid) => `/dev/${rowOf(pid)?.info.terminal}`,
    effort(pids): Effort {
      const times =
        pids.length === 0
          ? []
          : linesOf(run('/bin/ps', ['-p', pids.join(), ...columns(['time'])], FIXED).output);
      const seconds = times.map((time) =>
        time.split(':').reduce((total, part) => total * 60 + Number.parseFloat(part), 0),
      );
      return { cpuMs: seconds.reduce((total, each) => total + each * 1000, 0), bytes: 0 };
    },
    lockIdentity(pid): string | undefined {
      if (pid !== process.pid) return lockIdentity(pid);
      ownIdentity ??= lockIdentity(pid);
      return ownIdentity;
    },
    signal: (pid, signal) => void unless(['ESRCH'], () => process.kill(pid, signal)),
  };
}

/** Only the kernel can say that a process is gone: a silent ps may have failed. */
function askAbout<T>(pid: number, ask: () => T | undefined): T | undefined {
  for (let tries = 0; exists(pid); tries++) {
    if (tries === TRIES) throw new Error(`ps does not show pid ${pid}, which exists`);
    const answer = ask();
    if (answer !== undefined) return answer;
  }
  return undefined;
}

function readBoot(run: RunTool): string {
  // Not kern.boottime, which moves when the clock is set.
  const id = `${run('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid'], {}).output}`.trim();
  if (id === '') throw new Error('sysctl does not name this boot');
  return id;
}

function readTable(run: RunTool): Map<number, Row> {
  const { pid: tool, output } = run('/bin/ps', ['-ww', '-A', ...columns(TABLE)], FIXED);
  const table = new Map(
    linesOf(output)
      .map(parseRow)
      .map((row) => [row.info.pid, row]),
  );
  if (!table.has(process.pid)) throw new Error('ps does not list our own process');
  table.delete(tool);
  return table;
}

/** ps joins arguments with spaces. Those in the paths of a program and its script are found again on the disk. */
function splitCommand(command: string): string[] {
  const words = command === '' ? [] : command.split(' ');
  const isFile = (path: string): boolean =>
    unless(['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP', 'ENAMETOOLONG'], () =>
      statSync(path).isFile(),
    ) ?? false;
  for (const at of [0, 1]) {
    if (!words[at]?.startsWith('/')) continue;
    const paths = words.slice(at, at + 12).map((_, more) => words.slice(at, at + more + 1).join(' '));
    const last = paths.findIndex(isFile);
    if (last > 0) words.splice(at, last + 1, paths[last] ?? '');
  }
  return words;
}

function parseRow(line: string): Row {
  const [, pid, parent, group, foregroundGroup, state = '', tty = '', name = '', start, command = ''] =
    ROW.exec(line) ?? [];
  if (start === undefined) throw new Error(`ps listed ${JSON.stringify(line.slice(0, 80))} for a process`);
  const terminal = tty.startsWith('?') ? undefined : tty;
  const info = {
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    terminal,
    foregroundGroup: terminal === undefined ? -1 : Number(foregroundGroup),
    state: stateOf(state),
    start,
    name,
  };
  return { info, command };
}

function stateOf(letters: string): ProcessInfo['state'] {
  if (letters.startsWith('Z')) return 'zombie';
  return letters.startsWith('T') ? 'stopped' : 'running';
}

function inspect(run: RunTool, commands: Map<number, string>, under: string[]): Map<number, ProcessDetails> {
  if (commands.size === 0) return new Map();
  const open = readOpenFiles(run, [...commands.keys()], under);
  const environments = readEnvironments(run, [...open.keys()], TRIES, commands);
  const details = [...open].flatMap(([pid, files]) => {
    const environment = environments.get(pid);
    return environment ? [[pid, { ...files, environment }] as const] : [];
  });
  return new Map(details);
}

/** ps prints the environment straight after the arguments, so those are read apart and cut off. For Apple's own programs it prints none. */
function readEnvironments(
  run: RunTool,
  pids: number[],
  tries: number,
  known?: Map<number, string>,
): Map<number, Map<string, string>> {
  if (pids.length === 0) return new Map();
  const commands = known ?? readCommands(run, pids);
  const found = new Map<number, Map<string, string>>();
  const changed: number[] = [];
  for (const [pid, text] of readCommands(run, pids, ['-E'])) {
    const command = commands.get(pid);
    if (command !== undefined && text.startsWith(command))
      found.set(pid, parseEnvironment(text.slice(command.length)));
    else if (tries > 1) changed.push(pid);
    // A process that keeps rewriting its arguments is still reported, as nobody's.
    else found.set(pid, new Map());
  }
  return new Map([...found, ...readEnvironments(run, changed, tries - 1)]);
}

/** Variables are parted by a mere space, so a value is taken to end before the next ` NAME=`. */
function parseEnvironment(text: string): Map<string, string> {
  const entries = text.split(/ (?=[A-Za-z_][\w.%-]*=)/).slice(1);
  return new Map(entries.map((entry) => [entry.slice(0, entry.indexOf('=')), entry.replace(/^[^=]*=/, '')]));
}

/** Our own process is always asked for, to tell a ps that failed from processes that have gone. */
function readCommands(run: RunTool, pids: readonly number[], flags: string[] = []): Map<number, string> {
  const selection = ['-p', [process.pid, ...pids].join(',')];
  const { output } = run('/bin/ps', ['-ww', ...flags, ...selection, ...columns(['pid', 'command'])], FIXED);
  const rows = linesOf(output).map((line) => /^ *(\d+) +(.*)$/s.exec(line) ?? []);
  const commands = new Map(rows.map(([, pid, command = '']) => [Number(pid), command]));
  if (!commands.has(process.pid)) throw new Error('ps does not list our own process');
  if (!pids.includes(process.pid)) commands.delete(process.pid);
  return commands;
}

function columns(keywords: string[]): string[] {
  return keywords.flatMap((keyword) => ['-o', `${keyword}=`]);
}

function linesOf(output: Buffer): string[] {
  return `${output}`.split('\n').filter(Boolean);
}

// What processes have open, as lsof tells it.

type OpenFiles = Omit<ProcessDetails, 'environment'>;

/** By lsof's field letters: descriptor, access, type and name. */
type OpenFile = Partial<Record<'f' | 'a' | 't' | 'n', string>>;

const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', '\\': '\\' };

/** Leaves out processes that are gone or hidden from us. */
function readOpenFiles(run: RunTool, pids: readonly number[], under: string[]): Map<number, OpenFiles> {
  // Our own process is always asked for, to tell an lsof that failed from processes that have gone.
  const args = ['-n', '-P', '-l', '-w', '-F', 'fatn', '-p', [...new Set([process.pid, ...pids])].join(',')];
  const listed = parse(run('/usr/sbin/lsof', args, { LC_ALL: 'C' }).output.toString('latin1'));
  if (!listed.has(process.pid)) throw new Error('lsof does not list our own process');
  const found = new Map<number, OpenFiles>();
  for (const pid of pids) {
    const all = listed.get(pid) ?? [];
    const directory = all.find(({ f, t }) => f === 'cwd' && t === 'DIR');
    // A descriptor above 9999 is printed as a star and its last three digits.
    const descriptors = all.filter(({ f = '' }) => /^\*?\d/.test(f));
    if (directory === undefined && descriptors.length === 0) continue;
    const files = descriptors
      .map((file) => ({ path: pathOf(file), writable: file.a === 'w' || file.a === 'u' }))
      .filter(({ path }) => under.some((place) => isWithin(place, path)));
    found.set(pid, { directory: pathOf(directory ?? {}), files });
  }
  return found;
}

/** One field a line. `p` begins a process, and `f` begins one of its files. */
function parse(text: string): Map<number, OpenFile[]> {
  const listed = new Map<number, OpenFile[]>();
  let files: OpenFile[] = [];
  for (const line of text.split('\n')) {
    const [field, value] = [line.charAt(0), line.slice(1)];
    if (field === 'p') {
      files = [];
      listed.set(Number(value), files);
    } else if (field === 'f') files.push({ f: value });
    else Object.assign(files.at(-1) ?? {}, { [field]: value });
  }
  return listed;
}

/** In the C locale, lsof escapes every byte that is not printable ASCII. */
function pathOf({ n: name = '' }: OpenFile): string {
  const bytes = name.replace(/\\(?:x([0-9a-f]{2})|([bfnrt\\]))/g, (_escape, hex, letter) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : `${ESCAPES[letter]}`,
  );
  return Buffer.from(bytes, 'latin1').toString();
}

/** Runs one of the system's own tools. Exit 1 is an answer: ps and lsof use it for a pid that is gone. */
export type RunTool = (path: string, args: string[], env: Environment) => { pid: number; output: Buffer };

const TIMEOUT_MS = 30_000;

export const runTool: RunTool = (path, args, env) => {
  // Started in /, so that the tool itself is never a process at work in a worktree.
  const options = { env, cwd: '/', timeout: TIMEOUT_MS, killSignal: 'SIGKILL', maxBuffer: 2 ** 28 } as const;
  const { pid, error, status, signal, stdout, stderr } = spawnSync(path, args, options);
  if (error === undefined && (status === 0 || (status === 1 && stderr.length === 0)))
    return { pid, output: stdout };
  throw new Error(
    `${path} failed: ${error?.message ?? (`${stderr}`.trim() || (signal ?? `exit ${status}`))}`,
  );
};
