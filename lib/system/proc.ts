// The process table of Linux, read from /proc.

import fs from 'node:fs';
import { unless } from './errors.ts';
import type { Effort, ProcessDetails, Processes, ProcessInfo } from './processes.ts';
import { descendantsOf, exists } from './processes.ts';
import { isWithin } from './text.ts';

const GONE = ['ENOENT', 'ESRCH'];
const HIDDEN = [...GONE, 'EACCES', 'EPERM'];
const scratch = Buffer.allocUnsafeSlow(64 * 1024);

export function createProcProcesses(): Processes {
  let boot: string | undefined;
  const inspector = new Inspector();
  return {
    self: process.pid,
    user: process.geteuid?.(),
    boot: () => (boot ??= fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()),
    exists,
    get: (pid) => get(pid),
    list: () => inspector.list(),
    terminalDevice: (pid) => `/proc/${pid}/fd/0`,
    descendants,
    arguments: (pid) => readCommandLine(pid).toString().split('\0').filter(Boolean),
    inspect: (pids, ...under) => inspector.inspect(pids, under),
    effort,
    lockIdentity(pid): string | undefined {
      const start = get(pid)?.start;
      const commandLine = readCommandLine(pid).toString('hex');
      return start && commandLine ? `linux-starttime=${start} cmdline-hex=${commandLine}` : undefined;
    },
    signal: (pid, signal) => void unless(['ESRCH'], () => process.kill(pid, signal)),
  };
}

/**
 * A relaunch inspects every process more than once, and most of them sleep throughout. One that has not been on a
 * processor since it was inspected can have changed nothing, which takes one read to show.
 */
class Inspector {
  /** By the list that was just made. It serves one inspection, so that it is never old. */
  private readonly asleep = new Set<number>();
  private readonly seen = new Map<number, { stamp: string; details: ProcessDetails }>();

  list(): ProcessInfo[] {
    this.asleep.clear();
    const table = list(this.asleep);
    for (const pid of this.seen.keys()) if (!this.asleep.has(pid)) this.seen.delete(pid);
    return table;
  }

  inspect(pids: readonly number[], under: string[]): Map<number, ProcessDetails> {
    const found = new Map<number, ProcessDetails>();
    for (const pid of pids) unless(HIDDEN, () => found.set(pid, this.recall(pid, under)));
    this.asleep.clear();
    return found;
  }

  private recall(pid: number, under: string[]): ProcessDetails {
    // Nanoseconds run and waited, and the count of its runs. Some kernels give zeros, or have no such file.
    const runs = this.asleep.has(pid) && unless(HIDDEN, () => readText(`/proc/${pid}/schedstat`));
    if (!runs || runs.startsWith('0 ')) return inspect(pid, under);
    const [stamp, last] = [runs + under.join('\0'), this.seen.get(pid)];
    if (last?.stamp === stamp) return last.details;
    const details = inspect(pid, under);
    // What it holds in those places can be removed without its doing.
    const isElsewhere =
      details.files.length === 0 && !under.some((place) => isWithin(place, details.directory));
    if (isElsewhere) this.seen.set(pid, { stamp, details });
    return details;
  }
}

function list(asleep?: Set<number>): ProcessInfo[] {
  const listPids = (): string[] => fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  const read = (pids: string[]): ProcessInfo[] =>
    pids.flatMap((pid) => unless(HIDDEN, () => get(Number(pid), asleep)) ?? []);
  const pids = listPids();
  const table = read(pids);
  // One that ended meanwhile may have forked first.
  const seen = table.length < pids.length && new Set(pids);
  if (seen) table.push(...read(listPids().filter((pid) => !seen.has(pid))));
  if (!table.some(({ pid }) => pid === process.pid)) throw new Error('/proc does not list our own process');
  return table;
}

function descendants(root: number): ProcessInfo[] {
  // Some kernels are built without these lists.
  if (!fs.existsSync('/proc/thread-self/children')) return descendantsOf(list(), [root]);
  const childrenOf = (pid: number): ProcessInfo[] =>
    (unless(HIDDEN, () => fs.readdirSync(`/proc/${pid}/task`)) ?? [])
      .flatMap(
        (thread) =>
          unless(HIDDEN, () =>
            fs.readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').match(/\d+/g),
          ) ?? [],
      )
      .flatMap((child) => unless(HIDDEN, () => get(Number(child))) ?? []);
  const found = childrenOf(root);
  for (const { pid } of found) found.push(...childrenOf(pid));
  return found;
}

/** A scan reads two files for each process, and `readFileSync` would make two more calls for each. */
function readText(path: string): string {
  const file = fs.openSync(path, 'r');
  try {
    const size = fs.readSync(file, scratch, 0, scratch.length, 0);
    return size < scratch.length ? scratch.toString('utf8', 0, size) : fs.readFileSync(file, 'utf8');
  } finally {
    fs.closeSync(file);
  }
}

/** `asleep` gains the pid if the process has one thread, and that is waiting. */
function get(pid: number, asleep?: Set<number>): ProcessInfo | undefined {
  const stat = unless(GONE, () => readText(`/proc/${pid}/stat`));
  if (!stat) return undefined;
  const nameEnd = stat.lastIndexOf(')');
  const fields = stat.slice(nameEnd + 2).split(' ', 20);
  const [state, parent, group, , terminal, foregroundGroup] = fields;
  const start = fields[19];
  if (start === undefined) throw new Error(`/proc/${pid}/stat is malformed`);
  if (state === 'S' && fields[17] === '1') asleep?.add(pid);
  return {
    pid,
    parent: Number(parent),
    group: Number(group),
    terminal: terminal === '0' ? undefined : terminal,
    foregroundGroup: Number(foregroundGroup),
    state: stateOf(state, Number(fields[17])),
    start,
    name: stat.slice(stat.indexOf('(') + 1, nameEnd),
  };
}

function effort(pids: readonly number[]): Effort {
  const read = (pid: number, name: string): string =>
    unless(HIDDEN, () => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';
  const sum = (texts: string[]): number => texts.reduce((total, text) => total + Number(text), 0);
  // Its own and its ended children's, in hundredths of a second.
  const ticks = pids.flatMap((pid) =>
    read(pid, 'stat')
      .replace(/^.*\) /s, '')
      .split(' ')
      .slice(11, 15),
  );
  const bytes = pids.flatMap((pid) => read(pid, 'io').match(/(?<=^[rw]char: )\d+/gm) ?? []);
  return { cpuMs: sum(ticks) * 10, bytes: sum(bytes) };
}

function stateOf(letter: string | undefined, threads: number): ProcessInfo['state'] {
  // The main thread can end before the others, which may still write.
  if (letter === 'Z' || letter === 'X') return threads > 1 ? 'running' : 'zombie';
  return letter === 'T' || letter === 't' ? 'stopped' : 'running';
}

function inspect(pid: number, under: string[]): ProcessDetails {
  const directory = fs.readlinkSync(`/proc/${pid}/cwd`);
  const variables = `\0${readText(`/proc/${pid}/environ`)}\0`;
  const files = fs
    .readdirSync(`/proc/${pid}/fd`)
    .flatMap((fd) => unless(GONE, () => openFile(pid, fd, under)) ?? []);
  const keys = (): string[] => variables.match(/(?<=^|\0)[^=\0]+(?==)/g) ?? [];
  return { environment: { get: (name) => findVariable(variables, name), keys }, directory, files };
}

/** A scan asks each process on the machine for a variable or two, so the rest are not taken apart. */
function findVariable(variables: string, name: string): string | undefined {
  const start = variables.lastIndexOf(`\0${name}=`);
  const from = start + name.length + 2;
  return start < 0 ? undefined : variables.slice(from, variables.indexOf('\0', from));
}

function openFile(pid: number, fd: string, under: string[]): ProcessDetails['files'][number] | undefined {
  const link = `/proc/${pid}/fd/${fd}`;
  const path = fs.readlinkSync(link);
  // The link's own permission bits show the mode in which the file was opened.
  const isWanted = under.some((place) => isWithin(place, path));
  return isWanted ? { path, writable: (fs.lstatSync(link).mode & 0o200) !== 0 } : undefined;
}

function readCommandLine(pid: number): Buffer {
  return unless(GONE, () => fs.readFileSync(`/proc/${pid}/cmdline`)) ?? Buffer.alloc(0);
}
