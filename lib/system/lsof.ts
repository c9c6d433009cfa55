// What processes have open, as lsof tells it.
import type { ProcessDetails } from './processes.ts';
import { isWithin } from './text.ts';
import type { RunTool } from './tool.ts';

type OpenFiles = Omit<ProcessDetails, 'environment'>;

/** By lsof's field letters: descriptor, access, type and name. */
type OpenFile = Partial<Record<'f' | 'a' | 't' | 'n', string>>;

const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', '\\': '\\' };

/** Leaves out processes that are gone or hidden from us. */
export function readOpenFiles(run: RunTool, pids: readonly number[], under: string): Map<number, OpenFiles> {
  // Our own process is always asked for, to tell an lsof that failed from processes that have gone.
  const args = ['-n', '-P', '-l', '-w', '-F', 'fatn', '-p', [...new Set([process.pid, ...pids])].join(',')];
  const listed = parse(run('/usr/sbin/lsof', args, { LC_ALL: 'C' }).output.toString('latin1'));
  if (!listed.has(process.pid)) throw new Error('lsof does not list our own process');
  const found = new Map<number, OpenFiles>();
  for (const pid of pids) {
    const all = listed.get(pid) ?? [];
    const directory = all.find(({ f, t }) => f === 'cwd' && t === 'DIR');
    const descriptors = all.filter(({ f = '' }) => /^\d/.test(f));
    if (directory === undefined && descriptors.length === 0) continue;
    const files = descriptors
      .map((file) => ({ path: pathOf(file), writable: file.a === 'w' || file.a === 'u' }))
      .filter(({ path }) => isWithin(under, path));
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
