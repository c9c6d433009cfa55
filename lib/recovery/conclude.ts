import { dirname } from 'node:path';
import { formatBudget } from '../custody/budget.ts';
import { doubtLadder } from '../inbox/backlog.ts';
import { readInstruction } from '../inbox/records.ts';
import { isFirstToTell } from '../lifecycle/relaunch/failed-starts.ts';
import { describeWork } from '../lifecycle/relaunch/preserve.ts';
import { screenPath } from '../lifecycle/relaunch/steps.ts';
import type { Transaction } from '../lifecycle/relaunch/transaction.schema.ts';
import { transactionFile } from '../lifecycle/relaunch/transaction.ts';
import { oneLine, printable } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { appendAnnouncedStatus } from '../task/seen.ts';
import { lastStatusLine, RECOVERY_KEY } from '../task/status-log.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { tellSupervisor } from '../task/wake-queue.ts';
import { readActivity } from '../worker/activity.ts';
import { nextAction, TRAITS } from './decide.ts';
import { storeNotice } from './notices.ts';
import type { Decision } from './plan.ts';
import type { Attempt, Incident, Standing } from './records.schema.ts';
import {
  closeAttempt,
  evidencePath,
  incidentFile,
  readLedger,
  snapshotFile,
  standingFile,
} from './records.ts';

// A conclusion is stored first and applied afterwards, so that a crash between the two repeats neither.

/** False when a pass has only found again what is already stored. */
export function isNews(context: Context, task: Task, decision: Decision): boolean {
  const standing = standingFile(context, task.id).read();
  if (standing === undefined || standing.generation !== task.generation) return true;
  // It has to take the rings back each time.
  if (decision.reason === 'worker-active') return true;
  const { attempt = standing.attempt, disposition, reason, incident } = decision;
  const isSame =
    standing.disposition === disposition &&
    standing.reason === reason &&
    isSameSubject(standing.incident, incident);
  return !isSame || attempt?.id !== standing.attempt?.id || attempt?.outcome !== standing.attempt?.outcome;
}

export function storeDecision(
  context: Context,
  task: Task,
  decision: Decision,
  snapshot: string | null,
): Standing {
  const file = standingFile(context, task.id);
  const earlier = file.read();
  const { incident, disposition, reason, detail, attempt = null } = decision;
  const sequel = earlier && isSameMatter(earlier, decision) ? earlier : undefined;
  const hasLasted = sequel?.disposition === disposition && sequel.reason === reason;
  const standing: Standing = {
    version: 1,
    incident,
    disposition,
    reason,
    detail,
    since: hasLasted ? sequel.since : context.clock.mark(),
    generation: task.generation,
    turnMark: readActivity(context, task).mark,
    snapshot,
    attempt,
    hasFailed:
      attempt?.outcome === 'failed' ||
      (earlier?.generation === task.generation && earlier.hasFailed === true),
    told: sequel?.told ?? [],
    applied: false,
  };
  file.write(standing);
  noteEvents(context, task.id, {
    kind: 'outcome',
    result: disposition,
    text: `${disposition} (${reason}): ${detail}`,
    incident: incident.id,
  });
  return standing;
}

/** After a real attempt, or a spell in which all was well, even a familiar obstacle is news. */
function isSameMatter(earlier: Standing, { incident, attempt }: Decision): boolean {
  const wasTried = attempt && attempt.outcome !== 'released';
  return isSameSubject(earlier.incident, incident) && earlier.disposition !== 'cancelled' && !wasTried;
}

function isSameSubject(one: Incident, other: Incident): boolean {
  return (one.record ?? one.kind) === (other.record ?? other.kind);
}

export async function applyStanding(context: Context, task: Task, standing: Standing): Promise<void> {
  const { disposition, reason, detail, told } = standing;
  closeAttempt(context, task.id, standing);
  if (reason === 'worker-active') doubtLadder(context, task.id, detail);
  const news = `${disposition} ${reason}`;
  const { isTold } = TRAITS[disposition];
  const isUntold = isTold && !told.includes(news);
  if (isTold) writeEvidence(context, task, standing);
  if (disposition !== 'escalated') closeBlocker(context, task.id, standing);
  else if (isUntold) addBlocker(context, task, standing);
  const needsPerson =
    disposition === 'escalated' ||
    (disposition === 'settled' && standing.incident.record !== null && !context.host.upkeep);
  if (isUntold && needsPerson) notify(context, task, standing);
  const text = `recovery of ${task.id} ${summaryLine(context, task.id, standing)}`;
  if (isUntold) await tellSupervisor(context, `recovery:${task.id}`, text);
  standingFile(context, task.id).write({
    ...standing,
    told: isUntold ? [...told, news] : told,
    applied: true,
  });
}

function summaryLine(
  context: Context,
  id: string,
  { disposition, reason, detail, incident }: Standing,
): string {
  return oneLine(
    `${disposition} (${reason}): ${detail.slice(0, 1000)}; evidence: ${evidencePath(context, id, incident.id)}`,
  );
}

/** Repeating it after a crash adds nothing. */
function addBlocker(context: Context, task: Task, standing: Standing): void {
  const blocker = `blocked ${RECOVERY_KEY}: recovery ${summaryLine(context, task.id, standing)}`;
  if (lastStatusLine(context, task.id) !== blocker) appendAnnouncedStatus(context, task.id, blocker);
}

function notify(context: Context, task: Task, standing: Standing): void {
  const { incident, reason, detail } = standing;
  // A cause that is common to the crew is told once, for whichever task meets it first.
  if (reason === 'crew-failing' && !isFirstToTell(context, task.id)) return;
  const evidence = evidencePath(context, task.id, incident.id);
  storeNotice(context, task.id, {
    subject: incident.id,
    code: reason,
    state: 'needs-you',
    why: detail,
    next_action: nextAction(context, task, standing),
    evidence,
  });
}

/** Only while our blocker is the last line, since a later one of ours would hide the worker's. */
function closeBlocker(context: Context, id: string, { disposition, reason }: Standing): void {
  if (lastStatusLine(context, id).startsWith(`blocked ${RECOVERY_KEY}`)) {
    appendAnnouncedStatus(
      context,
      id,
      `resolved ${RECOVERY_KEY}: recovery is now ${disposition} (${reason})`,
    );
  }
}

const SHOWN_BYTES = 16 * 1024;

/** The report that a person reads when an incident has ended: what was asked, tried and seen, and what to do. */
function writeEvidence(context: Context, task: Task, standing: Standing): void {
  const { incident, disposition, reason, detail, snapshot } = standing;
  const { attempts, budget } = readLedger(context, task.id);
  const checks =
    snapshot === null ? undefined : snapshotFile(context, task.id, snapshot).readIfSound()?.checks;
  const sections = [
    `# Task ${task.id}: ${disposition} (${reason})`,
    quoted(detail),
    `The work is preserved in ${task.worktree}. Nothing there was reset, stashed or cleaned.`,
    `Next: ${nextAction(context, task, standing)}`,
    ...describeIncident(context, task, incident),
    ...(checks ? [`## Checks (${snapshot})`, listChecks(checks)] : []),
    `## Attempts (${formatBudget(budget)} used)`,
    ...attempts.flatMap((attempt) => describeAttempt(context, task, attempt)),
  ];
  const path = evidencePath(context, task.id, incident.id);
  context.disk.makeDirectory(dirname(path));
  context.disk.replace(path, `${printable(sections.join('\n\n'))}\n`, { durable: true });
}

function describeIncident(context: Context, { id }: Task, incident: Incident): string[] {
  const which = `Incident ${incident.id}, generation ${incident.generation}`;
  if (incident.record === null)
    return [
      '## Cause',
      `${which}.`,
      quoted(incidentFile(context, id, incident.id).readIfSound()?.trigger ?? ''),
    ];
  const instruction = readInstruction(context, id, { name: incident.record, handled: false }, SHOWN_BYTES);
  return [
    `## Instruction ${incident.record}`,
    `${which}, sent ${instruction?.at || 'at an unknown time'}, expecting ${instruction?.expect ?? 'any effect'}.`,
    quoted(instruction?.body.toString() ?? '(the record has been removed)'),
  ];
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
