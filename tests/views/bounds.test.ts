import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { pruneEvidence, reserveAttempt } from '../../lib/recovery/records.ts';
import { findArchive, pruneArchive } from '../../lib/task/archive.ts';
import { reservationFile } from '../../lib/task/custody.ts';
import { taskFrom } from '../../lib/task/task.ts';
import { scratchContext } from '../support/scratch.ts';

const FOLDERS = { snapshots: 'json', transactions: 'json', evidence: 'md', incidents: 'json' };

function put(path, text = '', second = 0) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  utimesSync(path, second, second);
}

/** Eighty of each kind of evidence, of which the ledger names the oldest. */
function longLife(t) {
  const context = scratchContext(t);
  const path = (...inside) => join(context.home.state, 'one.recovery', ...inside);
  for (const [folder, ending] of Object.entries(FOLDERS))
    for (let n = 0; n < 80; n++) put(path(folder, `n.${n}.${ending}`), '', n);
  put(path('transactions', 'n.0.screen.txt'));
  const incident = { id: 'n.0', generation: 'g', record: '001.msg' };
  const attempt = {
    id: 'a',
    tx: 'n.0',
    incident,
    snapshot: 'n.0',
    to_generation: 'h',
    outcome: 'failed',
    detail: '',
  };
  reserveAttempt(context, 'one', attempt);
  return { context, path, prune: () => pruneEvidence(context, taskFrom('one', [])) };
}

test('old evidence goes, but not the ledger or what it names', (t) => {
  const { path, prune } = longLife(t);
  const ledger = readFileSync(path('ledger.json'));
  prune();
  for (const folder of Object.keys(FOLDERS)) {
    const left = new Set(readdirSync(path(folder)).map((name) => Number(name.split('.')[1])));
    assert.deepEqual(left, new Set([0, ...Array.from({ length: 50 }, (_, n) => 30 + n)]));
  }
  assert.ok(existsSync(path('transactions', 'n.0.screen.txt')));
  assert.deepEqual(readFileSync(path('ledger.json')), ledger);
});

test('nothing goes while a relaunch is open, or the ledger cannot be read', (t) => {
  const { context, path, prune } = longLife(t);
  reservationFile(context, 'one').write({ version: 1, tx: 'n.1' });
  prune();
  reservationFile(context, 'one').remove();
  put(path('ledger.json'), '{');
  prune();
  assert.equal(readdirSync(path('transactions')).length, 81);
});

test('the archive keeps a hundred lives, the caches of five, and every ignored file and ledger', (t) => {
  const context = scratchContext(t);
  const path = (...inside) => join(context.home.state, 'archive', ...inside);
  for (let n = 1; n <= 103; n++)
    for (const name of ['ignored/.env', 'caches/node_modules/x']) put(path(`a.b.${n}`, name));
  put(path('a.b.1/recovery/ledger.json'), '{"attempts":[{"tx":"7.T.1"}');
  for (const name of ['7.T.1', '8.T.2']) put(path(`a.b.1/recovery/transactions/${name}.json`));
  pruneArchive(context);
  const lives = readdirSync(path()).filter((name) => name.startsWith('a.b.'));
  assert.equal(lives.length, 100);
  assert.equal(lives.filter((name) => existsSync(path(name, 'caches'))).length, 5);
  assert.equal(readdirSync(path(), { recursive: true }).filter((name) => name.endsWith('/.env')).length, 103);
  assert.ok(existsSync(path('ignored/a.b.1/.env')));
  assert.ok(existsSync(join(findArchive(context, 'a.b'), 'caches')));
  assert.deepEqual(readdirSync(path('ledgers'), { recursive: true }).sort(), [
    'a.b.1',
    'a.b.1/ledger.json',
    'a.b.1/transactions',
    'a.b.1/transactions/7.T.1.json',
  ]);
});

test('what was archived today stays, however much it is', (t) => {
  const context = scratchContext(t);
  const paths = Array.from({ length: 9 }, (_, n) =>
    join(context.home.state, 'archive', `t${n}.${Date.now()}`, 'caches'),
  );
  for (const path of paths) put(path);
  pruneArchive(context);
  assert.ok(paths.every(existsSync));
});
