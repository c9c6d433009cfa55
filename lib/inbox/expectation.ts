import { messageOf, Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { MAX_HEADER_BYTES, readInstruction } from './records.ts';

/** The effect that shows an instruction was carried out. */
export type Expectation =
  | { readonly kind: 'file'; readonly path: string }
  | { readonly kind: 'status'; readonly pattern: RegExp }
  | { readonly kind: 'commit' }
  | { readonly kind: 'cmd'; readonly shell: string };

const MAX_BYTES = 4096;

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
  if (Buffer.byteLength(text) > MAX_BYTES) throw bad(`is over the limit of ${MAX_BYTES} bytes`);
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
  return new Refusal('bad-expectation', `--expect ${rule}`, 'usage');
}
