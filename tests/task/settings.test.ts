import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { recoveryMode } from '../../lib/inbox/backlog.ts';
import { scratchContext } from '../support/scratch.ts';

function modeOf(t, text) {
  const context = scratchContext(t);
  context.disk.makeDirectory(context.home.config);
  if (text !== undefined) context.disk.replace(join(context.home.config, 'auto-recovery'), text);
  return recoveryMode(context);
}

test('a setting is read however its file was saved', (t) => {
  for (const text of ['off', '\ufeff OFF \r\n', '# for now\roff\r', '\n# for now\noff\n'])
    assert.equal(modeOf(t, text), 'off');
});

test('a setting that is absent or commented out is the default', (t) => {
  for (const text of [undefined, '# off\n']) assert.equal(modeOf(t, text), 'on');
});

test('an empty file, which may have said off, permits nothing', (t) => {
  for (const text of ['', '\n', '\ufeff \r\n'])
    assert.throws(() => modeOf(t, text), {
      code: 'bad-config',
      message: /auto-recovery is empty; write one of/,
    });
});
