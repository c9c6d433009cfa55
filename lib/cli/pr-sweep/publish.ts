import { publish } from '../../pr-sweep/publish.ts';
import { defineGuardedVerb } from './verb.ts';

export const publishVerb = defineGuardedVerb({
  name: 'publish',
  words: '',
  summary: 'Push the validated HEAD, if there is anything to push.',
  options: {},
  act: publish,
});
