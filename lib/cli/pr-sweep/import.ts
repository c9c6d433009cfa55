import { importRecord } from '../../pr-sweep/import.ts';
import { defineSweepVerb } from './verb.ts';

export const importVerb = defineSweepVerb({
  name: 'import',
  words: '<file>',
  summary: 'Copy in the state.json of a sweep that pi-pr began.',
  options: {},
  act: (desk, { words: [file = ''] }) => importRecord(desk, file),
});
