// With tracing on, each task has one W3C trace context: `traceparent=` in its record, TRACEPARENT in its worker.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { readLine } from '../system/disk.ts';
import type { Context } from '../task/home.ts';
import { type Meta, metaValue } from '../task/meta.ts';

const CARRIER = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

/** The record's own, or the root of a new trace. The caller's is never taken over. Undefined with tracing off. */
export function chooseTraceparent(context: Context, meta: Meta): string | undefined {
  if (!isTracing(context)) return undefined;
  const recorded = metaValue(meta, 'traceparent');
  const hex = (bytes: number): string => randomBytes(bytes).toString('hex');
  return CARRIER.test(recorded) ? recorded : `00-${hex(16)}-${hex(8)}-01`;
}

/** The supervisor decides as its session starts, and the decision lasts while that session holds the home. */
function isTracing({ disk, home }: Context): boolean {
  const [, session] = /^(\d+) on$/.exec(readLine(disk, join(home.state, '.trace-context-effective'))) ?? [];
  return session !== undefined && session === readLine(disk, join(home.state, '.lock'));
}
