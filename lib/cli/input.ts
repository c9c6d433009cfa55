// What a user gives a verb: the text of a file, and values that have to be of some form.
import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import { hasCode, messageOf, Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { decodeText } from '../system/text.ts';

/** The text of a file that the user named, or of stdin for `-`. */
export async function readInput(
  system: System,
  path: string,
  what: string,
  maxBytes: number,
): Promise<string> {
  return decodeText(await readInputBytes(system, path, what, maxBytes), path);
}

/** The same, byte for byte. It still has to be text. Reading stops as soon as it is too long. */
export async function readInputBytes(
  { cwd }: System,
  path: string,
  what: string,
  maxBytes: number,
): Promise<Buffer> {
  const source = path === '-' ? 'standard input' : path;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(resolve(cwd, path))) {
      size += chunk.length;
      if (size > maxBytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    const cause = hasCode(error, 'ENOENT') ? 'no such file' : messageOf(error);
    throw new Refusal('unreadable-input', `cannot read the ${what} from ${source}: ${cause}`);
  }
  if (size > maxBytes) {
    throw new Refusal(
      'input-too-large',
      `the ${what} in ${source} is over the limit of ${maxBytes / 2 ** 20} MiB`,
    );
  }
  const bytes = Buffer.concat(chunks);
  decodeText(bytes, source);
  return bytes;
}

/** A number option, such as a timeout. */
export function parseNumber(name: string, text: string): number {
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  throw badOption(`--${name} takes a number, not ${JSON.stringify(text)}`);
}

/** The positional that says what a verb is to do, in any letter case. */
export function parseAction<const A extends string>(given: string, actions: readonly A[]): A {
  const action = actions.find((candidate) => candidate === given.toLowerCase());
  if (action !== undefined) return action;
  throw badUsage(`choose one of ${actions.join(', ')}, not ${JSON.stringify(given)}`);
}

/** The value of an option that a verb cannot do without. */
export function required<T extends string>(option: string, value: T | undefined): T {
  if (value?.trim()) return value;
  throw badUsage(`${option} is needed; add --help for more`);
}

export function badUsage(message: string): Refusal {
  return new Refusal('bad-usage', message);
}

export function badOption(message: string): Refusal {
  return new Refusal('bad-option', message);
}
