// The last turn of an unfinished task ended in an error from the model's provider.
import type { Ending } from '../../agents/events.ts';
import { excerpt } from '../../system/text.ts';
import { isAtKeyboard, type Observation } from '../observe.ts';
import type { IncidentKind, Symptom } from './kind.ts';
import { RELAUNCH } from './relaunch.ts';

// In multiples of the first wait, which is a minute.
const LONGEST_WAIT = 15;
const PATIENCE = 60;
const TRIES_FOR_UNKNOWN_ERROR = 3;
// Claude Code, for one, goes on by itself a minute after the reset.
const OWN_RESUMPTION_MS = 180_000;

/** A limit, an outage or a lost login. None is the worker's fault, and a relaunch would meet it again. */
export const provider: IncidentKind = {
  detect(seen): Symptom | undefined {
    const error = errorOf(seen);
    if (error === undefined || error.trouble === 'context-full') return undefined;
    const { trouble, resetMs, resumesItself, text = 'no message' } = error;
    const { limits, outageMs, tried } = seen;
    const tries = tried.counts.provider ?? 0;
    const isLong = trouble ? outageMs >= PATIENCE * limits.retryMs : tries >= TRIES_FOR_UNKNOWN_ERROR;
    return {
      code: trouble === 'signed-out' ? 'signed-out' : 'provider-error',
      trigger: `${trouble === 'signed-out' ? 'the agent is signed out' : 'its turn ended in an error'}: ${excerpt(text)}`,
      remedy: { step: 'prompt', text: "Your last turn ended in an error from the model's provider." },
      afterMs: resetMs && tries === 0 ? 0 : limits.retryMs * Math.min(2 ** tries, LONGEST_WAIT),
      notBeforeMs: resetMs && resetMs + (resumesItself ? OWN_RESUMPTION_MS : 0),
      isUrgent: trouble === 'signed-out' || (resetMs === undefined && isLong),
    };
  },
};

/** The conversation is too long, and the agent could not compact it. */
export const contextFull: IncidentKind = {
  relaunch: {
    ...RELAUNCH,
    startsFresh: true,
    // Whatever its jobs come back with, it could not be told.
    mayStop: (seen) =>
      RELAUNCH.mayStop(
        seen.activity.sideWork === 'job'
          ? { ...seen, activity: { ...seen.activity, sideWork: undefined } }
          : seen,
      ),
  },
  detect(seen): Symptom | undefined {
    if (errorOf(seen)?.trouble !== 'context-full') return undefined;
    return {
      code: 'context-full',
      trigger: 'its conversation is too long for the model, and was not compacted',
      remedy: { step: 'relaunch', story: 'ran out of context' },
      // An agent may yet begin a compaction of its own.
      afterMs: seen.limits.retryMs / 6,
    };
  },
};

function errorOf(seen: Observation): Ending | undefined {
  const { state, ending, sideWork } = seen.activity;
  const isAtRest = state === 'idle' && (sideWork === undefined || sideWork === 'job');
  return isAtRest && ending?.why === 'error' && seen.isUnfinished && isAtKeyboard(seen) ? ending : undefined;
}
