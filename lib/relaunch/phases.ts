// The transaction's decisions. Nothing here touches the world.
import { type Check, firstObstacle } from '../custody/probe.ts';
import type { Phase, Transaction } from './transaction.schema.ts';

export type OpenPhase = Exclude<Phase, 'bound'>;

/** While any agent may live, a resumed transaction starts again, so that nothing is killed on old evidence. */
export function resumePhase({ phase, ending }: Transaction, agentMayLive: boolean): Phase {
  const isBeforeStop = phase === 'quiesced' || (phase === 'stopping' && agentMayLive);
  return isBeforeStop && ending === null ? 'reserved' : phase;
}

/** The stop has been decided, and there is a worker still to be stopped or started. */
export function isCommitted({ phase, ending }: Transaction): boolean {
  return ending === null && (phase === 'stopping' || phase === 'stopped' || phase === 'published');
}

export function endingFor(
  { phase }: Transaction,
  why: { code: string; reason: string },
): Transaction['ending'] {
  return {
    outcome: phase === 'reserved' || phase === 'quiesced' ? 'cancelled' : 'failed',
    code: why.code,
    reason: why.reason,
  };
}

/** Keeps the checks, and ends the transaction at the first that is not a yes. */
export function judged(state: Transaction, checks: readonly Check[]): Pick<Transaction, 'checks' | 'ending'> {
  const obstacle = firstObstacle(checks);
  const earlier = state.checks.filter(({ name }) => !checks.some((check) => check.name === name));
  return { checks: [...earlier, ...checks], ending: obstacle ? endingFor(state, obstacle) : null };
}
