// A turn has ended with no error, and the task is not where it should be.
import { excerpt } from '../../system/text.ts';
import { SIDE_WORK } from '../../worker/activity.ts';
import { isAtKeyboard } from '../observe.ts';
import type { IncidentKind, Symptom } from './kind.ts';

const MAX_WITHOUT_PROGRESS = 3;
const MAX_PER_INSTRUCTION = 10;

/** The worker has just stopped. An instruction that waits has its doorbell instead. */
export const quiet: IncidentKind = {
  detect(seen): Symptom | undefined {
    const { activity, limits, tried } = seen;
    const { ending, sideWork } = activity;
    const isLeft = seen.isUnfinished && seen.pending.length === 0 && seen.said.question === undefined;
    if (!isLeft || !isAtKeyboard(seen) || activity.state !== 'idle' || ending?.why === 'interrupted')
      return undefined;
    const isSpent = (tried.counts.quiet ?? 0) >= MAX_WITHOUT_PROGRESS || tried.nudges >= MAX_PER_INSTRUCTION;
    const state = sideWork
      ? SIDE_WORK[sideWork]
      : `its turn has ended with the task unfinished${isSpent ? ', and nudges do not help' : ''}`;
    return {
      code: 'worker-quiet',
      trigger: `${state}${ending?.text ? `; it last said: ${excerpt(ending.text)}` : ''}`,
      // An agent that does not say why its turn ended may have been stopped by a person.
      remedy:
        isSpent || ending === undefined
          ? { step: 'none' }
          : { step: 'prompt', text: 'Your turn ended, and you have not reported that the task is finished.' },
      afterMs: sideWork ? limits.busyMs : limits.nudgeMs,
      heedsTools: sideWork !== undefined,
    };
  },
};

/** A ship says `done:` with work that is not committed, or with no work at all. It is told so once. */
export const untidy: IncidentKind = {
  detect(seen): Symptom | undefined {
    const { activity, task, tried } = seen;
    const isDone = seen.said.word?.verb === 'done' && seen.pending.length === 0 && task.kind === 'ship';
    if (!isDone || !seen.isTended || (seen.agent.state === 'alive' && activity.state === 'busy'))
      return undefined;
    const code = 'work-untidy';
    if (!seen.isReviewed) return { code, trigger: 'it reports that it is done', remedy: { step: 'review' } };
    if (
      tried.untidy === null ||
      tried.counts.untidy ||
      !isAtKeyboard(seen) ||
      activity.ending?.why !== 'finished'
    )
      return undefined;
    const text = `You reported done, but ${tried.untidy}. Commit what belongs to the task, and report again.`;
    return {
      code,
      trigger: `it reports that it is done, but ${tried.untidy}`,
      remedy: { step: 'prompt', text },
    };
  },
};
