import { join } from 'node:path';
import { type FileInfo, readLine } from '../system/disk.ts';
import { appendStatusLine } from '../task/status-log.ts';
import type { Context } from './home.ts';

const SECOND_NS = 1_000_000_000n;
/** The kernel dates a write by a coarse clock, and touching a new file dates it twice. Closer times are one. */
const TICK_NS = 10_000_000n;

/** `name` is a file in state/, and `found` how it looks now. */
export function isSeen(context: Context, name: string, found: FileInfo): boolean {
  const path = seenPath(context, name);
  const marker = context.disk.stat(path);
  if (marker === undefined || readLine(context.disk, path) !== signatureOf(context, found)) return false;
  // A signature may have whole seconds, so two turns that end in one second would look alike.
  return (
    found.modifiedNs <= marker.modifiedNs + TICK_NS ||
    marker.modifiedNs / SECOND_NS !== found.modifiedNs / SECOND_NS
  );
}

/** How many bytes of a log have been dealt with. One that has been shortened starts again. */
export function seenSize(context: Context, name: string, { size }: FileInfo): number {
  const seen = Number(readLine(context.disk, seenPath(context, name)).split(':')[0]);
  return seen <= size ? seen : 0;
}

/** Call it only once the event is queued, batched or absorbed. Whatever came after `found` stays unseen. */
export function markSeen(context: Context, name: string, found: FileInfo): void {
  const { disk, home } = context;
  const path = seenPath(context, name);
  const signature = signatureOf(context, found);
  if (name.endsWith('.status')) context.host.signals?.noteSeen(context, path, found);
  disk.replace(path, signature);
  const now = disk.stat(join(home.state, name));
  if (now && now.modifiedNs > found.modifiedNs + TICK_NS && signatureOf(context, now) === signature)
    disk.remove(path);
}

/** Appends a line that the supervisor hears of by other means. It hides no wake, and causes none in our watcher. */
export function appendAnnouncedStatus(context: Context, id: string, line: string): void {
  const name = `${id}.status`;
  const path = join(context.home.state, name);
  const before = context.disk.stat(path);
  const wasCurrent = !context.host.watcher && (before === undefined || isSeen(context, name, before));
  const added = appendStatusLine(context, id, line);
  const after = context.disk.stat(path);
  if (wasCurrent && after?.size === (before?.size ?? 0) + added) markSeen(context, name, after);
}

export function signatureOf(context: Context, found: FileInfo): string {
  const time = process.platform === 'darwin' ? exactTime(found) : found.modifiedNs / SECOND_NS;
  return context.host.signals?.signature(context, found) ?? `${found.size}:${time}`;
}

export function exactTime({ modifiedNs }: FileInfo): string {
  return `${modifiedNs / SECOND_NS}.${String(modifiedNs % SECOND_NS).padStart(9, '0')}`;
}

/** Unlike FirstMate we keep the dots of an id: `a.b` and `a_b` would share a marker and wake each other. */
export function seenPath({ home }: Context, name: string): string {
  const suffix = /\.(status|turn-ended(\..*)?)$/;
  return join(home.state, `.seen-${name.replace(suffix, (text) => text.replaceAll('.', '_'))}`);
}
