import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { decide, MAX_INSTRUCTIONS } from '../../lib/follow/decide.ts';
import { NOT_YET_SEEN } from '../../lib/task/following.ts';

const PULL = { url: 'URL', state: 'OPEN', head: 'h1', baseTip: 't1', checks: 'passed', failedChecks: [] };
const SYNC = { atMs: 0, head: 'h1', tip: 't2', why: 'why', paths: [], command: '', log: null };
const MOVED = { base: { tip: 't2', isInHead: false } };
const failing = (head) => ({ head, pull: { ...PULL, head, checks: 'failed' } });
const saying = (...digests) => ({
  feedback: { stamp: '', unsettled: digests.map((digest) => ({ digest })), blocked: [], withheld: [] },
});

/** A green task whose record is kept from one look to the next. A look gives what it led to, in words. */
function followed() {
  const task = {
    record: { summary: NOT_YET_SEEN, hasChecks: false, told: [], toldAtMs: 0, sent: 0, lastRecord: 0 } as any,
    look(change = {}) {
      const { record, tell, isSyncDue } = decide(task.record, {
        id: 'a',
        nowMs: 1000,
        head: 'h1',
        base: { tip: 't1', isInHead: true },
        pull: PULL,
        ...saying(),
        worker: { state: 'free', movedMs: 0 },
        inbox: { lastRecord: 0, personActed: false },
        ...change,
      } as any);
      task.record = record;
      const state = record.summary.state === 'following' ? [] : [record.summary.state];
      return [...tell.map(({ kind }) => kind), ...(isSyncDue ? ['sync'] : []), ...state].join(' ');
    },
  };
  return task;
}

test('a moved base is synchronized, and its conflict is told once, by base sync or by GitHub', () => {
  const { look } = followed();
  const conflicting = { ...MOVED, pull: { ...PULL, baseTip: 't2', isConflicting: true } };
  const [conflict, later] = ['conflict', 'later'].map((ending) => ({ sync: { ...SYNC, ending } }));
  assert.equal(look(), '');
  assert.equal(look(conflicting), 'sync');
  assert.equal(followed().look({ ...conflicting, openSweep: 's' }), 'sweep');
  assert.equal(look({ ...conflicting, ...conflict }), 'conflict');
  assert.equal(look({ ...conflicting, ...conflict }), '');
  assert.equal(look({ ...conflicting, ...later }), '');
  assert.equal(followed().look({ ...conflicting, ...later }), 'unmergeable');
  assert.equal(look({ ...MOVED, ...later, nowMs: 300_000 }), 'sync');
  // Once it is resolved by hand, the stopped run has yet to verify and push.
  assert.equal(look({ ...conflict, head: 'h2', base: { tip: 't2', isInHead: true } }), 'sync');
});

test('a red gate and a rebase that nobody pushed go to the worker, and any other stop to a person', () => {
  const ended = (ending, change = {}) =>
    followed().look({
      head: 'h2',
      base: { tip: 't2', isInHead: true },
      sync: { ...SYNC, head: 'h2', ending },
      ...change,
    });
  assert.deepEqual(
    ['red', 'unpushed', 'done', 'stopped'].map((ending) => ended(ending)),
    ['red', 'unpushed', '', 'needs-you'],
  );
  assert.equal(ended('unpushed', { pull: undefined }), '');
  assert.equal(ended('unpushed', { pull: { ...PULL, head: 'h2' } }), '');
});

test('what is due goes in one instruction, before any rebase, and never during a sweep', () => {
  const { look } = followed();
  assert.equal(look({ ...MOVED, ...failing('h1'), ...saying('one') }), 'checks feedback');
  assert.equal(look({ ...MOVED, ...failing('h1'), ...saying('one') }), 'sync');
  assert.equal(look({ ...MOVED, ...saying('one', 'two'), openSweep: 's' }), 'sweep');
  assert.equal(look({ ...MOVED, ...saying('one', 'two'), openSweep: 's' }), '');
  assert.equal(look(saying('two')), 'feedback');
});

test('after three instructions it needs a person, until one acts or a head is green', () => {
  const { look } = followed();
  const spend = (prefix) => ['1', '2', '3', '4'].map((n) => look(failing(prefix + n)));
  const spent = ['checks', 'checks', 'checks', 'needs-you'];
  assert.deepEqual(spend('a'), spent);
  for (const checks of ['none', 'running']) look({ pull: { ...PULL, checks } });
  assert.equal(look(failing('a4')), 'needs-you');
  look({ worker: { state: 'busy', why: '' }, inbox: { lastRecord: 4, personActed: true } });
  assert.deepEqual(spend('b'), spent);
  look();
  assert.deepEqual(spend('c'), spent);
});

test('a task never rests in trouble with nobody told', () => {
  const { look } = followed();
  assert.equal(look(failing('h1')), 'checks');
  assert.equal(look({ ...failing('h1'), nowMs: 601_000 }), 'needs-you');
  assert.equal(look({ feedback: { ...saying().feedback, blocked: ['URL'] } }), 'needs-you');
  assert.equal(look({ pull: { ...PULL, state: 'CLOSED' } }), 'needs-you');
  assert.equal(look({ ...MOVED, ...saying('late'), pull: { ...PULL, state: 'MERGED' } }), 'merged');
});

test('whatever is seen, nothing is told twice, to a worker that is not free, or past the limit', () => {
  const pick = (...values) => fc.constantFrom(...values);
  const heads = pick('h1', 'h2', 'h3', 'h4', 'h5');
  const situation = fc.record({
    head: heads,
    base: fc.record({ tip: pick('t1', 't2'), isInHead: fc.boolean() }),
    pull: fc.record({
      state: pick('OPEN'),
      head: heads,
      checks: pick('failed', 'running'),
      isConflicting: fc.boolean(),
    }),
    sync: fc.record({
      head: heads,
      tip: pick('t1', 't2'),
      ending: pick('done', 'conflict', 'red', 'unpushed', 'later'),
    }),
    worker: fc.record({ state: pick('free', 'free', 'busy', 'held'), movedMs: pick(0) }),
  });
  const property = fc.property(fc.array(situation, { maxLength: 30, size: 'max' }), (situations) => {
    const task = followed();
    const told = situations.filter((seen) => {
      const before = task.record.told.length;
      const step = task.look(seen).replace(/ ?needs-you/, '');
      if (seen.worker.state !== 'free') assert.equal(step, '');
      const isTold = !['', 'sync'].includes(step);
      assert.equal(task.record.told.length > before, isTold);
      return isTold;
    });
    assert.ok(told.length <= MAX_INSTRUCTIONS);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
