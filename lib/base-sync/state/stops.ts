import type { Run, Stop } from '../run.schema.ts';
import { currentEpisode, standingStop } from './run.ts';

export type StopCause = Pick<Stop, 'kind' | 'detail'> & Partial<Pick<Stop, 'tip' | 'check'>>;

/** Stops the run at its HEAD. If that stop already stands, only its detail is brought up to date. */
export function raiseStop(run: Run, cause: StopCause, at: string): void {
  const { base_sync_recovery: recovery, base_sync, head, seq } = run;
  const standing = standingStop(run);
  const isSame = (other: Stop): boolean => other.kind === cause.kind && other.head === head;
  if (standing && isSame(standing)) {
    standing.detail = cause.detail;
    return;
  }
  const stop: Stop = {
    kind: cause.kind,
    head,
    tip: cause.tip ?? base_sync.tip,
    attempts: base_sync.attempts,
    detail: cause.detail,
    at,
    seq,
    unverified_sync: isUnverifiedSync(run),
    check: cause.check ?? null,
    rejection: standing?.kind === cause.kind ? standing.rejection : null,
  };
  recovery.stop = stop;
  if (!recovery.stops.some(isSame)) recovery.stops.push({ ...stop });
}

/** Clears the standing stop if it is of one of these kinds. It stays in the list of stops. */
export function clearStop(run: Run, ...kinds: Stop['kind'][]): void {
  const stop = standingStop(run);
  if (stop && kinds.includes(stop.kind)) run.base_sync_recovery.stop = null;
}

export function finishRun(run: Run, status: 'ready' | 'already_in_base' | 'superseded'): void {
  run.base_sync_recovery.stop = null;
  run.resource_block = null;
  run.status = status;
}

function isUnverifiedSync(run: Run): boolean {
  const gates = [run.gate, ...run.verification_history.filter(({ check }) => check === 'gate')];
  const wasGated = gates.some((gate) => gate?.head === run.head);
  return currentEpisode(run).last_sync_head === run.head && !wasGated && run.base_sync.behind > 0;
}
