import { start } from '../../pr-sweep/route.ts';
import { required } from '../arguments.ts';
import { defineSweepVerb } from './verb.ts';

export const startVerb = defineSweepVerb({
  name: 'start',
  words: '',
  summary: 'Freeze all feedback and begin a sweep.',
  options: { ticket: { type: 'text', describe: 'The ticket that route printed' } },
  act: (desk, { options }) => start(desk, required('--ticket', options.ticket)),
});
