import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { Refusal } from './errors.ts';

/** Decodes a file that a person may have saved: the BOM goes, and CRLF becomes LF. */
export function decodeText(bytes: Uint8Array, source: string): string {
  const refusal = (problem: string): Refusal =>
    new Refusal('not-utf8', { problem: `${source} ${problem}`, remedy: 'save it as UTF-8' });
  if (!isUtf8(bytes)) throw refusal('is not UTF-8 text');
  if (bytes.includes(0)) throw refusal('holds NUL bytes');
  return new TextDecoder().decode(bytes).replaceAll('\r\n', '\n');
}

/** The lines that are not blank, trimmed. They may end in LF, CRLF or CR. */
export function filledLines(text: string): string[] {
  return text
    .split(/[\r\n]/)
    .map((line) => line.trim())
    .filter(Boolean);
}

/** Makes text inert on a terminal. Line feeds and tabs stay. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function oneLine(text: string): string {
  return printable(text.trim().replace(/[\t\r\n]+/g, ' '));
}

/** One word for a POSIX shell, quoted only if it needs to be. */
export function shellWord(text: string): string {
  return /^[\w./:@%+,-]+$/.test(text) ? text : shellQuoted(text);
}

export function shellQuoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

export function shellCommand(words: readonly string[]): string {
  return words.map(shellWord).join(' ');
}

/** A token in a URL must reach neither a record nor a message. An ssh login is only a name, and stays. */
export function withoutLogin(text: string): string {
  return text.replace(/(?<=(?<!ssh):\/\/)[^/\s]*@/gi, '');
}

// biome-ignore lint/suspicious/noExplicitAny: another program's JSON, of which we read a field or two
export type ForeignJson = any;

/** Undefined for what is absent or is not JSON. */
export function parseJson(text: string | Buffer | undefined): ForeignJson {
  try {
    return JSON.parse(`${text}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

export function isWithin(directory: string, path: string): boolean {
  return path === directory || path.startsWith(`${directory}/`);
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<K, V>(values: readonly V[], keyOf: (value: V) => K): Map<K, V[]> {
  const groups = new Map<K, V[]>();
  for (const value of values) {
    const group = groups.get(keyOf(value));
    if (group) group.push(value);
    else groups.set(keyOf(value), [value]);
  }
  return groups;
}

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

/** In its largest unit, such as `40s` or `3h`. */
export function formatAge(seconds: number): string {
  const [unit, size] = UNITS.find(([, length]) => seconds >= length) ?? ['s', 1];
  return `${Math.floor(Math.max(0, seconds) / size)}${unit}`;
}

/** The local date and time of day, as `2027-01-02` and `08:54:16`. */
export function localTime(at: string | number): { day: string; time: string } {
  const date = new Date(at);
  const text = new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON() ?? '';
  return { day: text.slice(0, 10), time: text.slice(11, 19) };
}

export function countOf(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The start of someone else's text, to quote in a line of ours. */
export function excerpt(text: string): string {
  return text.length > 300 ? `${oneLine(text.slice(0, 300))}…` : oneLine(text);
}
