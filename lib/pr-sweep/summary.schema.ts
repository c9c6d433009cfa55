import { Exact, Nullable, type Static, Type } from '../custody/schema-source.ts';
import { Phase } from './record.schema.ts';

export const SweepSummary = Exact(
  {
    phase: Type.Union([Phase, Type.Literal('damaged')]),
    pull_request: Nullable(Type.String()),
    resume: Type.String({ description: 'The command that takes the sweep up again.' }),
  },
  "The worktree's open sweep of pull request feedback.",
);
export type SweepSummary = Static<typeof SweepSummary>;
