import { Refusal } from '../system/errors.ts';
import { checkOptions, isSameChecks, passChecks } from './checks.ts';
import { NEW_INVOCATION, requirePhase, type Sweep } from './desk.ts';
import { currentInvocation } from './invocation.ts';
import type { Result } from './perform.ts';
import { idsOfBlocked, listDebts } from './projection.ts';
import type { AttemptState, Checks } from './record.schema.ts';
import { isUncertain } from './record.ts';
import { confirmFresh } from './refresh.ts';
import { markSettled } from './settled.ts';

/** Ends the sweep. The record goes last, so that a crash on the way leaves a sweep that can end again. */
export async function finalize(sweep: Sweep, checks: Checks): Promise<Result> {
  const record = sweep.journal.state;
  requirePhase(record, 'finalize', 'refreshed', 'resolved');
  if (record.version === 3 && checks.length > 0)
    throw new Refusal('bad-option', 'finalize takes --check only for a sweep that pi-pr published', 'usage');
  const owed = listDebts(record).length;
  if (owed > 0)
    throw new Refusal('threads-owed', `some threads (${owed}) are still to be resolved; nothing was changed`);
  let fresh = await confirmFresh(sweep);
  if (record.version < 3 && record.attempts.finalize.state !== 'applied') {
    await passOwedChecks(sweep, checks);
    fresh = await confirmFresh(sweep);
  }

  const invocation = currentInvocation(sweep);
  const entryHead = record.original.head;
  const others = invocation.state.completed.filter((key) => key.entryHead !== entryHead);
  markSettled(sweep, fresh);
  invocation.store({ completed: [...others, { route: 'sweep', entryHead }] });
  sweep.files.record.remove();
  return {
    message: `The sweep is complete. Items left for the next: ${idsOfBlocked(fresh.ledger ?? []).size}.`,
  };
}

/** pi-pr ran its checks last, so a sweep that it published has still to pass them. */
async function passOwedChecks(sweep: Sweep, given: Checks): Promise<void> {
  const { attempts, publicationHead, original } = sweep.journal.state;
  const saved = attempts.finalize;
  const isOpenToChoice = saved.state === 'none' && given.length > 0;
  if (!isOpenToChoice && given.length > 0 && !isSameChecks(given, saved.checks))
    throw new Refusal(
      'checks-saved',
      `only the saved checks may be tried again:${checkOptions(saved.checks) || ' none'}`,
    );
  const checks = isOpenToChoice ? given : saved.checks;
  const save = (state: AttemptState): void =>
    void sweep.journal.store({ attempts: { ...attempts, finalize: { state, checks } } });
  try {
    await passChecks(sweep, {
      head: publicationHead ?? original.head,
      checks,
      repair: NEW_INVOCATION,
      isInDoubt: isUncertain(saved),
      onStart: () => save('attempting'),
    });
  } catch (error) {
    if (error instanceof Refusal && error.code === 'check-failed') save('blocked');
    if (error instanceof Refusal && error.code === 'check-unknown') save('unknown');
    throw error;
  }
  save('applied');
}
