// What is new in a status log, and how urgent it is.
import { seenOffset } from '../../firstmate/signals.ts';
import {
  type Decision,
  decisionIn,
  isCaptainHold,
  lastStatusLine,
  openDecisions,
  statusLinesFrom,
  statusVerb,
} from '../../task/status-log.ts';
import type { Task } from '../../task/task.ts';
import { isRelevant, isTerminal } from '../status.ts';
import type { Watch } from '../watch.ts';
import type { SignalFile } from './files.ts';

export interface News {
  /** It wakes the supervisor even if the worker is still at work. */
  readonly actionable: boolean;
  /** It does not wait for a batch. */
  readonly urgent: boolean;
  /** Only the main supervisor may handle it. */
  readonly decision: boolean;
}

const ROUTINE: News = { actionable: false, urgent: false, decision: false };
const UNREADABLE: News = { actionable: true, urgent: true, decision: false };
const LOST_REPLY = /^pending-reply-(missed|delivery-unknown|recovery-delivery-(failed|unknown)):/;

export function classifySignal(watch: Watch, file: SignalFile, task: Task | undefined): News {
  if (!file.isStatus) return ROUTINE;
  if (file.found.kind !== 'file') return UNREADABLE;
  try {
    if (watch.lineage.classifiesSpans)
      return classifySpan(watch, statusLinesFrom(watch, file.id, seenOffset(watch, file.name, file.found)));
    const actionable = task?.kind === 'secondmate' || isRelevant(watch, lastStatusLine(watch, file.id));
    return { ...ROUTINE, actionable };
  } catch {
    return UNREADABLE;
  }
}

/** A later routine line hides nothing, but a question that has been answered meanwhile is no longer news. */
function classifySpan(watch: Watch, span: readonly string[]): News {
  // Progress is the bulk of a long log, and no rule below reads it.
  const lines = span.filter((line) => statusVerb(line) !== 'working');
  const open = [...openDecisions(watch.env, lines).values()];
  const openers = new Set(open.map(({ index }) => index));
  const counts = (line: string, index: number): boolean =>
    isRelevant(watch, line) && (openers.has(index) || decisionIn(line, index) === undefined);
  const decision = open.some(isForMain) || lines.some((line) => isCaptainHold(watch.env, line));
  return { actionable: decision || lines.some(counts), urgent: decision || lines.some(isTerminal), decision };
}

function isForMain({ verb, key, note }: Decision): boolean {
  return verb === 'needs-decision' || (key.startsWith('pending-reply-') && LOST_REPLY.test(note));
}
