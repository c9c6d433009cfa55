import { resume } from '../../pr-sweep/resume.ts';
import { required } from '../arguments.ts';
import { defineSweepVerb } from './verb.ts';

export const resumeVerb = defineSweepVerb({
  name: 'resume',
  words: '',
  summary: 'Take up an interrupted sweep with its saved plan, repeating nothing.',
  options: { ticket: { type: 'text', describe: 'The ticket that route printed' } },
  act: (desk, { options }) => resume(desk, required('--ticket', options.ticket)),
});
