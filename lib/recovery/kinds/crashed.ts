// The worker is proven gone, and an instruction waits.
import type { IncidentKind, Symptom } from './kind.ts';
import { wedged } from './wedged.ts';

export const crashed: IncidentKind = {
  ...wedged,
  detect({ backlog }): Symptom | undefined {
    if (backlog?.step !== 'gone') return undefined;
    const record = backlog.record.name;
    return {
      record,
      trigger: `${record} waits, and the worker is gone`,
      story: `ended without handling ${record}`,
    };
  },
};
