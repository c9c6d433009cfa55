import { join } from 'node:path';
import { type Budget, spend } from '../custody/budget.ts';
import { unless } from '../system/errors.ts';
import { sha256 } from '../system/text.ts';
import { isReserved } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import { historyRecord, taskPath, taskRecord } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import {
  type Attempt,
  type Incident,
  incidentSchema,
  ledgerSchema,
  lookSchema,
  type Standing,
  snapshotSchema,
  spellSchema,
  standingSchema,
  type Tried,
  talkSchema,
  triedSchema,
} from './records.schema.ts';

// The files of state/<id>.recovery/ that are recovery's own.

const NOTHING_TRIED: Tried = {
  version: 1,
  sent: 0,
  work: '',
  reviewed: '',
  untidy: null,
  counts: {},
  boots: [],
  nudges: 0,
  outageSince: null,
  last: null,
  obstacle: null,
};

/** A function of task, generation and record alone, so that racing detectors agree on it. */
export function incidentFor(
  { id, generation }: Task,
  { kind, record }: Pick<Incident, 'kind' | 'record'>,
): Incident {
  return {
    id: `inc-${sha256(`${id}\n${generation}\n${record ?? kind}`).slice(0, 12)}`,
    ...(kind && { kind }),
    generation,
    record,
  };
}

export const incidentFile = historyRecord(incidentSchema, 'incidents');

export const snapshotFile = historyRecord(snapshotSchema, 'snapshots');

export const standingFile = taskRecord(standingSchema, 'recovery', 'standing.json');

/** A damaged record is refused, since forgetting it would give the remedies back. */
export function readTried(context: Context, id: string, sent: number): Tried {
  const stored = triedFile(context, id).read() ?? NOTHING_TRIED;
  return stored.sent === sent ? stored : { ...afterProgress(stored), sent, counts: {}, nudges: 0 };
}

/** A worker is told only once that its work is untidy, however much of it it then commits. */
export function afterProgress(tried: Tried): Tried {
  const { untidy } = tried.counts;
  return { ...tried, counts: untidy ? { untidy } : {}, boots: [], outageSince: null };
}

export const triedFile = taskRecord(triedSchema, 'recovery', 'tried.json');

export const spellFile = taskRecord(spellSchema, 'recovery', 'spell.json', { durable: false });

export const talkFile = taskRecord(talkSchema, 'recovery', 'talk.json', { durable: false });

export const lookFile = taskRecord(lookSchema, 'recovery', 'look.json', { durable: false });

export function evidencePath({ home }: Context, id: string, incident: string): string {
  return taskPath(home, id, 'recovery', 'evidence', `${incident}.md`);
}

export interface Account {
  readonly attempts: readonly Attempt[];
  readonly budget: Budget;
  /** The attempt that has no outcome yet. */
  readonly open: Attempt | undefined;
  /** Why the ledger cannot be read. It then counts as spent. */
  readonly problem: string | undefined;
}

/** For the whole of a task's life. There is no setting for it. */
const LIMIT = 2;

export function readLedger(context: Context, id: string): Account {
  const file = ledgerFile(context, id);
  const found = file.inspect();
  if (found?.problem !== undefined) {
    return {
      attempts: [],
      budget: { used: LIMIT, limit: LIMIT },
      open: undefined,
      problem: `${file.path} is damaged: ${found.problem}`,
    };
  }
  const attempts = found?.value.attempts ?? [];
  return {
    attempts,
    budget: budgetOf(context, id, attempts),
    open: attempts.find(({ outcome }) => outcome === 'open'),
    problem: undefined,
  };
}

/** Spends one attempt, once however often it is called for a transaction. A host names the successor only later. */
export function reserveAttempt(context: Context, id: string, attempt: Attempt): void {
  const file = ledgerFile(context, id);
  const attempts = file.read()?.attempts ?? [];
  const spent = attempts.find(({ tx }) => tx === attempt.tx);
  if (spent?.to_generation === attempt.to_generation) return;
  if (spent === undefined && !attempt.isFree) spend(budgetOf(context, id, attempts));
  // Attempts that cost nothing could pile up, so only the latest free one stays.
  const free = attempts.findLast(({ isFree, outcome }) => isFree && outcome !== 'released');
  file.write({
    version: 1,
    attempts: [...attempts.filter((one) => one !== spent && (isCounted(one) || one === free)), attempt],
  });
}

export function closeAttempt(context: Context, id: string, { attempt, detail }: Standing): void {
  if (attempt === null) return;
  const { outcome } = attempt;
  const { attempts, open } = readLedger(context, id);
  if (open?.id !== attempt.id || outcome === 'open') return;
  ledgerFile(context, id).write({
    version: 1,
    attempts: attempts.map((entry) => (entry === open ? { ...open, outcome, detail } : entry)),
  });
}

function budgetOf(context: Context, id: string, attempts: readonly Attempt[]): Budget {
  const used = attempts.filter(isCounted).length + (context.host.limits?.relaunchesMade(context, id) ?? 0);
  return { used: Math.min(used, LIMIT), limit: LIMIT };
}

function isCounted({ outcome, isFree }: Attempt): boolean {
  return outcome !== 'released' && !isFree;
}

const ledgerFile = taskRecord(ledgerSchema, 'recovery', 'ledger.json');

// Keeps state/<id>.recovery/ from growing for ever. The ledger, and whatever a record still names, stay.

const FOLDERS = ['snapshots', 'transactions', 'evidence', 'incidents', 'alerts'];
const FILES_KEPT = 50;

/** Call it under the task's lifecycle locks. While it is unknown what is still needed, everything is. */
export function pruneEvidence(context: Context, task: Task): void {
  const { disk, home } = context;
  const needed = findNeeded(context, task);
  if (needed === undefined) return;
  for (const folder of FOLDERS) {
    const directory = taskPath(home, task.id, 'recovery', folder);
    const spare = disk
      .list(directory)
      .filter((name) => !needed.has(name.replace(/\.(json|md|screen\.txt|session\.jsonl)$/, '')))
      .map((name) => join(directory, name))
      .map((path) => ({ path, writtenMs: disk.stat(path)?.modifiedMs ?? 0 }))
      .sort((one, other) => other.writtenMs - one.writtenMs);
    for (const { path } of spare.slice(FILES_KEPT)) unless(['EACCES', 'EPERM'], () => disk.remove(path));
  }
}

function findNeeded(context: Context, { id, meta }: Task): Set<string | null | undefined> | undefined {
  const { attempts, problem } = readLedger(context, id);
  const stored = standingFile(context, id).inspect();
  if (isReserved(context, id) || problem !== undefined || stored?.problem !== undefined) return undefined;
  return new Set([
    ...attempts.flatMap(({ tx, snapshot, incident }) => [tx, snapshot, incident.id]),
    stored?.value.snapshot,
    stored?.value.incident.id,
    metaValue(meta, 'control_relaunch_tx'),
  ]);
}
