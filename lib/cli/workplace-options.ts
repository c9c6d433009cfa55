import { openWorkplace, type Workplace } from '../branch/workplace.ts';
import type { System } from '../system/system.ts';
import type { Arguments } from './verb.ts';

/** Spread into the options of each verb that works on a worktree. */
export const WORKPLACE_OPTIONS = {
  C: { type: 'text', describe: 'Work in this worktree instead of the current directory' },
  task: { type: 'text', describe: 'Work in the worktree of this task' },
} as const;

export function workplaceFrom(
  system: System,
  { C: directory, task }: Arguments<typeof WORKPLACE_OPTIONS>['options'],
): Promise<Workplace> {
  return openWorkplace(system, { directory, task });
}
