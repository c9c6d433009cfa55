import { resolve } from 'node:path';
import { recordPlan } from '../../pr-sweep/plan.ts';
import { MAX_SWEEP_BYTES } from '../../pr-sweep/sweep.ts';
import { required } from '../arguments.ts';
import { readInput } from '../input.ts';
import { defineGuardedVerb } from './verb.ts';

const EXAMPLE =
  '{"ledger": [{"id": "PRRT_1", "kind": "thread", "disposition": "addressed", "note": ""}], "ownedPaths": ["src/app.ts"]}';

export const recordVerb = defineGuardedVerb({
  name: 'record',
  words: '',
  summary: 'Save a decision for every item, and the files that the fixes may change.',
  options: { plan: { type: 'text', describe: 'A JSON file outside the worktree, or - for standard input' } },
  examples: [[EXAMPLE, 'A plan. A disposition is addressed, non-actionable or blocked.']],
  async read({ options }, system) {
    const file = required('--plan', options.plan);
    return readInput(system, file === '-' ? file : resolve(system.cwd, file), 'plan', MAX_SWEEP_BYTES);
  },
  act: (sweep, _args, plan) => recordPlan(sweep, plan),
});
