// A turn in which nothing moves. A spinner shows that the program runs, not that the work does.
import { no, type Probe, unknown, yes } from '../../custody/probe.ts';
import { formatAge } from '../../system/text.ts';
import { isAtKeyboard, type Observation } from '../observe.ts';
import type { IncidentKind, Symptom } from './kind.ts';
import { RELAUNCH } from './relaunch.ts';

const MAX_INTERRUPTS = 2;

export const hung: IncidentKind = {
  detect(seen): Symptom | undefined {
    const { activity, limits, tried } = seen;
    if (!isAtKeyboard(seen)) return undefined;
    if (wasInterruptedByUs(seen)) {
      const text =
        'Your last turn was interrupted, because nothing had moved in it for a long time. A command that hung may hang again.';
      return {
        code: 'worker-hung',
        trigger: 'its hung turn has been interrupted',
        remedy: { step: 'prompt', text },
      };
    }
    const firstLimitMs = activity.streams ? limits.silenceMs : limits.busyMs;
    if (activity.state !== 'busy' || seen.stillMs < firstLimitMs / 10) return undefined;
    const tries = tried.counts.hung ?? 0;
    const afterMs = firstLimitMs * 2 ** tries;
    // Where an agent shows only the edges of a turn, a long one need not be a hung one.
    const mayInterrupt = tries < MAX_INTERRUPTS && (activity.calledMs ?? activity.movedMs) !== undefined;
    return {
      code: 'worker-hung',
      trigger: `nothing has shown in its turn for ${formatAge(seen.stillMs / 1000)}${tries > 0 ? ', again' : ''}`,
      remedy: { step: mayInterrupt ? 'interrupt' : 'none' },
      afterMs,
      heedsTools: !activity.streams,
    };
  },
};

/** It has taken neither the interrupt nor anything since. */
export const frozen: IncidentKind = {
  relaunch: {
    ...RELAUNCH,
    movingScreen: {
      code: 'interrupt-ignored',
      reason: 'its turn is hung and it takes no interrupt, but its screen still moves',
    },
    stillHolds: (incident, seen) =>
      seen.agent.state === 'alive' && seen.task.generation === incident.generation && !isDeaf(seen)
        ? no('turn-started', 'the worker has responded after all')
        : RELAUNCH.stillHolds(incident, seen),
    mayStop(seen): Probe {
      if (seen.agent.state === 'unknown') return unknown('agent-unknown', seen.agent.reason);
      return seen.agent.state !== 'alive' || isDeaf(seen)
        ? yes('it has raised no event since it was interrupted')
        : no('turn-started', 'the worker has responded after all');
    },
  },
  detect(seen): Symptom | undefined {
    if (!isDeaf(seen) || !seen.isUnfinished) return undefined;
    return {
      code: 'worker-frozen',
      trigger: 'its turn hung, and it has not taken an interrupt',
      remedy: { step: 'relaunch', story: 'froze in the middle of a turn' },
      afterMs: seen.limits.graceMs,
    };
  },
};

/** Its prompt is still owed. An agent that sleeps out a `Retry-After` takes our keys only when it wakes. */
function wasInterruptedByUs({ activity, limits, lastTry, touchedMs }: Observation): boolean {
  if (lastTry?.kind !== 'hung' || activity.state === 'busy') return false;
  if (lastTry.step === 'prompt') return lastTry.screen === null && lastTry.mark === activity.mark;
  const { calledMs = 0, movedMs = 0, endedMs = 0 } = activity;
  if (touchedMs > lastTry.atMs) return false;
  const hasSlept = activity.ending?.why === 'interrupted' && Math.max(calledMs, movedMs) <= lastTry.atMs;
  return hasSlept || Math.max(endedMs, calledMs) <= lastTry.atMs + limits.graceMs;
}

function isDeaf(seen: Observation): boolean {
  const { activity, lastTry } = seen;
  if (lastTry?.kind !== 'hung' || lastTry.mark !== activity.mark || activity.fault || !isAtKeyboard(seen))
    return false;
  return lastTry.screen !== null && (activity.state === 'busy' || lastTry.step === 'prompt');
}
