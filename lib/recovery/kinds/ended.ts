// The agent of an unfinished task has ended, and no person ended it.
import type { IncidentKind, Symptom } from './kind.ts';
import { RELAUNCH } from './relaunch.ts';

const MAX_REBOOTS = 3;

export const crashed: IncidentKind = {
  relaunch: RELAUNCH,
  detect({ agent, backlog, end, isTended, isUnfinished }): Symptom | undefined {
    const code = 'worker-crashed';
    if (backlog && (backlog.step === 'gone' || (isTended && end !== undefined))) {
      const { name } = backlog.record;
      const story = `ended without handling ${name}`;
      return { code, trigger: `${name} waits, and the worker is gone`, remedy: { step: 'relaunch', story } };
    }
    if (backlog || end?.by !== 'fault' || !isUnfinished) return undefined;
    const trigger = `${agent.reason}${end.status ? ` with status ${end.status}` : ''}, and its task is unfinished`;
    return { code, trigger, remedy: { step: 'relaunch', story: 'crashed' } };
  },
};

/** That is not the worker's fault, so it costs no attempt. */
export const rebooted: IncidentKind = {
  relaunch: { ...RELAUNCH, cost: 'none' },
  detect({ end, isTended, isUnfinished, tried }): Symptom | undefined {
    if (end?.by !== 'shutdown' || !isTended || !isUnfinished) return undefined;
    const trigger = 'the machine was restarted while the task was unfinished';
    return tried.boots.length >= MAX_REBOOTS
      ? {
          code: 'machine-rebooted',
          trigger: `${trigger}, again, with no progress in ${MAX_REBOOTS} boots`,
          remedy: { step: 'none' },
        }
      : {
          code: 'machine-rebooted',
          trigger,
          remedy: { step: 'relaunch', story: 'ended when the machine was restarted' },
        };
  },
};
