// Replacing a worker in its worktree, as one journalled transaction:
//   reserved -> quiesced -> stopping -> stopped -> published -> launched -> bound
// Every function here is called under `withLifecycleLocks`.

import { releasePipeline } from '../../claims/reservation.ts';
import { Journal } from '../../custody/record.ts';
import { timestamp } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import { reservationFile } from '../../task/custody.ts';
import type { Context } from '../../task/home.ts';
import { controlLock, doorbellLock, relaunchLock, spawnLock } from '../../task/locks.ts';
import { formatMeta, metaLines, metaValue } from '../../task/meta.ts';
import { historyRecord, taskPath } from '../../task/paths.ts';
import { loadTask, type Task } from '../../task/task.ts';
import { noteEvents } from '../../task/timeline.ts';
import { type Agent, isGone, lookAtAgent } from '../../worker/agent.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { areGone, familyOf, thaw } from '../../worker/stop.ts';
import { newGeneration } from '../spawn/generation.ts';
import { canResume, findConversation } from './conversation.ts';
import { noteStart } from './failed-starts.ts';
import { stepsThrough } from './hosted.ts';
import { endingFor, type Guard, type Relaunch, resumePhase, STEPS } from './steps.ts';
import type { Phase } from './transaction.schema.ts';
import { type Justification, type Transaction, transactionSchema } from './transaction.schema.ts';

export interface Intent {
  readonly task: Task;
  readonly agent: Agent;
  readonly profile: Profile;
  readonly note: string;
  /** Null for a relaunch that a person asked for. */
  readonly grounds: Justification | null;
  /** The successor is to have the worker's conversation, if it can. */
  readonly resumes?: boolean;
}

export function withLifecycleLocks<T>(
  { home, host, locks }: Context,
  id: string,
  work: () => Promise<T>,
): Promise<T> {
  const outer = host.relaunch ? [relaunchLock(home, id)] : [];
  return locks.with(
    [...outer, controlLock(home, id), spawnLock(home, id), doorbellLock(home, id, 30_000)],
    work,
  );
}

export const transactionFile = historyRecord(transactionSchema, 'transactions');

/** The transaction that the task's reservation names. It takes no lock. */
export function findOpenTransaction(context: Context, id: string): Transaction | undefined {
  const tx = reservationFile(context, id).read()?.tx;
  return tx === undefined ? undefined : transactionFile(context, id, tx).read();
}

/** Writes the journal and reserves the task. Nothing has been touched yet. */
export function beginTransaction(context: Context, intent: Intent): void {
  const { task, agent, profile, note, grounds } = intent;
  const conversation = findConversation(context, task);
  const resumes = intent.resumes && conversation && canResume(context, task, profile, conversation);
  const startedAt = timestamp(context.clock);
  const tx = `${context.processes.self}.${startedAt.replace(/[-:]/g, '')}.${Math.floor(context.random() * 32768)}`;
  const recorded = (key: string): string => metaValue(task.meta, key) || 'default';
  Journal.begin(transactionFile(context, task.id, tx), {
    version: 1,
    tx,
    phase: 'reserved',
    ending: null,
    startedAt,
    grounds,
    note,
    from: {
      generation: task.generation,
      harness: task.harness,
      model: recorded('model'),
      effort: recorded('effort'),
      ...(conversation && { conversation }),
    },
    to: newGeneration(context, resumes ? { ...profile, resumes: conversation } : profile),
    family: familyOf(context, task, agent),
    frozen: [],
    signalled: false,
    checks: [],
    preserved: null,
    boundAt: null,
    dialog: null,
  });
  reservationFile(context, task.id).write({ version: 1, tx });
}

/** Carries the open transaction to its end, from wherever it stands, and releases the reservation. */
export async function finishTransaction(context: Context, id: string, guard: Guard): Promise<Transaction> {
  const reservation = reservationFile(context, id);
  const file = transactionFile(context, id, reservation.read()?.tx ?? '');
  const journal = Journal.resume(file);
  if (journal === undefined) {
    throw new Refusal(
      'record-damaged',
      `${reservation.path} names ${file.path}, which is gone; remove the reservation`,
    );
  }
  const relaunch = { context, id, journal, guard };
  try {
    const { phase: stored } = journal.state;
    const phase = resumePhase(journal.state, stored === 'stopping' && (await mayAgentLive(relaunch)));
    if (phase !== stored) journal.store({ phase });
    await journal.drive((state) => advance(relaunch, state));
  } finally {
    // Whatever went wrong, even a full disk, nobody is left frozen.
    thaw(context, journal.state.frozen);
  }
  await noteStart(context, id, journal.state);
  await releasePipeline(context, { id });
  reservation.remove();
  return journal.state;
}

/** The old agent, or one that somebody else has started since. */
async function mayAgentLive({ context, id, journal }: Relaunch): Promise<boolean> {
  const { agent } = journal.state.family;
  if (agent !== null && !areGone(context, [agent])) return true;
  return !isGone(await lookAtAgent(context, loadTask(context, id)));
}

async function advance(relaunch: Relaunch, state: Transaction): Promise<Partial<Transaction> | undefined> {
  const { context, id } = relaunch;
  const task = loadTask(context, id);
  const { relaunch: hosted } = context.host;
  // A host that relaunches keeps that journal itself.
  if (hosted === undefined) mirrorJournal(context, task, state);
  const text = state.ending ? `${state.ending.outcome}: ${state.ending.reason}` : state.phase;
  const result = state.ending?.outcome ?? state.phase;
  noteEvents(context, id, { kind: 'phase', text, result, incident: state.grounds?.incident });
  if (state.phase === 'bound' || state.ending !== null) return undefined;
  try {
    return await (hosted ? stepsThrough(hosted) : STEPS)[state.phase](relaunch, task, state);
  } catch (error) {
    // A busy lock or a failing disk leaves the transaction open for the next pass.
    if (!(error instanceof Refusal) || error.code === 'lock-busy') throw error;
    return { ending: endingFor(state, { code: error.code, reason: error.message }) };
  }
}

// state/<id>.control-relaunch: the journal in FirstMate's form, for the scripts that read it. We never do.

const PHASES: Readonly<Record<Phase, readonly [name: string, rollback: string]>> = {
  reserved: ['checkpoint', 'instructions-restored'],
  quiesced: ['noted', 'instructions-restored'],
  stopping: ['stopping', 'none-agent-state-unproven'],
  stopped: ['exited', 'prior-record-kept'],
  published: ['launching', 'none-new-record-kept'],
  launched: ['launching', 'none-new-record-kept'],
  bound: ['complete', 'none-new-agent-confirmed'],
};

export function mirrorJournal({ clock, disk, home }: Context, task: Task, state: Transaction): void {
  const { from, to, ending, preserved } = state;
  const [phase, rollback] = PHASES[state.phase];
  const path = taskPath(home, task.id, 'control-relaunch');
  const work = preserved?.fingerprint;
  const lines = metaLines({
    task: task.id,
    phase: ending ? `failed:${phase}` : phase,
    ts: timestamp(clock),
    backend: task.backend,
    endpoint: task.window,
    worktree: task.worktree,
    kind: task.kind,
    from_harness: from.harness,
    from_model: from.model,
    from_effort: from.effort,
    to_harness: to.profile.harness,
    to_model: to.profile.model,
    to_effort: to.profile.effort,
    worktree_head: work && (work.head ?? 'unborn'),
    worktree_dirty: work && (work.staged + work.modified + work.untracked > 0 ? 'yes' : 'no'),
    note_file: work && `${path}.note`,
    exit_result: work && (state.family.agent ? 'stopped' : 'already-stopped'),
    relaunch_tx: state.tx,
    rollback: ending ? rollback : undefined,
  });
  disk.replace(path, Buffer.concat([Buffer.from('v1\n'), formatMeta(lines)]));
}
