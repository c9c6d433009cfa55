// What a worker is doing, from all that its agent offers. Any one source can lie or fall silent, so each can show
// that work goes on, and a worker is at rest only when none does.

import type { Ending, History, Session, SideWork } from '../agents/events.ts';
import { type Limit, NO_HISTORY } from '../agents/events.ts';
import { NAMED_ENDINGS } from '../agents/hooks.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { type HookReport, readSignals, type Signals } from './signals.ts';

export interface Activity {
  /** Whether a turn is open. The `busy` that a launch writes proves nothing. */
  readonly state: 'busy' | 'idle' | 'unknown';
  readonly reason: string;
  /** Changes with each model call. Where an agent does not show those, it changes with each edge of a turn. */
  readonly mark: string;
  /** Whether this generation has begun a turn. */
  readonly hasBegun: boolean;
  /** Work that forbids a stop, whatever the state. A `turn` is one that only some of the sources show. */
  readonly sideWork: SideWork | 'turn' | undefined;
  /** Why the hooks cannot be believed. The state is then never idle. */
  readonly fault: string | undefined;
  /** When the model was last called, and the work last moved, in epoch milliseconds. */
  readonly calledMs: number | undefined;
  readonly movedMs: number | undefined;
  /** When a turn last ended, and when it last moved or a turn began or ended. */
  readonly endedMs: number | undefined;
  readonly changedMs: number | undefined;
  /** It waits for its model, and would report each piece of the answer as movement. */
  readonly streams: boolean;
  /** Why the latest turn ended. Undefined while it is open, and if the agent has not said. */
  readonly ending: Ending | undefined;
  readonly question: string | undefined;
  readonly session: Session | undefined;
  /** What was last submitted to the agent, and when. */
  readonly prompt: string | undefined;
  readonly promptedMs: number | undefined;
}

const LOG_REASONS: Readonly<Record<Activity['state'], string>> = {
  busy: 'its log shows an open turn',
  idle: 'its log shows that the last turn ended',
  unknown: 'its log does not show whether a turn is open',
};

export const SIDE_WORK: Readonly<Record<SideWork | 'turn', string>> = {
  compaction: 'the agent is compacting its conversation',
  subagent: 'a subagent is at work',
  job: "one of the agent's background jobs is running",
  turn: "some of the agent's signals show an open turn",
};

export function readActivity(context: Context, task: Task): Activity {
  return judgeSignals(readSignals(context, task));
}

/** A job that was left running, such as a server, does not count. */
export function mayBeAtWork({ state, sideWork, fault }: Activity): boolean {
  return state === 'busy' || fault !== undefined || (sideWork !== undefined && sideWork !== 'job');
}

function judgeSignals(signals: Signals): Activity {
  const { hooks, journal, logs, own } = signals;
  const log = logs.latest;
  const { state, reason, shownMs } = latestReport(hooks, [journal, log]);
  // An agent may tell nobody of a turn that was cancelled before its model answered.
  const isDisputed = state === 'busy' && own?.state === 'idle' && own.sinceMs > shownMs;
  const ended = isDisputed ? { ending: NAMED_ENDINGS.interrupt, endedMs: own.sinceMs } : latestEnd(signals);
  const movedMs = Math.max(journal.movedMs, log.movedMs);
  const isBusy = state === 'busy' && !isDisputed;
  return {
    state: isDisputed ? 'unknown' : state,
    reason: isDisputed ? 'it calls itself idle, but no signal has ended its turn' : reason,
    mark: hooks === undefined || journal.hasEvents ? `${journal.mark}/${logs.mark}` : hooks.mark,
    // A session that fails to start may still report its end.
    hasBegun: (journal.hasEvents ? journal.state !== 'unknown' : hooks?.hasBegun) || log.hasEvents,
    sideWork: sideWorkOf(signals, isDisputed ? 'unknown' : state),
    fault: hooks?.fault,
    calledMs: Math.max(journal.calledMs, log.calledMs) || undefined,
    movedMs: movedMs || undefined,
    endedMs: ended.endedMs || undefined,
    changedMs: Math.max(movedMs, ended.endedMs, log.openedMs, hooks?.shownMs ?? 0) || undefined,
    streams: isBusy && journal.streams === true && journal.sideWork === undefined,
    ending: isBusy ? undefined : withLimit(ended.ending, log.limit),
    question: isDisputed
      ? undefined
      : (journal.question ?? log.question ?? (isBusy ? own?.question : undefined)),
    session: journal.session ?? log.session,
    prompt: journal.prompt,
    promptedMs: journal.promptedMs,
  };
}

/** The name of the hooks' last event stands in for an ending that the agent has not told, and an interrupt outranks one. */
function latestEnd({ hooks, journal, logs }: Signals): Pick<History, 'ending' | 'endedMs'> {
  const named = hooks?.record?.state === 'idle' ? NAMED_ENDINGS[hooks.record.event] : undefined;
  const counts = hooks && named && (journal.ending === undefined || named.why === 'interrupted');
  const ends = [logs.latest, journal, ...(counts ? [{ ending: named, endedMs: hooks.shownMs }] : [])];
  const [latest = NO_HISTORY] = ends.sort((one, other) => other.endedMs - one.endedMs);
  return latest;
}

/** A limit that is used up says nothing about when some other error will pass. */
function withLimit(ending: Ending | undefined, limit: Limit | undefined): Ending | undefined {
  return ending && /limit|429/.test(ending.code ?? '') ? { ...ending, ...limit } : ending;
}

/** The source that spoke last is believed. While the hooks say nothing, the others can only show a turn. */
function latestReport(
  hooks: HookReport | undefined,
  histories: readonly [History, History],
): Pick<HookReport, 'state' | 'reason' | 'shownMs'> {
  const believe = ({ state, shownMs }: History): ReturnType<typeof latestReport> => ({
    state,
    shownMs,
    reason: LOG_REASONS[state],
  });
  if (hooks === undefined) return believe(histories[1]);
  const [later] = histories
    .filter(({ state, shownMs }) => state !== 'unknown' && shownMs > hooks.shownMs)
    .sort((one, other) => other.shownMs - one.shownMs);
  return later && (later.state === 'busy' || hooks.state === 'busy') ? believe(later) : hooks;
}

function sideWorkOf({ journal, logs, own }: Signals, state: Activity['state']): Activity['sideWork'] {
  const named = journal.sideWork ?? logs.latest.sideWork ?? (own?.state === 'job' ? 'job' : undefined);
  if (state === 'busy' || (named !== undefined && named !== 'job')) return named;
  const isOpen = state === 'unknown' && (journal.state === 'busy' || logs.hasOpenTurn);
  return isOpen || own?.state === 'busy' ? 'turn' : named;
}
