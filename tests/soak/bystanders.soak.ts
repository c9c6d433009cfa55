import assert from 'node:assert/strict';
import { test } from 'node:test';
import { workBeside } from '../support/bystanders.ts';

const ROUNDS = Number(process.env.ROUNDS ?? 60);

test(`in ${ROUNDS} rounds nothing of a person's gets a key or a signal, and every verb does its work`, async (t) => {
  const succeeded = {};
  for (let seed = 3; seed < ROUNDS + 3; seed++) {
    await t.test(`seed ${seed}`, async (round) => {
      for (const verb of await workBeside(round, seed)) succeeded[verb] = (succeeded[verb] ?? 0) + 1;
    });
  }
  t.diagnostic(JSON.stringify(succeeded));
  assert.equal(Object.keys(succeeded).length, 8);
});
