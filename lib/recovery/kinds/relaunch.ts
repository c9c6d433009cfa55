// What the kinds that end in a relaunch have in common: when a worker may be stopped, and what proves success.
import { no, type Probe, unknown, yes } from '../../custody/probe.ts';
import type { Cause } from '../../system/reasons.ts';
import { SIDE_WORK } from '../../worker/activity.ts';
import type { Observation } from '../observe.ts';
import type { Progress } from '../progress.ts';
import type { Incident } from '../records.schema.ts';
import type { RelaunchPolicy } from './kind.ts';

export const RELAUNCH: RelaunchPolicy = {
  cost: 'attempt',
  stillHolds,
  mayStop,
  judge: ({ record }, seen) => (record === null ? judgeWork(seen) : judgeInstruction(record, seen)),
};

function stillHolds({ record }: Incident, { pending, isUnfinished }: Observation): Probe {
  if (record === null)
    return isUnfinished
      ? yes('the task is unfinished')
      : no('task-reported', 'the worker has given its last word');
  return pending.includes(record)
    ? yes(`${record} waits`)
    : no('record-handled', `${record} has been handled`);
}

function mayStop({ agent, activity }: Observation): Probe {
  if (agent.state === 'unknown') return unknown('agent-unknown', agent.reason);
  if (agent.state !== 'alive') return yes(agent.reason);
  if (activity.state === 'busy') return no('turn-started', 'the worker is in a turn');
  if (activity.sideWork) return no('worker-active', SIDE_WORK[activity.sideWork]);
  if (agent.pane?.showsTurn) return no('worker-active', 'its terminal shows it in a turn');
  if (activity.state === 'idle') return yes(`${agent.reason} and out of a turn: ${activity.reason}`);
  return unknown(
    'no-turn-signal',
    `the worker answers no doorbell, but may be in a turn: ${activity.reason}; look at its window`,
  );
}

/** A live successor is not a recovery. Only the handled instruction with its effect is. */
function judgeInstruction(record: string, seen: Progress): Cause {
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

/** With no instruction to carry out, a successor has to call its model and then change the work. */
function judgeWork(seen: Progress): Cause {
  if (seen.hasCalled && seen.effect)
    return { code: 'work-resumed', reason: `the successor is at work, and ${seen.effect}` };
  if (seen.finished) return { code: 'successor-finished', reason: `the successor wrote ${seen.finished}` };
  if (seen.gaveUp) return { code: 'successor-gave-up', reason: `the successor wrote ${seen.gaveUp}` };
  if (seen.gone)
    return { code: 'successor-died', reason: 'the successor ended before it had changed anything' };
  if (seen.dialog)
    return { code: 'successor-in-dialog', reason: `the successor waits in a dialog: ${seen.dialog}` };
  if (!seen.outOfTime)
    return {
      code: 'awaiting-progress',
      reason: 'the successor is running, and has not changed anything yet',
    };
  return seen.hasCalled
    ? { code: 'no-effect-seen', reason: 'the successor calls its model, but has not changed anything' }
    : { code: 'successor-wedged', reason: 'the successor has called no model' };
}
