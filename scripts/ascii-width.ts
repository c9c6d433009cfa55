import { stripVTControlCharacters } from 'node:util';

/** Stands in for string-width under yargs. Our help is ASCII, and Unicode tables take longer to load than Node. */
export default function stringWidth(text: string): number {
  return stripVTControlCharacters(text).length;
}
