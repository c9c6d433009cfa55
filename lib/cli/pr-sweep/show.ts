import { show } from '../../pr-sweep/plan.ts';
import { defineGuardedVerb } from './verb.ts';

export const showVerb = defineGuardedVerb({
  name: 'show',
  words: '[id..]',
  summary: 'Print the frozen feedback, or some items of it.',
  options: {},
  isReadOnly: true,
  act: (sweep, { words }) => show(sweep, words),
});
