// The grammar of state/<id>.meta: `key=value` lines, where duplicates are normal and the last one wins.
import { checkValue } from '../custody/schema.ts';
import { taskRecordSchema } from './task.schema.ts';

export interface MetaLine {
  /** The line's bytes as latin1, without the line feed, so that it can be written back unchanged. */
  readonly raw: string;
  /** Empty for a line without `=`. */
  readonly key: string;
  readonly value: string;
}

export type Meta = readonly MetaLine[];

/** A BOM, CRLF, stray spaces and the key's letter case make no difference to keys and values. */
export function parseMeta(bytes: Buffer): Meta {
  const lines = bytes
    .toString('latin1')
    .replace(/^\xef\xbb\xbf/, '')
    .split('\n');
  if (lines.at(-1) === '') lines.pop();
  return lines.map(parseLine);
}

export function formatMeta(meta: Meta): Buffer {
  return Buffer.from(meta.map(({ raw }) => `${raw}\n`).join(''), 'latin1');
}

/** Empty if the key is absent. */
export function metaValue(meta: Meta, key: string): string {
  return meta.findLast((line) => line.key === key)?.value ?? '';
}

/** A line for each value that is defined. */
export function metaLines(values: Readonly<Record<string, string | undefined>>): MetaLine[] {
  return Object.entries(values).flatMap(([key, value]) => {
    if (value === undefined) return [];
    if (/[\n\r]/.test(value)) throw new Error(`the value of ${key} holds a line break`);
    return [parseLine(Buffer.from(`${key}=${value}`).toString('latin1'))];
  });
}

/** Why the lines are not a task's record, by its schema. They are only looked at, so nothing in them is lost. */
export function schemaProblem(meta: Meta): string | undefined {
  const record: Record<string, string[]> = Object.create(null);
  for (const { key, value } of meta) {
    record[key] ??= [];
    record[key].push(key === 'kind' || key === 'backend' ? value.toLowerCase() : value);
  }
  const checked = checkValue(taskRecordSchema, record);
  if (checked.problem === undefined || checked.error === undefined) return checked.problem;
  const { keyword, instancePath, params } = checked.error;
  const key = params.missingProperty ?? instancePath.split('/')[1];
  if (keyword === 'enum') return `its ${key} ${record[key]} is unknown`;
  if (keyword === 'maxItems' && (key === 'backend' || key === 'endpoint_task_id'))
    return `it has more than one ${key}= line`;
  if (keyword !== 'pattern') return `it needs exactly one ${key}= line with a value`;
  return params.pattern === '^/'
    ? `its ${key}= is not an absolute path`
    : `its ${key}= line holds a control character`;
}

function parseLine(raw: string): MetaLine {
  const text = /[\x80-\xff]/.test(raw) ? Buffer.from(raw, 'latin1').toString() : raw;
  const split = text.indexOf('=');
  if (split < 0) return { raw, key: '', value: '' };
  return { raw, key: text.slice(0, split).trim().toLowerCase(), value: text.slice(split + 1).trim() };
}
