// A notice is saved together with its cause and delivered afterwards, so that a crash cannot lose it.
import { nextAction } from './next-action.ts';
import type { Notice, Run } from './run.schema.ts';
import { baseName, currentEpisode, pendingOperation, standingStop } from './state/run.ts';

export function noticesFor(before: Run, after: Run): Notice[] {
  if (after.task === null) return [];
  const id = `base-sync.${after.id}.${after.seq}`;
  const [news, rebase] = [newsForSupervisor(before, after), newsForWorker(before, after)];
  return [
    ...(news ? [{ id, to: 'supervisor', text: `${news}: ${nextAction(after)}` } as const] : []),
    ...(rebase ? [{ id, to: 'worker', text: rebase } as const] : []),
  ];
}

function newsForSupervisor(before: Run, after: Run): string | undefined {
  const invalidations = (run: Run): number =>
    run.base_sync_recovery.authorizations.filter(({ invalidated }) => invalidated !== null).length;
  const stop = standingStop(after);
  if (stop?.seq === after.seq) return `stopped (${stop.kind})`;
  if (currentEpisode(after).boundary?.seq === after.seq) return `waiting (${after.resource_block?.cause})`;
  return invalidations(after) > invalidations(before) ? 'approval invalidated' : undefined;
}

function newsForWorker(before: Run, after: Run): string | undefined {
  const operation = after.base_sync_recovery.operations.find(({ id }) => id === pendingOperation(before)?.id);
  if (!operation?.finished || operation.failed) return undefined;
  const move = `HEAD moved from ${operation.head} to ${operation.validated_head}`;
  return `Your branch ${after.branch} was rebased onto ${baseName(after)}: ${move}. Read files again before you edit them.`;
}
