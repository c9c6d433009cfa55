import type { FileInfo } from '../system/disk.ts';
import { readLine } from '../system/disk.ts';
import type { Context } from '../task/home.ts';
import type { HostSignals } from '../task/host.ts';
import { exactTime, seenPath, seenSize } from '../task/seen.ts';
import { isFork } from './lineage.ts';
import { findSessionLogs } from './session-logs.ts';
import { hasTurnEndHook } from './worktree-hooks.ts';

export const SIGNALS: HostSignals = {
  turnEndsCarryGeneration: isFork,
  marksTurnEnds: hasTurnEndHook,
  findLogs: findSessionLogs,
  signature: (context, found) =>
    isFork(context) ? `${found.inode}:${found.size}:${exactTime(found)}` : undefined,
  noteSeen(context, marker, { size, device, inode }): void {
    if (isFork(context)) context.disk.replace(`${marker}.offset`, `${size}@${device}:${inode}`);
  },
};

/** How many bytes of a status log have been dealt with. A replaced or shortened log starts again. */
export function seenOffset(context: Context, name: string, found: FileInfo): number {
  if (!isFork(context)) return seenSize(context, name, found);
  const offset = recordedOffset(context, seenPath(context, name), found);
  return offset <= found.size ? offset : 0;
}

function recordedOffset(context: Context, path: string, found: FileInfo): number {
  const fields = readLine(context.disk, path).split(':');
  const [, offset, identity] = /^(\d+)@(.+)$/.exec(readLine(context.disk, `${path}.offset`)) ?? [];
  if (identity !== undefined) return identity === `${found.device}:${found.inode}` ? Number(offset) : 0;
  return fields[0] === String(found.inode) ? Number(fields[1]) : 0;
}
