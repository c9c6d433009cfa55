import { createReadStream } from 'node:fs';
import { hasCode, messageOf, Refusal } from '../system/errors.ts';
import { decodeText } from '../system/text.ts';

/** The text of a file that the user named, or of stdin for `-`. */
export async function readInput(path: string, what: string, maxBytes: number): Promise<string> {
  return decodeText(await readInputBytes(path, what, maxBytes), path);
}

/** The same, byte for byte. Reading stops as soon as it is too long. */
export async function readInputBytes(path: string, what: string, maxBytes: number): Promise<Buffer> {
  const source = path === '-' ? 'standard input' : path;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > maxBytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    const cause = hasCode(error, 'ENOENT') ? 'no such file' : messageOf(error);
    throw new Refusal('unreadable-input', `cannot read the ${what} from ${source}: ${cause}`, 'usage');
  }
  if (size > maxBytes) {
    throw new Refusal(
      'input-too-large',
      `the ${what} in ${source} is over the limit of ${maxBytes / 2 ** 20} MiB`,
      'usage',
    );
  }
  const bytes = Buffer.concat(chunks);
  decodeText(bytes, source);
  return bytes;
}
