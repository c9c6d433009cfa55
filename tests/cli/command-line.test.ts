import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { readCommandLine } from '../../lib/cli/command-line.ts';

const SEEDED = { seed: 1, numRuns: 500 };
const OPTIONS = {
  note: { type: 'text', describe: '' },
  check: { type: 'list', describe: '' },
  'no-ring': { type: 'flag', describe: '' },
  effort: { type: 'text', describe: '', choices: ['low', 'high'] },
} as const;
const verbNamed = (name) => ({ name, words: '[text..]', summary: '', options: OPTIONS, run: async () => {} });
const PROGRAM = { name: 'tool', summary: '', verbs: [verbNamed('send'), verbNamed('exit')] };

function parseArguments(argv) {
  const { words, options, problem } = readCommandLine(PROGRAM, ['send', ...argv]);
  if (problem) throw problem;
  return { words, options };
}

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
      assert.deepEqual(parseArguments(argv), {
        words,
        options: { note, check: checks, 'no-ring': true, effort: undefined, json: false, help: false },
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
          assert.ok(parseArguments(argv).words.every((word) => argv.includes(word)));
        } catch (error: any) {
          assert.equal(error.kind, 'usage');
        }
      },
    ),
    SEEDED,
  );
});

test('a flag takes no word from the text after it, and a sentence may start with a dash', () => {
  assert.deepEqual(parseArguments(['--no-ring', 'false', '- do this', '--force is wrong']).words, [
    'false',
    '- do this',
    '--force is wrong',
  ]);
});

test('a choice is matched in any letter case, and a missing value is refused', () => {
  assert.equal(parseArguments(['--effort', 'HIGH']).options.effort, 'high');
  for (const argv of [['--note'], ['--note='], ['--note', '--no-ring']])
    assert.throws(() => parseArguments(argv), /needs a value/);
});

test('words that yargs has a meaning for stay text', () => {
  const words = ['exit', '$0', '007', '-1', '"quoted"', '---', 'completion', 'help'];
  assert.deepEqual(parseArguments(words).words, words);
  const single = readCommandLine({ ...PROGRAM, verbs: [verbNamed('')] }, words.slice(1));
  assert.deepEqual(single.words, words.slice(1));
  for (const option of ['--version', '--get-yargs-completions', '--no-note', '--noRing', '--constructor'])
    assert.throws(() => parseArguments([option]), /unknown option/);
  assert.throws(() => parseArguments(['--no-ring=false']), /--no-ring takes no value/);
});

test('an id that comes before the verb may be the name of a verb', () => {
  const read = (...argv) => {
    const { verb, words } = readCommandLine({ ...PROGRAM, idFirst: true }, argv);
    return verb && [verb.name, ...words];
  };
  assert.deepEqual(read('exit', 'send', 'now'), ['send', 'exit', 'now']);
  assert.deepEqual(read('exit', '--help'), ['exit']);
  assert.equal(read('exit'), undefined);
  assert.equal(read('exit', 'login'), undefined);
});
