import { refresh } from '../../pr-sweep/refresh.ts';
import { defineGuardedVerb } from './verb.ts';

export const refreshVerb = defineGuardedVerb({
  name: 'refresh',
  words: '',
  summary: 'Freeze the feedback again; what is new waits for the next sweep.',
  options: {},
  act: refresh,
});
