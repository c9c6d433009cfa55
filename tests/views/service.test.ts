import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { SETTINGS } from '../../lib/task/settings.ts';
import { describeJob, MANAGERS } from '../../lib/views/service.ts';
import { scratchTask } from '../support/custody.ts';

const cronLine = (value) => {
  const env = ['A', 'B'].map((name) => [name, value]);
  return MANAGERS.cron.describe({ name: 'test', home: '/', env }).text;
};

// Every cron ends a command at a bare % and unescapes \%. Debian's also halves \\.
const CRONS = [/\\(%)|%.*|\\./g, /\\([%\\])|%.*|\\./g];

test("any path survives each kind of cron's unescaping, and then the shell", (t) => {
  const { bin } = scratchTask(t);
  writeFileSync(join(bin, 'fm-watch'), '#!/bin/sh\nprintf %s "$A$B" >&3\n', { mode: 0o755 });
  const odd = fc.string({ unit: fc.constantFrom(...`%\\'" $#a`), minLength: 1 });
  const property = fc.property(odd, fc.constantFrom(...CRONS), (value, escapes) => {
    const line = cronLine(value).replace('* * * * * ', '');
    const command = line.replace(escapes, (found, kept) => kept ?? (found.startsWith('%') ? '' : found));
    assert.equal(
      execFileSync('/bin/sh', ['-c', `exec 3>&1; ${command}`], { env: { PATH: bin } }).toString(),
      value + value,
    );
  });
  fc.assert(property, { seed: 1, examples: CRONS.map((cron) => ["\\%\\\\'%", cron]) });
});

test('a service gets every setting that the manual lists, and no other variable', (t) => {
  const { context } = scratchTask(t);
  const settings = Object.keys(SETTINGS);
  const given = Object.fromEntries([...settings, 'FM_SOME_TOKEN'].map((name) => [name, '7']));
  const { env } = describeJob({ ...context, env: { ...context.env, ...given } });
  assert.deepEqual(env.flatMap(([name, value]) => (value === '7' ? name : [])).sort(), settings.sort());
});

test('a line that cron would cut short is refused', () => {
  assert.throws(() => cronLine('a'.repeat(500)), { code: 'cron-line-too-long' });
});
