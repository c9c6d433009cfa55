import { resolve } from '../../pr-sweep/resolve.ts';
import { defineGuardedVerb } from './verb.ts';

export const resolveVerb = defineGuardedVerb({
  name: 'resolve',
  words: '[thread..]',
  summary: 'Reply to each decided thread and resolve it.',
  options: {},
  act: (sweep, { words }) => resolve(sweep, words),
});
