import { status } from '../../pr-sweep/perform.ts';
import { defineSweepVerb } from './verb.ts';

export const statusVerb = defineSweepVerb({
  name: 'status',
  words: '',
  summary: 'Say where the sweep stands, with no lock and no network.',
  options: {},
  isReadOnly: true,
  act: status,
});
