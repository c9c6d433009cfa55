import { checkCustody } from '../../claims/claims.ts';
import { probeWorktree, readLeaseId } from '../../claims/worktree.ts';
import { type Check, check, no, type Probe, yes } from '../../custody/probe.ts';
import { hasCode, Refusal, unless } from '../../system/errors.ts';
import { isReserved } from '../../task/custody.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import { loadTask } from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { type Agent, lookAtAgent } from '../../worker/agent.ts';
import { type Family, scanWriters } from '../../worker/family.ts';
import type { Other } from '../../worker/record.schema.ts';
import { noteExitWithoutSpace, updateWorkerRecord, wasExited } from '../../worker/record.ts';
import { familyOf, probeNoWriter, tellOfOthers, terminate, withScan } from '../../worker/stop.ts';
import { requireStoppable, stopWorker } from '../stop.ts';
import { requireLocalWorker } from './preflight.ts';
import type { Guard } from './steps.ts';
import type { Transaction } from './transaction.schema.ts';
import { finishTransaction, withLifecycleLocks } from './transaction.ts';

const NO_SPACE = ['ENOSPC', 'EDQUOT'];

/** A person's relaunch needs the task's own worktree and no tool of ours at work. The rest only warns. */
export function manualGuard(context: Context): Guard {
  const checkTask = async (task: Task): Promise<Check[]> => {
    const [binding, custody] = await Promise.all([
      check(context.clock, 'binding', () => probeWorktree(context, task, readLeaseId(context, task))),
      checkCustody(context, task),
    ]);
    const holds = custody
      .filter(({ name }) => name !== 'reservation')
      .map((entry) => (entry.name === 'pipeline' ? waived(entry) : entry));
    return [binding.code === 'worktree-unheld' ? waived(binding) : binding, ...holds];
  };
  return { reserve: async () => {}, checkBeforeStop: checkTask, checkBeforeLaunch: checkTask };
}

/** What a manual relaunch went ahead in spite of. */
export function warningsOf(checks: Transaction['checks']): string[] {
  return checks.flatMap((entry) => (entry.waived ? entry.reason : []));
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

function waived(entry: Check): Check {
  return entry.answer === 'yes' ? entry : { ...entry, ...yes(entry.reason), waived: true };
}

export interface Exit {
  readonly result: 'stopped' | 'already-stopped';
  readonly others: readonly Other[];
  /** Names a process that may be the worker's, and was left running. */
  readonly doubt: string | undefined;
}

/** Ends the worker and everything that it started. Its window, worktree and record stay. */
export function exitWorker(context: Context, id: string): Promise<Exit> {
  return exitUnderLocks(context, id).catch((error) => {
    if (!hasCode(error, ...NO_SPACE)) throw error;
    return exitOnFullDisk(context, id);
  });
}

function exitUnderLocks(context: Context, id: string): Promise<Exit> {
  return withLifecycleLocks(context, id, async () => {
    await supersedeOpenTransaction(context, id, 'fm-control exit');
    const task = loadTask(context, id);
    requireLocalWorker(task);
    const agent = await lookAtAgent(context, task);
    requireStoppable(context, task, agent);

    const recorded = familyOf(context, task, agent);
    const scan = await scanWriters(context, task, recorded);
    const known = withScan(recorded, scan);
    updateWorkerRecord(context, task, { exited: true, survivors: known.members });
    const { family, proof } = await stopWorker(context, task, known, 'ask-first', scan);
    return concludeExit(context, task, agent, family, proof);
  });
}

/** The worker may be what fills the disk. Nobody else can take the locks now, or store a step, so it goes without. */
async function exitOnFullDisk(context: Context, id: string): Promise<Exit> {
  const task = loadTask(context, id);
  requireLocalWorker(task);
  const agent = await lookAtAgent(context, task);
  requireStoppable(context, task, agent);
  const tryToNote = (): unknown => unless(NO_SPACE, () => noteExitWithoutSpace(context, task));
  tryToNote();
  const { family, scan } = await terminate(context, task, familyOf(context, task, agent));
  const exit = concludeExit(context, task, agent, family, await probeNoWriter(context, task, family, scan));
  // What the worker held open may have been freed.
  tryToNote();
  if (wasExited(context, task) && !isReserved(context, id)) return exit;
  const problem = `the worker of task ${id} has ended, but the disk is too full to record that, so it may be relaunched`;
  throw new Refusal('no_space', `${problem}; free some space in ${context.home.state}, and run this again`);
}

function concludeExit(
  context: Context,
  { id }: Task,
  agent: Agent,
  { others = [] }: Family,
  proof: Probe,
): Exit {
  // Someone else's writer stands in the way of a successor, but not of an exit.
  if (proof.answer !== 'yes' && proof.code !== 'foreign-writer')
    throw new Refusal(proof.code, `the worker of task ${id} is not proven stopped: ${proof.reason}`, 'fault');
  const text = ['the worker was ended with fm-control exit', ...tellOfOthers(others)].join('; ');
  noteEvents(context, id, { kind: 'control', text });
  const doubt = proof.answer === 'yes' ? undefined : proof.reason;
  return { result: agent.state === 'alive' ? 'stopped' : 'already-stopped', others, doubt };
}
