// A conclusion is stored first and applied afterwards, so that a crash between the two repeats neither.
import { doubtLadder } from '../inbox/ladder.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { readTurn } from '../worker/activity.ts';
import { announce, closeBlocker } from './announce.ts';
import { writeEvidence } from './evidence.ts';
import { closeAttempt } from './ledger.ts';
import type { Finding } from './move.ts';
import type { Disposition, Standing } from './records.schema.ts';
import { standingFile } from './records.ts';

const ENDS: readonly Disposition[] = ['completed', 'recovered', 'settled', 'escalated'];

/** False when a pass has only found again what is already stored. */
export function isNews(context: Context, task: Task, finding: Finding): boolean {
  const standing = standingFile(context, task.id).read();
  if (standing === undefined || standing.generation !== task.generation) return true;
  // It has to take the rings back each time.
  if (finding.reason === 'worker-active') return true;
  const { attempt = standing.attempt, disposition, reason, incident } = finding;
  const isSame =
    standing.disposition === disposition &&
    standing.reason === reason &&
    standing.incident.record === incident.record;
  return !isSame || attempt?.id !== standing.attempt?.id || attempt?.outcome !== standing.attempt?.outcome;
}

export function storeFinding(
  context: Context,
  task: Task,
  finding: Finding,
  snapshot: string | null,
): Standing {
  const file = standingFile(context, task.id);
  const earlier = file.read();
  const { incident, disposition, reason, detail, attempt = null } = finding;
  const sequel = earlier && isSameMatter(earlier, finding) ? earlier : undefined;
  const hasLasted = sequel?.disposition === disposition && sequel.reason === reason;
  const standing: Standing = {
    version: 1,
    incident,
    disposition,
    reason,
    detail,
    since: hasLasted ? sequel.since : context.clock.mark(),
    generation: task.generation,
    turnMark: readTurn(context, task).mark,
    snapshot,
    attempt,
    told: sequel?.told ?? [],
    applied: false,
  };
  file.write(standing);
  noteEvents(context, task.id, {
    kind: 'outcome',
    text: `${disposition} (${reason}): ${detail}`,
    incident: incident.id,
  });
  return standing;
}

/** After a real attempt, or a spell in which all was well, even a familiar obstacle is news. */
function isSameMatter(earlier: Standing, { incident, attempt }: Finding): boolean {
  const wasTried = attempt && attempt.outcome !== 'released';
  return earlier.incident.record === incident.record && earlier.disposition !== 'cancelled' && !wasTried;
}

export async function applyStanding(context: Context, task: Task, standing: Standing): Promise<void> {
  const { attempt, disposition, reason, detail, told } = standing;
  if (attempt) closeAttempt(context, task.id, attempt.id, attempt.outcome, detail);
  if (reason === 'worker-active') doubtLadder(context, task.id, detail);
  const news = `${disposition} ${reason}`;
  const isEnd = ENDS.includes(disposition);
  const isUntold = isEnd && !told.includes(news);
  if (isEnd) writeEvidence(context, task, standing);
  if (isUntold) await announce(context, task, standing);
  if (disposition !== 'escalated') closeBlocker(context, task.id, standing);
  standingFile(context, task.id).write({
    ...standing,
    told: isUntold ? [...told, news] : told,
    applied: true,
  });
}
