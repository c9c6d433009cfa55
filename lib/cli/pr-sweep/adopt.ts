import { adopt } from '../../pr-sweep/scope.ts';
import { required } from '../arguments.ts';
import { defineGuardedVerb } from './verb.ts';

export const adoptVerb = defineGuardedVerb({
  name: 'adopt',
  words: '[path..]',
  summary: 'Take commits that resume found outside the plan into it, all or none.',
  options: {
    head: { type: 'text', describe: 'The full ID of the commit that you reviewed' },
    path: { type: 'list', describe: 'Each outside path that resume listed' },
  },
  act: (sweep, { options, words }) =>
    adopt(sweep, required('--head', options.head), [...options.path, ...words]),
});
