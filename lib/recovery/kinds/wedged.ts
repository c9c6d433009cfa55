// A worker that lives and does not act on what it is told: because it cannot, or because it waits for an answer.
import type { IncidentKind, Symptom } from './kind.ts';
import { RELAUNCH } from './relaunch.ts';

/** It calls no model for an instruction that waits, however often it is rung. */
export const wedged: IncidentKind = {
  relaunch: RELAUNCH,
  detect({ backlog }): Symptom | undefined {
    if (backlog?.step !== 'unanswered') return undefined;
    const { name } = backlog.record;
    return {
      code: 'worker-wedged',
      trigger: `${name} waits, and no model call followed the watcher's last ${backlog.ladder.unanswered} doorbells`,
      remedy: { step: 'relaunch', story: `was running, but started no turn for ${name}` },
    };
  },
};

/** Anything that was typed now could be taken for the answer. */
export const asking: IncidentKind = {
  detect({ agent, activity: { question } }): Symptom | undefined {
    if (agent.state !== 'alive' || question === undefined) return undefined;
    return { code: 'worker-asks', trigger: `the agent asks: ${question}`, remedy: { step: 'none' } };
  },
};
