// The worker lives, and calls no model for an instruction that waits, however often it is rung.
import { no, type Probe, unknown, yes } from '../../custody/probe.ts';
import type { Cause } from '../../system/reasons.ts';
import { SIDE_WORK } from '../../worker/activity.ts';
import type { Observation, Progress } from '../observe.ts';
import type { Incident } from '../records.schema.ts';
import type { IncidentKind, Symptom } from './kind.ts';

export const wedged: IncidentKind = { detect, stillHolds, mayStop, judge };

function detect({ backlog }: Observation): Symptom | undefined {
  if (backlog?.step !== 'unanswered') return undefined;
  const record = backlog.record.name;
  return {
    record,
    trigger: `${record} waits, and no model call followed the watcher's last ${backlog.ladder.unanswered} doorbells`,
    story: `was running, but started no turn for ${record}`,
  };
}

function stillHolds({ record }: Incident, { pending }: Observation): Probe {
  return pending.includes(record)
    ? yes(`${record} waits`)
    : no('record-handled', `${record} has been handled`);
}

function mayStop({ agent, activity }: Observation): Probe {
  if (agent.state === 'unknown') return unknown('agent-unknown', agent.reason);
  if (agent.state !== 'alive') return yes(agent.reason);
  if (activity.state === 'busy') return no('turn-started', 'the worker is in a turn');
  if (activity.sideWork) return no('worker-active', SIDE_WORK[activity.sideWork]);
  if (activity.state === 'idle') return yes(`${agent.reason} and out of a turn: ${activity.reason}`);
  return unknown(
    'no-turn-signal',
    `the worker answers no doorbell, but may be in a turn: ${activity.reason}; look at its window`,
  );
}

/** A live successor is not a recovery. Only the handled instruction with its effect is. */
function judge({ record }: Incident, seen: Progress): Cause {
  if (seen.handled === 'before-launch')
    return {
      code: 'handled-before-launch',
      reason: `${record} was handled as the old worker was being stopped`,
    };
  const handled = `the successor handled ${record}`;
  if (seen.handled === 'by-successor' && seen.effect)
    return { code: 'effect-seen', reason: `${handled}, and ${seen.effect}` };
  if (seen.gatePassed) return { code: 'completion-passed', reason: seen.gatePassed };
  if (seen.handled === 'no') return judgeUnhandled(record, seen);
  if (seen.gaveUp) return { code: 'successor-gave-up', reason: `${handled}, and wrote ${seen.gaveUp}` };
  return seen.outOfTime || seen.gone
    ? { code: 'no-effect-seen', reason: `${handled}, but no effect of it has shown` }
    : { code: 'awaiting-effect', reason: `${handled}; its effect has not shown yet` };
}

function judgeUnhandled(record: string, seen: Progress): Cause {
  if (seen.gone) return { code: 'successor-died', reason: `the successor ended without handling ${record}` };
  if (seen.dialog)
    return { code: 'successor-in-dialog', reason: `the successor waits in a dialog: ${seen.dialog}` };
  if (seen.step === 'unanswered')
    return { code: 'successor-wedged', reason: `the successor starts no turn for ${record} either` };
  if (seen.step === 'ignored' || (seen.outOfTime && seen.tookTurns))
    return {
      code: 'successor-ignores-record',
      reason: `the successor takes turns, but leaves ${record} unhandled`,
    };
  return seen.outOfTime
    ? { code: 'record-unhandled', reason: `the successor did not handle ${record} in time` }
    : { code: 'awaiting-record', reason: `the successor is running, and has not handled ${record} yet` };
}
