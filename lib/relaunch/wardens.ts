import { checkCustody } from '../claims/claims.ts';
import { probeWorktree, readLeaseId } from '../claims/worktree.ts';
import { type Check, check, no, yes } from '../custody/probe.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Warden } from './steps.ts';
import { finishTransaction } from './transaction.ts';

const OVERRIDDEN = 'accepted for a manual relaunch: ';

/** A person's relaunch needs the task's own worktree and no tool of ours at work. The rest only warns. */
export function manualWarden(context: Context): Warden {
  const checkTask = async (task: Task): Promise<Check[]> => {
    const [binding, custody] = await Promise.all([
      check(context.clock, 'binding', () => probeWorktree(context, task, readLeaseId(context, task))),
      checkCustody(context, task),
    ]);
    const holds = custody
      .filter(({ name }) => name !== 'reservation')
      .map((entry) => (entry.name === 'pipeline' ? overridden(entry) : entry));
    return [binding.code === 'worktree-unheld' ? overridden(binding) : binding, ...holds];
  };
  return { reserve: async () => {}, checkBeforeStop: checkTask, checkBeforeLaunch: checkTask };
}

/** What a manual relaunch went ahead in spite of. */
export function warningsOf(checks: readonly { readonly reason: string }[]): string[] {
  return checks.flatMap(({ reason }) =>
    reason.startsWith(OVERRIDDEN) ? reason.slice(OVERRIDDEN.length) : [],
  );
}

/** Brings an interrupted transaction to rest without stopping or starting anything further. */
export async function supersedeOpenTransaction(context: Context, id: string, by: string): Promise<void> {
  if (!isReserved(context, id)) return;
  const veto = async (): Promise<Check[]> => [
    await check(context.clock, 'wanted', () => no('superseded', `${by} took over`)),
  ];
  await finishTransaction(context, id, {
    reserve: async () => {},
    checkBeforeStop: veto,
    checkBeforeLaunch: veto,
  });
}

function overridden(entry: Check): Check {
  return entry.answer === 'yes' ? entry : { ...entry, ...yes(`${OVERRIDDEN}${entry.reason}`) };
}
