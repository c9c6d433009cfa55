// The report that a person reads when an incident has ended: what was asked, tried and seen, and what to do.
import { dirname } from 'node:path';
import { formatBudget } from '../custody/budget.ts';
import { readInstruction } from '../inbox/records.ts';
import { describeWork } from '../relaunch/note.ts';
import { screenPath } from '../relaunch/steps.ts';
import type { Transaction } from '../relaunch/transaction.schema.ts';
import { transactionFile } from '../relaunch/transaction.ts';
import { oneLine, printable } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { readAccount } from './ledger.ts';
import { nextAction } from './next-action.ts';
import type { Attempt, Standing } from './records.schema.ts';
import { evidencePath, snapshotFile } from './records.ts';

const SHOWN_BYTES = 16 * 1024;

export function writeEvidence(context: Context, task: Task, standing: Standing): void {
  const { incident, disposition, reason, detail, snapshot } = standing;
  const { attempts, budget } = readAccount(context, task.id);
  const instruction = readInstruction(
    context,
    task.id,
    { name: incident.record, handled: false },
    SHOWN_BYTES,
  );
  const checks =
    snapshot === null ? undefined : snapshotFile(context, task.id, snapshot).readIfSound()?.checks;
  const sections = [
    `# Task ${task.id}: ${disposition} (${reason})`,
    quoted(detail),
    `The work is preserved in ${task.worktree}. Nothing there was reset, stashed or cleaned.`,
    `Next: ${nextAction(task, standing)}`,
    `## Instruction ${incident.record}`,
    `Incident ${incident.id}, generation ${incident.generation}, sent ${instruction?.at || 'at an unknown time'}, expecting ${instruction?.expect ?? 'any effect'}.`,
    quoted(instruction?.body.toString() ?? '(the record has been removed)'),
    ...(checks ? [`## Checks (${snapshot})`, listChecks(checks)] : []),
    `## Attempts (${formatBudget(budget)} used)`,
    ...attempts.flatMap((attempt) => describeAttempt(context, task, attempt)),
  ];
  const path = evidencePath(context, task.id, incident.id);
  context.disk.makeDirectory(dirname(path));
  context.disk.replace(path, `${printable(sections.join('\n\n'))}\n`, { durable: true });
}

function describeAttempt(context: Context, { id }: Task, attempt: Attempt): string[] {
  const state = transactionFile(context, id, attempt.tx).readIfSound();
  const screen = context.disk.read(screenPath(context, id, attempt.tx))?.toString();
  const { preserved, phase = 'unknown', checks = [] } = state ?? {};
  const stale =
    preserved?.bindings.filter(({ standing }) => standing === 'revalidate').map(({ key }) => key) ?? [];
  return [
    `### ${attempt.id}: ${attempt.outcome}`,
    `Transaction ${attempt.tx}, from generation ${attempt.incident.generation} to ${attempt.to_generation}, reached the phase ${phase}.`,
    ...(attempt.detail ? [quoted(attempt.detail)] : []),
    ...(preserved ? [`The old worker left ${describeWork(preserved)}.`] : []),
    ...(stale.length > 0
      ? [`Carried over unchanged, for their owners to revalidate: ${stale.join(', ')}.`]
      : []),
    listChecks(checks),
    ...(screen ? ["The old worker's last screen:", quoted(screen.split('\n').slice(-60).join('\n'))] : []),
  ];
}

function listChecks(checks: Transaction['checks']): string {
  return checks
    .map(({ name, answer, reason, at }) => `- ${name}: **${answer}**, ${oneLine(reason)} (${at})`)
    .join('\n');
}

/** Indented, so that no text in it is read as Markdown. */
function quoted(text: string): string {
  return text.trimEnd().replace(/^/gm, '    ');
}
