// state/<id>.inbox/NNN.msg: one instruction each. The worker acknowledges one by moving it into handled/.
import { messageOf, Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';

export interface RecordRef {
  readonly name: string;
  readonly seq: number;
  readonly handled: boolean;
}

export interface Headers {
  readonly at: string;
  readonly deliveryId: string | undefined;
  readonly expect: string | undefined;
  /** News that waited for the worker's next instruction, and asks for nothing. */
  readonly notice?: string | undefined;
  /** Only FirstMate's scripts write it. */
  readonly delivery?: string;
}

export interface Instruction extends Headers {
  readonly body: Buffer;
}

/** The effect that shows an instruction was carried out. */
export type Expectation =
  | { readonly kind: 'file'; readonly path: string }
  | { readonly kind: 'status'; readonly pattern: RegExp }
  | { readonly kind: 'commit' }
  | { readonly kind: 'cmd'; readonly shell: string };

export const MAX_HEADER_BYTES = 8192;
const MAX_EXPECTATION_BYTES = 4096;

export function recordPath({ home }: Context, id: string, { name, handled }: Omit<RecordRef, 'seq'>): string {
  return handled ? taskPath(home, id, 'inbox', 'handled', name) : taskPath(home, id, 'inbox', name);
}

/** Oldest first. */
export function listPending({ disk, home }: Context, id: string): RecordRef[] {
  return refsOf(disk.list(taskPath(home, id, 'inbox')), false);
}

/** Those that a worker is rung and recovered for: not one that asks for no answer, or that has a read receipt. */
export function listAwaited(context: Context, id: string): RecordRef[] {
  return listPending(context, id).filter(
    (ref) =>
      context.disk.stat(taskPath(context.home, id, 'inbox', '.read', ref.name)) === undefined &&
      readInstruction(context, id, ref, MAX_HEADER_BYTES)?.delivery !== 'fire-and-forget',
  );
}

export function listHandled({ disk, home }: Context, id: string): RecordRef[] {
  return refsOf(disk.list(taskPath(home, id, 'inbox', 'handled')), true);
}

/** Oldest first. The inbox is read before handled/, so that a record on its way there is not missed. */
export function listRecords(context: Context, id: string): RecordRef[] {
  const pending = listPending(context, id);
  const handled = listHandled(context, id);
  const moved = new Set(handled.map(({ name }) => name));
  const stillPending = pending.filter((ref) => !moved.has(ref.name) || exists(context, id, ref));
  return [...handled, ...stillPending].sort((one, other) => one.seq - other.seq);
}

export function recordName(seq: number): string {
  return `${String(seq).padStart(3, '0')}.msg`;
}

/** Where the record is now. */
export function locateRecord(context: Context, id: string, name: string): RecordRef | undefined {
  return [refOf(name, false), refOf(name, true)].find((ref) => exists(context, id, ref));
}

/** The record that a user named as `7`, `007` or `007.msg`. */
export function requireRecord(context: Context, id: string, given: string): RecordRef {
  const digits = /^(\d{1,15})(\.msg)?$/.exec(given)?.[1];
  if (digits === undefined)
    throw new Refusal('bad-sequence', `${JSON.stringify(given)} is not a record number`);
  const found =
    locateRecord(context, id, recordName(Number(digits))) ?? locateRecord(context, id, `${digits}.msg`);
  if (found) return found;
  throw new Refusal(
    'unknown-record',
    `task ${id} has no record ${given}; \`fm-task-inbox list ${id} --all\` lists them`,
  );
}

export function acknowledge(context: Context, id: string, name: string): RecordRef {
  const handled = refOf(name, true);
  context.disk.makeDirectory(taskPath(context.home, id, 'inbox', 'handled'));
  context.disk.rename(recordPath(context, id, { name, handled: false }), recordPath(context, id, handled));
  return handled;
}

/** Reads up to `maxBytes` of a record, following it if the worker has just moved it. */
export function readInstruction(
  context: Context,
  id: string,
  ref: Omit<RecordRef, 'seq'>,
  maxBytes?: number,
): Instruction | undefined {
  const read = (path: string): Buffer | undefined =>
    maxBytes === undefined ? context.disk.read(path) : context.disk.readRange(path, 0, maxBytes);
  const bytes =
    read(recordPath(context, id, ref)) ?? read(recordPath(context, id, { ...ref, handled: true }));
  return bytes && parseInstruction(bytes);
}

export function formatInstruction({ at, deliveryId, expect, notice, body }: Instruction): Buffer {
  const headers = Object.entries({ schema: 'fm-task-inbox.v1', at, delivery_id: deliveryId, expect, notice });
  const lines = headers.flatMap(([key, value]) => (value === undefined ? [] : `${key}=${value}\n`));
  return Buffer.concat([Buffer.from(`${lines.join('')}--\n`), body]);
}

/** A file that someone dropped in without headers is all body. */
export function parseInstruction(bytes: Buffer): Instruction {
  const separator = /(^|\n)-- *\r?\n/.exec(bytes.toString('latin1', 0, MAX_HEADER_BYTES));
  const headers = bytes.toString('utf8', 0, separator?.index ?? 0).split('\n');
  const header = (key: string): string | undefined =>
    headers
      .find((line) => line.startsWith(`${key}=`))
      ?.slice(key.length + 1)
      .trim();
  const body = bytes.subarray(separator ? separator.index + separator[0].length : 0);
  const delivery = header('delivery');
  return {
    at: header('at') ?? '',
    deliveryId: header('delivery_id'),
    expect: header('expect'),
    ...(delivery && { delivery }),
    body,
  };
}

function refOf(name: string, handled: boolean): RecordRef {
  return { name, seq: Number.parseInt(name, 10), handled };
}

function refsOf(names: readonly string[], handled: boolean): RecordRef[] {
  const records = names.filter((name) => /^\d+\.msg$/.test(name));
  return records.map((name) => refOf(name, handled)).sort((one, other) => one.seq - other.seq);
}

function exists(context: Context, id: string, ref: RecordRef): boolean {
  return context.disk.stat(recordPath(context, id, ref)) !== undefined;
}

/** What a record expects. A header that was spoilt by hand expects something that never comes. */
export function readExpectation(context: Context, id: string, name: string): Expectation | undefined {
  const text = readInstruction(context, id, { name, handled: false }, MAX_HEADER_BYTES)?.expect;
  try {
    return text === undefined ? undefined : parseExpectation(text);
  } catch {
    return { kind: 'status', pattern: /(?!)/ };
  }
}

export function parseExpectation(text: string): Expectation {
  const [, kind, value = ''] = /^(file|status|cmd):(.+)$/.exec(text.trim()) ?? [];
  if (Buffer.byteLength(text) > MAX_EXPECTATION_BYTES)
    throw bad(`is over the limit of ${MAX_EXPECTATION_BYTES} bytes`);
  if (text.trim() === 'commit') return { kind: 'commit' };
  if (kind === 'file') return { kind, path: value };
  if (kind === 'cmd') return { kind, shell: value };
  if (kind !== 'status') throw bad('is one line: file:<path>, status:<regex>, commit or cmd:<shell>');
  try {
    return { kind, pattern: new RegExp(value) };
  } catch (error) {
    throw bad(`has a faulty pattern: ${messageOf(error)}`);
  }
}

function bad(rule: string): Refusal {
  return new Refusal('bad-expectation', `--expect ${rule}`);
}
