import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { launchArguments } from '../../lib/agents/arguments.ts';
import { harnessSchema } from '../../lib/agents/row.schema.ts';
import { findHarness, ROWS, requireHarness } from '../../lib/agents/table.ts';
import { scratchContext } from '../support/scratch.ts';
import { put } from './support.ts';

const MINE = { ...ROWS.pi, executable: 'mine', signals: 'command' };
const rowPath = ({ home }, name) => join(home.config, 'harnesses', name);

test('each of our rows is one that a user could have written', () => {
  for (const [name, row] of Object.entries(ROWS)) assert.ok(harnessSchema.validate(row), name);
});

test('a custom row adds an agent or replaces ours, however it was saved', (t) => {
  const context = scratchContext(t);
  put(rowPath(context, 'Mine.JSON'), `\ufeff${JSON.stringify(MINE, null, 2).replaceAll('\n', '\r\n')}`);
  symlinkSync('Mine.JSON', rowPath(context, 'claude.json'));
  for (const name of ['mine', 'claude']) assert.deepEqual(requireHarness(context, name), { ...MINE, name });
  assert.equal(findHarness(context, '../harnesses/mine'), undefined);
});

test('a bad custom row is refused with its file and its fault', (t) => {
  const context = scratchContext(t);
  for (const [row, fault] of [
    [{ ...MINE, exitComand: '/q' }, /mine\.json.*exitComand/],
    [{ ...MINE, composer: { prompt: '(' } }, /"prompt" in .*mine\.json/],
    ['{', /mine\.json/],
  ]) {
    put(rowPath(context, 'mine.json'), row);
    assert.throws(() => requireHarness(context, 'mine'), fault);
  }
});

test("a name that begins like a row's can be controlled, but not launched", (t) => {
  const context = scratchContext(t);
  assert.equal(findHarness(context, 'claude-beta').exitCommand, '/exit');
  assert.throws(() => requireHarness(context, 'claude-beta'), { code: 'unknown-harness' });
  for (const name of ['pip', 'ompx', 'constructor']) assert.equal(findHarness(context, name), undefined);
});

test('an effort that the agent lacks is left out, and a prompt stays as it is', () => {
  const choices = { model: 'default', prompt: '$& {model}', extraArgs: [] };
  const after = (effort) => launchArguments(ROWS.codex, { ...choices, effort }).slice(2);
  assert.deepEqual(after('max'), ['$& {model}']);
  assert.deepEqual(after('low'), ['-c', 'model_reasoning_effort="low"', '$& {model}']);
});
