import { test } from 'node:test';
import { workBeside } from '../support/bystanders.ts';

for (const seed of [1, 2])
  test(`nothing of a person's, or of another home's, gets a key or a signal (seed ${seed})`, (t) =>
    workBeside(t, seed));
