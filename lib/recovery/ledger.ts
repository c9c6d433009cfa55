import { type Budget, spend } from '../custody/budget.ts';
import { RecordFile } from '../custody/record.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import { type Attempt, type Ledger, ledgerSchema, type Outcome } from './records.schema.ts';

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

export function readAccount(context: Context, id: string): Account {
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
    budget: budgetOf(attempts),
    open: attempts.find(({ outcome }) => outcome === 'open'),
    problem: undefined,
  };
}

/** Spends one attempt, once however often it is called for a transaction. */
export function reserveAttempt(context: Context, id: string, attempt: Attempt): void {
  const file = ledgerFile(context, id);
  const attempts = file.read()?.attempts ?? [];
  if (attempts.some(({ tx }) => tx === attempt.tx)) return;
  spend(budgetOf(attempts));
  // Attempts that were given back changed nothing, and a lasting obstacle could pile them up.
  file.write({ version: 1, attempts: [...attempts.filter(isCounted), attempt] });
}

export function closeAttempt(
  context: Context,
  id: string,
  attemptId: string,
  outcome: Outcome,
  detail: string,
): void {
  const { attempts, open } = readAccount(context, id);
  if (open?.id !== attemptId || outcome === 'open') return;
  ledgerFile(context, id).write({
    version: 1,
    attempts: attempts.map((entry) => (entry === open ? { ...open, outcome, detail } : entry)),
  });
}

function budgetOf(attempts: readonly Attempt[]): Budget {
  return { used: attempts.filter(isCounted).length, limit: LIMIT };
}

function isCounted({ outcome }: Attempt): boolean {
  return outcome !== 'released';
}

function ledgerFile({ disk, home }: Context, id: string): RecordFile<Ledger> {
  return new RecordFile(disk, taskPath(home, id, 'recovery', 'ledger.json'), ledgerSchema);
}
