import { commit } from '../../pr-sweep/commit.ts';
import { required } from '../arguments.ts';
import { defineGuardedVerb } from './verb.ts';

export const commitVerb = defineGuardedVerb({
  name: 'commit',
  words: '',
  summary: 'Commit the changes to the owned paths.',
  options: { m: { type: 'list', describe: 'The commit message; as in Git, each -m is a paragraph' } },
  act: (sweep, { options }) => commit(sweep, required('-m', options.m.join('\n\n'))),
});
