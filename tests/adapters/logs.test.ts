import assert from 'node:assert/strict';
import { appendFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { readHistory, rereadHistory } from '../../lib/agents/events.ts';
import { cursor } from '../../lib/agents/kinds/cursor.ts';
import { grok } from '../../lib/agents/kinds/grok.ts';
import { kimi } from '../../lib/agents/kinds/kimi.ts';
import { muse } from '../../lib/agents/kinds/muse.ts';
import { noteSession, readLogs, shareLogSearches } from '../../lib/agents/session-logs.ts';
import { scratchContext } from '../support/scratch.ts';
import { put, taskOn } from './support.ts';

const lines = (...records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');
const run = (run_id, kind, terminal?) => ({ payload: { kind: 'run', run_id, event: { kind, terminal } } });
const OPEN = { role: 'user' };
const CLOSE = { type: 'turn_ended' };

function reader(t) {
  const { cwd, disk } = scratchContext(t);
  let count = 0;
  const fresh = (text = '') => put(join(cwd, `${count++}.jsonl`), text);
  return { fresh, disk, stateOf: (format, text) => readHistory(disk, format, fresh(text)).state };
}

test('only a record of the log itself closes a turn, not text that looks like one', (t) => {
  const { stateOf } = reader(t);
  assert.equal(
    stateOf(cursor.log, lines(OPEN, { role: 'assistant', message: CLOSE }, null, 'turn_ended')),
    'busy',
  );
  assert.equal(
    stateOf(muse.log, lines(run('a', 'started'), { payload: { record: { kind: 'terminal' } } })),
    'busy',
  );
  assert.equal(
    stateOf(muse.log, lines(run('a', 'started'), run('b', 'started'), run('a', 'terminal'))),
    'busy',
  );
});

test('a log is idle only if a turn has opened in it, and its last line is whole', (t) => {
  const { stateOf } = reader(t);
  assert.equal(stateOf(cursor.log, lines(OPEN, CLOSE)), 'idle');
  assert.equal(stateOf(cursor.log, lines(OPEN, CLOSE).trim()), 'idle');
  for (const text of [
    '',
    lines(CLOSE),
    `${lines(OPEN, CLOSE)}{"ro`,
    `${lines(OPEN, CLOSE)}{"role":"user",\n`,
  ])
    assert.equal(stateOf(cursor.log, text), 'unknown');
  assert.equal(stateOf(kimi.log, lines({ type: 'turn.prompt' })), 'unknown');
});

test('a log that is read as it grows, in any pieces, reads as it does whole', (t) => {
  const { fresh, disk } = reader(t);
  const records = fc.array(fc.constantFrom(OPEN, CLOSE, { role: 'assistant', text: 'é "user"' }), {
    maxLength: 8,
  });
  const property = fc.property(records, fc.integer({ min: 1, max: 20 }), (chosen, step) => {
    const bytes = Buffer.from(lines(...chosen));
    const growing = fresh();
    for (let at = 0; at < bytes.length; at += step) {
      appendFileSync(growing, bytes.subarray(at, at + step));
      readHistory(disk, cursor.log, growing);
    }
    assert.deepEqual(
      readHistory(disk, cursor.log, growing),
      readHistory(disk, cursor.log, fresh(`${bytes}`)),
    );
  });
  fc.assert(property, { seed: 5, numRuns: 60 });
});

test('a log that is no longer asked about is forgotten, and one that is asked about is not read again', () => {
  const bytes = Buffer.from(lines(OPEN));
  const read = [];
  const disk = {
    stat: () => ({ inode: 1n, size: bytes.length }),
    readRange: (path) => read.push(path) && bytes,
  };
  readHistory(disk, cursor.log, '/retired');
  for (let looks = 0; looks < 200_000; looks++) readHistory(disk, cursor.log, '/working');
  assert.deepEqual([read, rereadHistory(disk, '/retired').hasEvents], [['/retired', '/working'], false]);
});

test("a generation is judged by its own logs: not an earlier worker's, nor another worktree's", (t) => {
  const context = scratchContext(t);
  const env = { HOME: context.cwd };
  const task = taskOn('cursor', { worktree: '/pool/tree', spawn_gen: 's1.1.1' });
  const transcript = (workspacePath, name, seconds, ...records) => {
    const project = join(cursor.store.root(env), workspacePath.replaceAll('/', '-'));
    put(join(project, '.workspace-trusted'), { workspacePath });
    const path = put(join(project, 'agent-transcripts', name, `${name}.jsonl`), lines(...records));
    utimesSync(path, new Date(), new Date(Date.now() + seconds * 1000));
  };
  const state = () => readLogs(context, cursor.store, cursor.log, task).latest.state;
  transcript('/pool/tree', 'earlier', -60, OPEN, CLOSE);
  noteSession(context, cursor.store, task, env);
  transcript('/pool/tree/nested', 'other', 60, OPEN, CLOSE);
  assert.equal(state(), 'unknown');
  transcript('/pool/tree', 'own', 60, OPEN);
  assert.equal(state(), 'busy');
  transcript('/pool/tree', 'second', 70, OPEN, CLOSE);
  assert.equal(state(), 'unknown');
  transcript('/pool/tree', 'own', 80, OPEN);
  assert.equal(state(), 'busy');
  transcript('/pool/tree', 'own', 60, OPEN, CLOSE);
  assert.equal(state(), 'idle');
});

test('a look at a fleet searches a root once, however many tasks log there', (t) => {
  const context = { ...scratchContext(t), env: { HOME: '/nowhere' } };
  const search = t.mock.fn(muse.store.search);
  const look = () => {
    shareLogSearches(context);
    for (const worktree of ['/a', '/b', '/c'])
      readLogs(
        context,
        { ...muse.store, search },
        muse.log,
        taskOn('muse', { worktree, spawn_gen: 's1.1.1' }),
      );
    return search.mock.callCount();
  };
  assert.deepEqual([look(), look()], [1, 2]);
});

test("grok's logs are found for a path with odd characters, and for a very long one", (t) => {
  const { cwd, disk } = scratchContext(t);
  const long = `/${'é'.repeat(50)}`;
  const odd = put(join(cwd, '%2Fit%27s%20%281%29/s/events.jsonl'));
  const slugged = put(join(cwd, 'slug-1234/s/events.jsonl'));
  put(join(cwd, 'slug-1234/.cwd'), long);
  assert.deepEqual(
    ["/it's (1)", long].map((worktree) => grok.store.search(disk, cwd)(worktree)),
    [[odd], [slugged]],
  );
});
