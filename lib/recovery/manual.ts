import { prepareAgent } from '../lifecycle/spawn/profile.ts';
import type { Precondition } from '../relaunch/preconditions.ts';
import { type ProfileChange, preflight } from '../relaunch/preflight.ts';
import { requireStoppable } from '../relaunch/stop-worker.ts';
import type { Transaction } from '../relaunch/transaction.schema.ts';
import {
  beginTransaction,
  findOpenTransaction,
  finishTransaction,
  withLifecycleLocks,
} from '../relaunch/transaction.ts';
import { manualWarden, supersedeOpenTransaction } from '../relaunch/wardens.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { loadTask } from '../task/task.ts';
import { lookAtAgent } from '../worker/agent.ts';
import type { Profile } from '../worker/binding.schema.ts';
import { handoverNote } from './handover.ts';
import { pruneEvidence } from './prune.ts';

/** A relaunch that a person asked for. It spends none of the automatic budget, and restores none. */
export function relaunchByHand(
  context: Context,
  id: string,
  change: ProfileChange,
  given: string,
  precondition?: Precondition,
): Promise<Transaction> {
  return withLifecycleLocks(context, id, async () => {
    const found = loadTask(context, id);
    precondition?.(found, await lookAtAgent(context, found));
    const profile = await preflight(context, found, change);
    const note = await handoverNote(context, found, given);
    // The same command, run again after it was killed, finishes what it began.
    const resumed =
      isSameRequest(findOpenTransaction(context, id), profile, note) &&
      (await finishTransaction(context, id, manualWarden(context)));
    if (resumed && resumed.ending === null) return resumed;

    await supersedeOpenTransaction(context, id, 'fm-control relaunch');
    const task = loadTask(context, id);
    const agent = await lookAtAgent(context, task);
    requireStoppable(context, task, agent);
    await prepareAgent(context, task, profile);
    pruneEvidence(context, task);
    beginTransaction(context, { task, agent, profile, note, grounds: null });
    return requireBound(id, await finishTransaction(context, id, manualWarden(context)));
  });
}

function isSameRequest(open: Transaction | undefined, profile: Profile, note: string): boolean {
  if (open === undefined || open.grounds !== null || open.note !== note) return false;
  const asked = ({ harness, command, model, effort, identity = {} }: Profile): string =>
    JSON.stringify([harness, command, model, effort, identity.mode, identity.yolo, identity.prewalk_into]);
  return asked(open.to.profile) === asked(profile);
}

function requireBound(id: string, state: Transaction): Transaction {
  if (state.ending === null) return state;
  const { outcome, code, reason } = state.ending;
  const changed =
    outcome === 'cancelled'
      ? 'nothing was stopped or changed'
      : `the work is untouched, and \`fm-control ${id} status\` shows whether a worker is running`;
  throw new Refusal(
    code,
    `task ${id} was not relaunched: ${reason}; ${changed}`,
    outcome === 'cancelled' ? 'refused' : 'fault',
  );
}
