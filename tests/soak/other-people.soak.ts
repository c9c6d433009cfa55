// FM_SOAK_HISTORIES and FM_SOAK_SEED change how many histories, and which.
import { test } from 'node:test';
import { checkHistories } from '../support/other-people.ts';

const numRuns = Number(process.env.FM_SOAK_HISTORIES ?? 300);

test(`base-recovery: in ${numRuns} histories of other people's work, a push brings only our own`, (t) =>
  checkHistories(t, { seed: Number(process.env.FM_SOAK_SEED ?? 2), numRuns }));
