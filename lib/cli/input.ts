import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import { hasCode, messageOf, Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { decodeText } from '../system/text.ts';

/** The text of a file that the user named, or of stdin for `-`. */
export async function readInput(
  { cwd }: System,
  path: string,
  what: string,
  maxBytes: number,
): Promise<string> {
  return decodeText(await readBounded(cwd, path, what, maxBytes), sourceOf(path));
}

/** The same, byte for byte. It still has to be text. */
export async function readInputBytes(
  { cwd }: System,
  path: string,
  what: string,
  maxBytes: number,
): Promise<Buffer> {
  const bytes = await readBounded(cwd, path, what, maxBytes);
  decodeText(bytes, sourceOf(path));
  return bytes;
}

function sourceOf(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** Reading stops as soon as it is too long. */
async function readBounded(cwd: string, path: string, what: string, maxBytes: number): Promise<Buffer> {
  const source = sourceOf(path);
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
  return Buffer.concat(chunks);
}
