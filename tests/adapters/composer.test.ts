import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readComposer } from '../../lib/agents/screen.ts';
import { ROWS } from '../../lib/agents/table.ts';

const RULE = '─'.repeat(60);
const dim = (text) => `\x1b[2m${text}\x1b[0m`;
const read = (harness, ...lines) => readComposer(ROWS[harness], `${lines.flat().join('\n')}\n`);
const barred = (...lines) => [
  ...['', ...lines, '', 'Build · m1'].map((line) => `  ┃  ${line}`),
  `  ╹${'▀'.repeat(57)}`,
];
const framed = (...lines) => [` ╭${RULE}╮`, ...lines.map((line) => ` │ ${line}   │`), ` ╰${RULE}╯`];

/** Each agent's input box, with the given lines in it. */
const BOXES = {
  claude: (first, ...rest) => [RULE, `❯ ${first}`, ...rest, RULE, '  bypass permissions on'],
  codex: (first, ...rest) => [RULE, `\x1b[1m›\x1b[0m ${first || dim('Ask anything')}`, ...rest, RULE, '  m1'],
  cursor: (first, ...rest) => [
    `${dim(' → ')}${first || `\x1b[7mA\x1b[0m${dim('dd a follow-up')}`}`,
    ...rest,
    '',
    ' m1',
  ],
  grok: (first, ...rest) => framed(`❯ ${first || '\x1b[3mA suggestion\x1b[0m'}`, ...rest),
  hermes: (first, ...rest) => [' ─ ready │ m1 │', ` ❯ ${first || 'Try "fix the lint errors"'}`, ...rest],
  kimi: (first, ...rest) => framed(`> ${first}`, ...rest),
  muse: (first, ...rest) => ['── Voice input ──', `⟩ ${first}`, ...rest, RULE, ' m1'],
  omp: (first, ...rest) => [' π > m1 > project', `╰─ ${first}`.trimEnd(), ...rest],
  opencode: barred,
  pi: (...lines) => [RULE, ...lines, RULE, '/project (main)'],
};

for (const [harness, box] of Object.entries(BOXES)) {
  test(`${harness}: an empty box is told from a draft, whatever the transcript says`, () => {
    const transcript = [
      ...box('an earlier prompt'),
      '',
      'Do you want to trust this folder? Enter to confirm',
      '',
    ];
    assert.deepEqual(read(harness, transcript, box('')), { state: 'empty', working: false });
    const { state, text } = read(harness, transcript, box('one', '  two'));
    assert.deepEqual([state, text.split(/\s+/)], ['draft', ['one', 'two']]);
    assert.equal(read(harness, box('', '  only a second line')).state, 'draft');
  });

  test(`${harness}: a shell prompt is no input box`, () => {
    for (const prompt of ['$ ', '❯ ', '› ', ''])
      assert.equal(read(harness, 'ls', prompt).state, 'unrecognised');
  });
}

test('a colour with a 2 in it is not dim', () => {
  for (const colour of ['38;5;2', '38;2;2;2;2', '48;5;2'])
    assert.equal(read('claude', BOXES.claude(`\x1b[${colour}mtyped`)).text, 'typed');
});

test("a letter under the agent's own cursor is a draft, unless a hint goes on behind it", () => {
  assert.equal(read('cursor', ' → \x1b[7mA\x1b[0m', '').text, 'A');
  assert.equal(read('cursor', ' → Add a follow-up', '').state, 'draft');
});

test('a turn shows beside the box, and not further up', () => {
  const status = '◦ Working (1s • esc to interrupt)';
  assert.equal(read('codex', status, '', BOXES.codex('')).working, true);
  assert.equal(read('codex', status, Array(16).fill('later'), BOXES.codex('')).working, false);
  assert.equal(read('claude', '✽ Sprouting…', BOXES.claude('')).working, true);
  assert.equal(
    read('claude', '● Running the tests…', Array(10).fill('  ◻ a task'), BOXES.claude('')).working,
    true,
  );
  assert.equal(read('opencode', barred(''), '  ■⬝⬝  esc interrupt').working, true);
  assert.equal(read('cursor', `${BOXES.cursor('')[0]}    ctrl+c to stop`, '').working, true);
  assert.equal(read('hermes', ' ─ computing… · 1m 2s │ m1 │', ' ❯ Ask me anything…').working, true);
  assert.equal(read('kimi', '  🌖 · a tip', BOXES.kimi('')).working, true);
});

test('a sidebar is not a draft', () => {
  const withSidebar = barred('').map((line) => `${line.padEnd(64)}/a/long/path`);
  assert.equal(read('opencode', withSidebar).state, 'empty');
});

test('a dialog is reported with its text', () => {
  const dialogs = {
    claude: [RULE, ' Trust this repository?', ' ❯ No, exit', ' enter to confirm · esc to cancel'],
    codex: ['> 1. Sign in with ChatGPT', '', '  Press enter to continue'],
    grok: ['Login with Grok        l', ...BOXES.grok('')],
    kimi: ['Trust this project?', ' ❯ Trust and continue', RULE],
    muse: ['Sign in at this page', 'Waiting for approval…'],
    omp: ['Setup step 1 of 5', '╭─ Select provider to login ─╮', '╰───╯'],
    opencode: ['      Select model                     esc', '', ...barred('')],
    pi: [' Error: No API key found for m1.', '', ' Use /login to log in.', ...BOXES.pi('')],
  };
  for (const [harness, lines] of Object.entries(dialogs)) {
    const { state, text } = read(harness, lines);
    assert.equal(state, 'dialog', harness);
    assert.ok(text.startsWith(lines[0].trim()), text);
  }
});

test('a menu between two rules is a dialog, not a draft', () => {
  assert.equal(read('claude', RULE, '❯ 1. Yes', '  2. No', RULE, 'Enter to confirm').state, 'dialog');
});
