import { MAX_HEADER_BYTES, type RecordRef, readInstruction, recordPath } from '../../inbox/records.ts';
import type { Context } from '../../task/home.ts';
import { print, printJson } from '../output.ts';
import { type Entry, entrySchema } from './output.schema.ts';

export function entryOf(
  context: Context,
  id: string,
  ref: RecordRef,
  extent: 'start' | 'whole' = 'start',
): Entry {
  const found = readInstruction(context, id, ref, extent === 'start' ? MAX_HEADER_BYTES : undefined);
  const text = found?.body.toString() ?? '';
  return {
    seq: ref.seq,
    path: recordPath(context, id, ref),
    handled: ref.handled,
    at: found?.at ?? '',
    delivery_id: found?.deliveryId ?? null,
    expect: found?.expect ?? null,
    text: extent === 'start' ? text.slice(0, 200) : text,
  };
}

export function printEntry(entry: Entry, json: boolean): void {
  if (json) printJson(entrySchema, entry);
  else print(entry.path);
}
