import { OPTION_KEYS } from '../agents/table.ts';
import { manualGuard, supersedeOpenTransaction } from '../lifecycle/relaunch/by-hand.ts';
import { type Precondition, type ProfileChange, preflight } from '../lifecycle/relaunch/preflight.ts';
import type { Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import {
  beginTransaction,
  findOpenTransaction,
  finishTransaction,
  withLifecycleLocks,
} from '../lifecycle/relaunch/transaction.ts';
import { prepareAgent } from '../lifecycle/spawn/profile.ts';
import { requireStoppable } from '../lifecycle/stop.ts';
import { summarizeSweep } from '../pr-sweep/sweep.ts';
import { Refusal } from '../system/errors.ts';
import type { Reason } from '../system/reasons.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { loadTask } from '../task/task.ts';
import { lookAtAgent } from '../worker/agent.ts';
import type { Profile } from '../worker/record.schema.ts';
import { noConsent } from './prompt.ts';
import { pruneEvidence } from './records.ts';

export const MAX_NOTE_BYTES = 1024 * 1024;

/** A relaunch that a person asked for. It spends none of the automatic budget, and restores none. */
export function relaunchByHand(
  context: Context,
  id: string,
  change: ProfileChange & { readonly resume?: boolean },
  given: string,
  precondition?: Precondition,
): Promise<Transaction> {
  return withLifecycleLocks(context, id, async () => {
    const found = loadTask(context, id);
    precondition?.(found, await lookAtAgent(context, found));
    const profile = await preflight(context, found, change);
    // A worker that has its conversation back may take "carry on" for the answer to its last question.
    const note = await handoverNote(context, found, given || (change.resume ? noConsent(context, id) : ''));
    // The same command, run again after it was killed, finishes what it began.
    const resumed =
      isSameRequest(findOpenTransaction(context, id), profile, note) &&
      (await finishTransaction(context, id, manualGuard(context)));
    if (resumed && resumed.ending === null) return resumed;

    await supersedeOpenTransaction(context, id, 'fm-control relaunch');
    const task = loadTask(context, id);
    const agent = await lookAtAgent(context, task);
    requireStoppable(context, task, agent);
    await prepareAgent(context, task, profile);
    pruneEvidence(context, task);
    beginTransaction(context, { task, agent, profile, note, grounds: null, resumes: change.resume === true });
    return requireBound(id, await finishTransaction(context, id, manualGuard(context)));
  });
}

function isSameRequest(open: Transaction | undefined, profile: Profile, note: string): boolean {
  if (open === undefined || open.grounds !== null || open.note !== note) return false;
  const asked = ({ harness, command, model, effort, identity = {} }: Profile): string =>
    JSON.stringify([
      harness,
      command,
      model,
      effort,
      identity.mode,
      identity.yolo,
      ...OPTION_KEYS.map((key) => identity[key]),
    ]);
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
    code as Reason,
    `task ${id} was not relaunched: ${reason}; ${changed}`,
    outcome === 'cancelled' ? 'refused' : 'fault',
  );
}

/** The part of the successor's progress note that the transaction does not write itself. */
export async function handoverNote(context: Context, task: Task, note: string): Promise<string> {
  const repository = await context.git.locate(task.worktree);
  const sweep = repository && summarizeSweep(context, repository);
  if (sweep === undefined) return note;
  // No phase: the old worker can still move the sweep on before it is stopped.
  const advice = [
    "The earlier worker was part-way through a pull request's feedback, and what it decided is saved.",
    'Do not commit, push, reply or resolve by hand, or something may be done twice.',
    `Run \`${sweep.resume}\`, and then the command on the last line of each output.`,
  ];
  return `${note}\n\n${advice.join(' ')}`;
}
