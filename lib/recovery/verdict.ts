// Where a task stands. It is at work, waits for a named step at a named time, is done, was stopped by a person, or
// needs one: never idle with nothing to come. Every view and every alert comes from here. Nothing touches the world.
import { isObstructed } from '../inbox/ladder.ts';
import { type Reason, rowOf } from '../system/reasons.ts';
import { excerpt, formatAge, localTime } from '../system/text.ts';
import type { FollowSummary } from '../task/following.schema.ts';
import { attachCommand } from '../task/pane.ts';
import { isLocalWorker } from '../task/task.ts';
import { isGone } from '../worker/agent.ts';
import { relaunchCommand, reviewDueInMs } from './decide.ts';
import type { Remedy } from './kinds/kind.ts';
import { type Detection, detect } from './kinds/table.ts';
import { isAtKeyboard, type Observation } from './observe.ts';
import type { TaskFacts, TaskVerdict } from './records.schema.ts';

export interface Facts extends TaskFacts {
  readonly seen: Observation;
  /** What the agent's screen asks, if it waits in a dialog. */
  readonly dialog: string | undefined;
  /** The wake that told of the last recovery has not been acknowledged. */
  readonly recoveryUnread: boolean;
  readonly watched: boolean;
  readonly standalone: boolean;
}

export interface Verdict extends TaskVerdict {
  /** For one that a person is to hear of: what it is, and what tells it from others with that code. */
  readonly news?: { readonly code: Reason; readonly subject: unknown };
}

/** With the incident that the worker shows, if it shows one. */
type Case = Facts & { readonly found: Detection | undefined };
type Rule = (facts: Case) => Verdict | undefined;

export const STATES: readonly Verdict['state'][] = [
  'needs-you',
  'unknown',
  'recovering',
  'waiting',
  'done',
  'stopped',
  'ok',
];

const RULES: readonly Rule[] = [
  judgeRecovery,
  judgeQuestion,
  judgeTools,
  judgeFollowing,
  judgeLastWord,
  judgeSymptom,
  judgeAgent,
  judgeInbox,
];
const EXIT_NOTE_MS = 2000;
const STEPS: Readonly<Record<Remedy['step'], string>> = {
  none: 'you will be told',
  review: 'its work is checked',
  prompt: 'it is prompted',
  interrupt: 'it is interrupted',
  relaunch: 'it is relaunched',
};

/** The first rule that needs a person decides, and otherwise the first that has anything to say. */
export function judgeTask(facts: Facts): Verdict {
  const found = detect(facts.seen);
  // In the middle of a relaunch, nothing else that shows is news.
  const rules = facts.worker.reason === 'relaunch-open' ? [judgeRecovery] : RULES;
  const verdicts = rules.flatMap((rule) => rule({ ...facts, found }) ?? []);
  const verdict = verdicts.find(({ state }) => state === 'needs-you') ?? verdicts[0] ?? judgeCalm(facts);
  return facts.following ? withFollowing(verdict, facts.following) : verdict;
}

/** Neither note is an alert: a bot comments on most pull requests. */
function withFollowing(verdict: Verdict, { state, why, withheld: [first, ...more] }: FollowSummary): Verdict {
  const others = more.length > 0 ? ` and ${more.length} more` : '';
  const notes = [
    state === 'following' && verdict.state === 'done' && why,
    first && `feedback from people without write access is yours to read: ${first}${others}`,
  ];
  return { ...verdict, why: [verdict.why, ...notes].filter(Boolean).join('; ') };
}

/** Recovery tells of these itself. */
function judgeRecovery({ seen, worker, watched, recoveryUnread }: Facts): Verdict | undefined {
  const { disposition, detail: why, next_action, incident } = worker;
  const isUnproven = disposition === 'settled' && recoveryUnread && incident?.record && !isGone(seen.agent);
  if (disposition === 'escalated' || isUnproven) return { state: 'needs-you', why, next_action };
  if (!['verifying', 'deferred', 'retry-eligible'].includes(disposition)) return undefined;
  return watched
    ? { state: 'recovering', why, next_action: null }
    : { state: 'needs-you', why, next_action: `fm-control ${seen.task.id} recover --wait` };
}

function judgeQuestion({ seen, dialog, standalone }: Facts): Verdict | undefined {
  const { task, agent, activity, said } = seen;
  if (dialog !== undefined && activity.question === undefined)
    return needsYou(
      'worker-asks',
      [task.generation, activity.mark],
      `the agent waits in a dialog: ${dialog}`,
      attachCommand(task),
    );
  const word = said.word?.verb === 'failed' ? said.word : said.question;
  if (word === undefined) return undefined;
  const next =
    agent.state === 'alive'
      ? `fm-task-inbox send ${task.id} "<your answer>"`
      : relaunchCommand(task.id, standalone);
  return needsYou(
    word.verb === 'failed' ? 'worker-failed' : 'worker-asks',
    word.offset,
    word.text.slice(0, 1000),
    next,
  );
}

function judgeTools({ base_sync: sync, pr_sweep: sweep, following }: Facts): Verdict | undefined {
  // Following hands a stop to the worker, or reports it itself.
  if ((sync?.status === 'stopped' && !following) || sync?.status === 'damaged')
    return needsYou('tool-stopped', sync, `its base synchronization is ${sync.status}`, sync.next_action);
  return sweep?.phase === 'damaged'
    ? needsYou('tool-stopped', sweep, 'the record of its sweep is damaged', sweep.resume)
    : undefined;
}

function judgeFollowing({ seen, following, standalone }: Facts): Verdict | undefined {
  if (following === undefined || following.state === 'following') return undefined;
  const { state, why, next_action } = following;
  if (state === 'needs-you') return needsYou('follow-stopped', why, why, next_action ?? 'fm-custody follow');
  const retire = standalone ? `fm-custody retire ${seen.task.id}` : `tear down ${seen.task.id}`;
  return {
    state: 'done',
    why: `ready to retire: ${why}`,
    next_action: retire,
    news: { code: 'task-done', subject: why },
  };
}

function judgeLastWord({ seen, standalone, found }: Case): Verdict | undefined {
  const { task, said, tried, limits, nowMs } = seen;
  const { word, writtenMs } = said;
  if (word === undefined || (seen.isUnfinished && seen.exemption?.code !== 'declared-wait')) return undefined;
  const why = word.text.slice(0, 1000);
  const isInTurn = seen.agent.state === 'alive' && seen.activity.state === 'busy';
  if (word.verb === 'captain-held') return { state: 'stopped', why, next_action: null };
  if (word.verb === 'paused' && !isInTurn) {
    const leftMs = writtenMs + limits.busyMs - nowMs;
    return leftMs > 0
      ? waiting(seen, why, STEPS.none, leftMs)
      : needsYou('worker-paused', word.offset, why, `fm-task-inbox send ${task.id} "<what to do>"`);
  }
  if (word.verb !== 'done' || found?.remedy.step === 'prompt') return undefined;
  const next_action = standalone
    ? `${task.kind === 'scout' ? 'read its findings' : `review and merge fm/${task.id}`}, then: fm-custody retire ${task.id}`
    : `review and deliver the work in ${task.worktree}`;
  if (seen.isReviewed && tried.untidy !== null)
    return needsYou('work-untidy', word.offset, `${why}; but ${tried.untidy}`, `look at ${task.worktree}`);
  // It may yet commit in this turn, and its work is looked at before anyone is told.
  const isFinal = found === undefined && !(seen.isTended && isInTurn);
  return {
    state: 'done',
    why,
    next_action,
    ...(isFinal && { news: { code: 'task-done', subject: word.offset } }),
  };
}

function judgeSymptom({ seen, watched, worker, standalone, found }: Case): Verdict | undefined {
  if (found === undefined || found.remedy.step === 'review') return undefined;
  const { task, tried, limits, spell } = seen;
  const {
    code,
    trigger,
    dueInMs,
    afterMs = 0,
    remedy: { step },
  } = found;
  const look = isGone(seen.agent) ? relaunchCommand(task.id, standalone) : attachCommand(task);
  if (found.isUrgent && seen.isTended)
    return needsYou(code, tried.outageSince?.endedMs ?? seen.activity.endedMs, trigger, look);
  // With nobody keeping the time, there is only the wall clock to go by.
  const leftMs = spell ? dueInMs : Math.max(dueInMs - Math.min(afterMs, seen.stillMs), 0);
  const isAtWork = seen.activity.state === 'busy' && seen.agent.state === 'alive' && afterMs > 0;
  if (isAtWork && found.kind === 'hung' && leftMs > 0)
    return { ...waiting(seen, trigger, STEPS[step], leftMs), state: 'ok' };
  if (step === 'none') {
    const isInDoubt = watched && reviewDueInMs(seen, found) !== undefined;
    return leftMs > 0 || isInDoubt
      ? waiting(seen, trigger, STEPS.none, leftMs)
      : needsYou(code, seen.situation, trigger, look);
  }
  if (step === 'relaunch' && worker.disposition === 'completed' && seen.pending.length > 0)
    return needsYou('completion-passed', worker.incident?.id, worker.detail, worker.next_action);
  if (!watched)
    return needsYou(
      code,
      seen.situation,
      trigger,
      step === 'relaunch' ? `fm-control ${task.id} recover --wait` : 'fm-watch --follow',
    );
  const obstacle = tried.obstacle?.situation === seen.situation ? tried.obstacle : undefined;
  const mayPass =
    obstacle &&
    rowOf(obstacle.code).disposition === 'deferred' &&
    (spell?.lastedMs ?? 0) < afterMs + limits.silenceMs;
  if (obstacle && !mayPass)
    return needsYou(
      code,
      seen.situation,
      `${trigger}; nothing can be typed: ${excerpt(obstacle.reason)}`,
      look,
    );
  return step === 'relaunch' && dueInMs === 0
    ? { state: 'recovering', why: `${trigger}; recovery is about to begin`, next_action: null }
    : waiting(seen, trigger, STEPS[step], dueInMs);
}

function judgeAgent({ seen, watched, standalone, found }: Case): Verdict | undefined {
  const { task, agent, activity, backlog, end, exemption } = seen;
  if (!isLocalWorker(task) || !seen.isUnfinished || found) return undefined;
  const doubt =
    agent.state === 'unknown' ? agent.reason : agent.state === 'alive' ? activity.fault : undefined;
  if (doubt !== undefined) return unknown(seen, doubt);
  const stopped = (why: string, next_action: string): Verdict => ({ state: 'stopped', why, next_action });
  if (agent.state === 'alive') {
    if (backlog) return undefined;
    if (!isAtKeyboard(seen))
      return stopped(`it has been put in the background: ${agent.reason}`, attachCommand(task));
    if (activity.state === 'busy') return undefined;
    if (exemption?.code === 'worker-exited')
      return stopped('fm-control exit has not ended it', `fm-control ${task.id} exit`);
    return activity.ending?.why === 'interrupted'
      ? stopped('its turn was interrupted', `fm-task-inbox send ${task.id} "<what to do>"`)
      : undefined;
  }
  if (backlog === undefined && exemption?.code === 'worker-exited')
    return stopped('ended with fm-control exit', relaunchCommand(task.id, standalone));
  if (backlog === undefined && end?.by === 'person')
    return stopped(`${agent.reason}; its work is untouched`, relaunchCommand(task.id, standalone));
  if (backlog && !exemption && watched)
    return waiting(
      seen,
      `${agent.reason}, and ${backlog.record.name} waits`,
      STEPS.relaunch,
      backlog.dueInMs ?? 0,
    );
  // Its launcher may be about to say how it ended.
  const { news, ...gone } = needsYou(
    'worker-gone',
    task.generation,
    `${agent.reason}; its work is untouched`,
    relaunchCommand(task.id, standalone),
  );
  return { ...gone, ...(news && (seen.spell?.lastedMs ?? 0) >= EXIT_NOTE_MS && { news }) };
}

function judgeInbox({ seen, watched, found }: Case): Verdict | undefined {
  const { task, agent, backlog, limits } = seen;
  if (
    backlog === undefined ||
    found ||
    agent.state !== 'alive' ||
    (seen.activity.state === 'busy' && !backlog.ladder.cause)
  )
    return undefined;
  const { ladder, record, step, dueInMs = 0 } = backlog;
  const left = (why: string): Verdict =>
    needsYou('instruction-ignored', [task.generation, record.name], why, attachCommand(task));
  if (step === 'ignored') return left(`the worker takes turns, but leaves ${record.name}`);
  if (step === 'unanswered')
    return left(`no doorbell for ${record.name} is answered, and ${seen.exemption?.reason}`);
  if (isObstructed(ladder, limits))
    return left(`${record.name} waits, and no doorbell counts: ${ladder.cause}`);
  const why =
    ladder.unanswered > 0
      ? `${ladder.unanswered} of ${limits.rings} doorbells for ${record.name} have gone unanswered`
      : `the worker has yet to handle ${record.name}`;
  return watched
    ? waiting(seen, why, 'it is rung again, or recovered', dueInMs)
    : { state: 'waiting', why, next_action: null };
}

/** Where no signal shows a turn, only a screen that has been drawn on lately shows work. */
function judgeCalm({ seen, worker, recoveryUnread }: Facts): Verdict {
  const { agent, activity, said, limits, nowMs } = seen;
  const stillMs = nowMs - Math.max(agent.pane?.drawnMs ?? nowMs, said.writtenMs);
  if (agent.state === 'alive' && activity.state === 'unknown' && stillMs >= limits.silenceMs)
    return unknown(
      seen,
      `${activity.reason}, and its screen has been still for ${formatAge(stillMs / 1000)}`,
    );
  const why =
    recoveryUnread && worker.disposition === 'recovered'
      ? worker.detail
      : (said.word?.text.slice(0, 1000) ?? '');
  return { state: 'ok', why, next_action: null };
}

function needsYou(code: Reason, subject: unknown, why: string, next_action: string): Verdict {
  return { state: 'needs-you', why, next_action, news: { code, subject } };
}

/** One failed look is no news, so it is told once it has lasted. */
function unknown({ task, agent, activity, spell, limits, situation }: Observation, why: string): Verdict {
  const hasLasted = (agent.state === 'alive' && !activity.fault) || (spell?.lastedMs ?? 0) >= limits.nudgeMs;
  const news = { code: 'agent-unknown', subject: situation } as const;
  return { state: 'unknown', why, next_action: attachCommand(task), ...(hasLasted && { news }) };
}

function waiting({ nowMs }: Observation, why: string, step: string, inMs: number): Verdict {
  const atMs = nowMs + inMs;
  return {
    state: 'waiting',
    why: `${why}; ${step} at ${localTime(atMs).time}`,
    next_action: null,
    until: new Date(atMs).toISOString(),
  };
}
