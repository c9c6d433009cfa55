// A worker, seen once. All that recovery decides, and every view of a task, comes from this one value.

import { type Backlog, exemptionOf, ladderRules, readBacklog } from '../inbox/backlog.ts';
import type { LadderRules } from '../inbox/ladder.ts';
import { type LastWord, readLastWord } from '../inbox/last-word.ts';
import { listPending } from '../inbox/records.ts';
import type { Cause } from '../system/reasons.ts';
import type { Context } from '../task/home.ts';
import { busyTurnLimitMs, durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { type Activity, readActivity } from '../worker/activity.ts';
import { type Agent, isGone } from '../worker/agent.ts';
import { findLaunch, readExit } from '../worker/launcher.ts';
import { workerRecordFile } from '../worker/record.ts';
import { isOwnPrompt } from '../worker/screen.ts';
import type { Spell, Standing, Talk, Tried } from './records.schema.ts';
import { readTried, spellFile, standingFile, talkFile } from './records.ts';

export interface Observation {
  readonly task: Task;
  readonly agent: Agent;
  readonly activity: Activity;
  /** How an agent that is gone came to its end, where that is known. */
  readonly end: End | undefined;
  /** The names of the instructions that wait, oldest first. */
  readonly pending: readonly string[];
  /** How the oldest has fared. */
  readonly backlog: Backlog | undefined;
  readonly said: LastWord;
  /** A prompt of a person's that has yet to be noted. The next prompt, or a successor, would hide it. */
  readonly talk: Talk | undefined;
  readonly isUnfinished: boolean;
  /** Why the worker is the supervisor's business and not recovery's, if it is. */
  readonly exemption: Cause | undefined;
  /** Every remedy applies to it. Any other worker is only relaunched for an instruction that it leaves. */
  readonly isTended: boolean;
  readonly tried: Tried;
  /** The last remedy, if it was for this generation. */
  readonly lastTry: Tried['last'] | undefined;
  /** Changes whenever the work moves, a turn ends or a remedy is tried. */
  readonly situation: string;
  /** Whether the work was looked at for progress in this situation. Until then `tried` may count too much. */
  readonly isReviewed: boolean;
  /** For how much time awake a watcher has seen this situation. */
  readonly spell: (Spell & { readonly lastedMs: number }) | undefined;
  /** Wall time since anything was seen to happen. It is for people, and is no evidence. */
  readonly stillMs: number;
  /** When a person last typed in its pane or interrupted it, or 0. */
  readonly touchedMs: number;
  /** Time awake since the provider's errors began. */
  readonly outageMs: number;
  readonly nowMs: number;
  readonly limits: Limits;
}

export interface End {
  readonly by: 'person' | 'shutdown' | 'fault';
  readonly status: string | undefined;
}

export type Limits = LadderRules & Readonly<Record<'nudgeMs' | 'retryMs' | 'silenceMs' | 'busyMs', number>>;

// `/exit` and Ctrl-C; then HUP and TERM, which a shutdown sends too.
const ASKED = ['0', '130'];
const SIGNALLED = ['129', '143'];

/** It starts no program and writes nothing, so the watcher can afford it on every look. */
export function observe(context: Context, task: Task, agent: Agent): Observation {
  const { clock, env } = context;
  const backlog = readBacklog(context, task, agent);
  const activity = backlog?.turn ?? readActivity(context, task);
  const pending = backlog ? listPending(context, task.id).map(({ name }) => name) : [];
  const { said, talk } = hearWorker(context, task, activity);
  const isUnfinished =
    pending.length > 0 || said.word === undefined || ['working', 'resolved'].includes(said.word.verb);
  const record = workerRecordFile(context, task.id).readIfSound();
  const boot = record?.generation === task.generation ? record.boot : undefined;
  const isTended =
    boot !== undefined && record?.profile?.command === undefined && context.host.upkeep === undefined;
  const exemption = exemptionOf(context, task, backlog?.ladder);
  const isWaitOver = exemption?.code === 'declared-wait' && isTended && isUnfinished && pending.length === 0;
  const tried = readTried(context, task.id, said.sent);
  const situation = describeSituation(task, agent, activity, [said.word?.offset, tried.last?.atMs]);
  const stored = spellFile(context, task.id).readIfSound();
  const spell =
    stored?.situation === situation ? { ...stored, lastedMs: clock.since(stored.since) } : undefined;
  const nowMs = clock.now();
  return {
    task,
    agent,
    activity,
    end:
      isGone(agent) && boot !== undefined
        ? findEnd(context, task, agent, { boot, hasRun: record?.agent !== null, spell })
        : undefined,
    pending,
    backlog,
    said,
    talk,
    isUnfinished,
    exemption: isWaitOver ? undefined : exemption,
    isTended,
    tried,
    lastTry: tried.last?.generation === task.generation ? tried.last : undefined,
    situation,
    isReviewed: tried.reviewed === situation,
    spell,
    stillMs: Math.max(0, nowMs - (activity.changedMs ?? nowMs)),
    touchedMs: Math.max(agent.pane?.typedMs ?? 0, record?.interruptedMs ?? 0),
    outageMs: tried.outageSince ? clock.since(tried.outageSince) : 0,
    nowMs,
    limits: {
      ...ladderRules(context),
      nudgeMs: durationSetting(env, 'FM_NUDGE_SECS'),
      retryMs: durationSetting(env, 'FM_PROVIDER_RETRY_SECS'),
      silenceMs: durationSetting(env, 'FM_TURN_SILENCE_SECS'),
      busyMs: busyTurnLimitMs(env),
    },
  };
}

/** A worker that someone has put in the background, as with Ctrl-Z, is theirs. */
export function isAtKeyboard({ agent }: Observation): boolean {
  return agent.state === 'alive' && agent.holdsTerminal;
}

/** A person who has written in the worker's own pane since it asked has answered there, once it reports again. */
function hearWorker(context: Context, task: Task, activity: Activity): Pick<Observation, 'said' | 'talk'> {
  const { prompt, promptedMs: atMs = 0 } = activity;
  const said = readLastWord(context, task.id);
  const { word, question, writtenMs } = said;
  const stored = talkFile(context, task.id).readIfSound();
  // A hook tells the time in whole seconds.
  const statusOffset = (word?.offset ?? 0) + Number(word !== undefined && writtenMs < atMs + 1000);
  const isNew = Boolean(prompt && !isOwnPrompt(context, prompt)) && atMs !== stored?.atMs;
  const talk = isNew ? ({ version: 1, atMs, statusOffset } as const) : undefined;
  const isAnswered = question !== word && (question?.offset ?? 0) < ((talk ?? stored)?.statusOffset ?? 0);
  return { said: isAnswered ? { ...said, question: undefined } : said, talk };
}

/** The watcher times it and a pass acts on it, so it holds nothing from before the last step, which a pass may not read. */
function describeSituation(task: Task, agent: Agent, activity: Activity, further: unknown[]): string {
  const { movedMs, endedMs = 0 } = activity;
  // A request that is tried again and again is no movement.
  const moved = movedMs ?? (activity.calledMs ? 0 : activity.mark);
  const ended = endedMs > (movedMs ?? 0) ? endedMs : undefined;
  const state = agent.state === 'alive' ? [activity.state, moved, ended] : [isGone(agent)];
  return [task.generation, ...state, ...further].join(' ');
}

function findEnd(
  context: Context,
  task: Task,
  agent: Agent,
  { boot, hasRun, spell }: { boot: string; hasRun: boolean; spell: Spell | undefined },
): End | undefined {
  const { status, wasHungUp = false } = readExit(context, task) ?? {};
  const by = (who: End['by']): End => ({ by: who, status });
  if (isLeftByOurStop(standingFile(context, task.id).readIfSound(), task)) return by('fault');
  const wasAsked = ASKED.includes(status ?? '') && !wasHungUp;
  if (boot !== context.processes.boot()) return by(wasAsked || spell?.isSettled ? 'person' : 'shutdown');
  // Nobody has ended a worker that was never started.
  if (!hasRun && status === undefined && findLaunch(context, task) === undefined) return undefined;
  if (agent.state === 'missing' || wasAsked || wasHungUp || SIGNALLED.includes(status ?? ''))
    return by('person');
  // With no status, the launcher is about to write one, or was killed too.
  return status !== undefined || (hasRun && !findLaunch(context, task)?.launcher) ? by('fault') : undefined;
}

/** The TERM that ended it was ours, in a relaunch that then failed. */
function isLeftByOurStop(standing: Standing | undefined, { generation }: Task): boolean {
  return standing?.generation === generation && standing.hasFailed === true;
}
