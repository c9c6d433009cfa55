import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseArguments } from '../../lib/cli/arguments.ts';

const SEEDED = { seed: 1, numRuns: 500 };
const OPTIONS = {
  note: { type: 'text', describe: '' },
  check: { type: 'list', describe: '' },
  'no-ring': { type: 'flag', describe: '' },
  effort: { type: 'text', describe: '', choices: ['low', 'high'] },
} as const;
const tricky = fc.constantFrom(
  'true',
  'false',
  '007',
  '1e3',
  '"quoted"',
  "'q'",
  '-',
  '-1',
  '--',
  '--note',
  'a=b',
  '__proto__',
  ' ',
);
const text = fc.oneof(tricky, fc.string({ unit: 'binary', minLength: 1 }));

test('values and words arrive exactly as they were given', () => {
  fc.assert(
    fc.property(text, fc.array(text), fc.array(text), (note, checks, words) => {
      const argv = [
        '--note=first',
        `--note=${note}`,
        ...checks.map((check) => `--check=${check}`),
        '--no-ring',
        '--',
        ...words,
      ];
      assert.deepEqual(parseArguments(argv, OPTIONS), {
        words,
        options: { note, check: checks, 'no-ring': true, effort: undefined },
      });
    }),
    SEEDED,
  );
});

test('any command line is parsed or refused as bad usage', () => {
  fc.assert(
    fc.property(
      fc.array(fc.oneof(text, fc.constantFrom('--effort', '--no-ring', '--check', '--constructor', '-h'))),
      (argv) => {
        try {
          assert.ok(parseArguments(argv, OPTIONS).words.every((word) => argv.includes(word)));
        } catch (error: any) {
          assert.equal(error.kind, 'usage');
        }
      },
    ),
    SEEDED,
  );
});

test('a flag takes no word from the text after it, and a sentence may start with a dash', () => {
  assert.deepEqual(parseArguments(['--no-ring', 'false', '- do this', '--force is wrong'], OPTIONS).words, [
    'false',
    '- do this',
    '--force is wrong',
  ]);
});

test('a choice is matched in any letter case, and a missing value is refused', () => {
  assert.equal(parseArguments(['--effort', 'HIGH'], OPTIONS).options.effort, 'high');
  for (const argv of [['--note'], ['--note='], ['--note', '--no-ring']])
    assert.throws(() => parseArguments(argv, OPTIONS), /needs a value/);
});
