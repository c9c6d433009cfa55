import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { isSpent, spend } from '../../lib/custody/budget.ts';
import { Journal, RecordFile } from '../../lib/custody/record.ts';
import { defineSchema, Exact, Type } from '../../lib/custody/schema-source.ts';
import { createDisk } from '../../lib/system/disk.ts';
import { scratchDirectory } from '../support/scratch.ts';

const schema = defineSchema('step', Exact({ version: Type.Literal(1), phase: Type.String() }));
const step = (phase) => ({ version: 1, phase });

function setUp(t, options = {}) {
  const path = join(scratchDirectory(t), 'inner/step.json');
  const disk = createDisk();
  return { path, disk, file: new RecordFile(disk, path, schema, options) };
}

test('a record is private, and only the first of two creators writes it', (t) => {
  const { path, disk, file } = setUp(t);
  assert.equal(file.read(), undefined);
  assert.deepEqual([file.create(step('first')), file.create(step('second'))], [true, false]);
  assert.deepEqual(file.read(), step('first'));
  assert.deepEqual([disk.stat(path).mode, disk.stat(dirname(path)).mode], [0o600, 0o700]);
  assert.deepEqual(readdirSync(dirname(path)), ['step.json']);
});

test('a damaged record is refused by name and left as it is', (t) => {
  const { path, file } = setUp(t, { maxBytes: 100 });
  mkdirSync(dirname(path));
  const damage = [
    ['', /JSON/],
    ['{"version":1,"pha', /JSON/],
    ['{"version":2,"phase":"x"}', /\/version must be/],
    ['{"version":1,"phase":"x","more":1}', /\(more\)/],
    [Buffer.from(JSON.stringify(step('é')), 'latin1'), /not UTF-8/],
    [' '.repeat(101), /larger than 100 bytes/],
  ];
  for (const [bytes, message] of damage) {
    writeFileSync(path, bytes);
    assert.throws(() => file.read(), { code: 'record-damaged', kind: 'person', message });
    assert.equal(file.readIfSound(), undefined);
    assert.deepEqual(readFileSync(path), Buffer.from(bytes));
  }
  file.remove();
  symlinkSync('nowhere', path);
  assert.throws(() => file.read(), /not a regular file/);
});

test("a record that an editor saved, or an earlier version wrote, reads as today's", (t) => {
  const { path, file } = setUp(t, { upgrade: ({ stage, phase }) => step(phase ?? stage) });
  mkdirSync(dirname(path));
  writeFileSync(path, '\ufeff{\r\n "version": 0, "stage": "old"\r\n}');
  assert.deepEqual(file.read(), step('old'));
});

test('a value that is invalid or too large is not written, and the old one stays', (t) => {
  const { file } = setUp(t, { maxBytes: 100 });
  file.write(step('kept'));
  assert.throws(() => file.write(step(7)), /not a valid step/);
  assert.throws(() => file.write(step('é'.repeat(50))), { code: 'record-too-large' });
  assert.deepEqual(file.read(), step('kept'));
});

test('a journal is resumed from its last save', (t) => {
  const { file } = setUp(t);
  assert.equal(Journal.resume(file), undefined);
  const journal = Journal.begin(file, step('new'));
  assert.equal(file.read().phase, 'new');
  journal.store({ phase: 'stopping' });
  assert.equal(Journal.resume(file).state.phase, 'stopping');
});

test('on a full disk a journal does not move', (t) => {
  const { disk, file } = setUp(t);
  const journal = Journal.begin(file, step('new'));
  t.mock.method(disk, 'replace', () => {
    throw new Error('ENOSPC');
  });
  assert.throws(() => journal.store({ phase: 'stopping' }), /ENOSPC/);
  assert.equal(journal.state.phase, 'new');
});

test('a journal is driven until it rests, and not for ever', async (t) => {
  const { file } = setUp(t);
  const journal = Journal.begin(file, step(''));
  await journal.drive(async ({ phase }) => (phase === '...' ? undefined : { phase: `${phase}.` }));
  assert.equal(file.read().phase, '...');
  await assert.rejects(
    journal.drive(async () => ({}), 3),
    /did not come to rest in 3 steps/,
  );
});

test('a budget cannot be overdrawn', () => {
  const spent = spend(spend({ used: 0, limit: 2 }));
  assert.ok(isSpent(spent));
  assert.throws(() => spend(spent), /overdrawn/);
});
