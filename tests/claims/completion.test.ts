import assert from 'node:assert/strict';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { askGate, evidencedCriteria, gateInputs } from '../../lib/claims/completion.ts';
import { scratchCheckout } from '../support/checkout.ts';
import { scratchTask } from '../support/custody.ts';

const [EARLIER, LATER] = [Date.now() - 3_600_000, Date.now() + 3_600_000];

function setUp(t, base = undefined) {
  const place = scratchTask(t, base);
  const { context, task } = place;
  const say = (line) => appendFileSync(join(context.home.state, 'one.status'), line);
  const passes = async (recordMs) => (await askGate(context, task, recordMs)).passes;
  return { ...place, say, passes };
}

/** Both gate scripts run whatever `answer` was last given. */
function inCheckout(t) {
  const script = '[ "$1" = one ] && . "$FM_HOME/answer"';
  const siblings = { 'fm-crew-state.sh': script, 'fm-receipt-check.sh': script };
  const place = setUp(t, scratchCheckout(t, 'dnth', siblings));
  const { directory, data } = place.context.home;
  mkdirSync(join(data, 'one'), { recursive: true });
  const append = (name, text) => appendFileSync(join(data, 'one', name), text);
  return { ...place, append, answer: (text) => writeFileSync(join(directory, 'answer'), text) };
}

test('alone, no `done:` line passes for a gate', async (t) => {
  const { context, task, say, passes } = setUp(t);
  assert.equal(await passes(EARLIER), 'no');
  const { inputs } = await askGate(context, task, EARLIER);
  assert.equal(gateInputs(context, task), inputs);
  say('working: not done: yet\nDone [key=pr]: shipped\r\n\r\n');
  assert.notEqual(gateInputs(context, task), inputs);
  assert.deepEqual([await passes(EARLIER), await passes(LATER)], ['no', 'no']);
  say('working: one more thing\n');
  assert.equal(await passes(EARLIER), 'no');
  assert.deepEqual(await evidencedCriteria(context, task), []);
});

test("in a checkout, only FirstMate's gate can pass a worker's `done:`", async (t) => {
  const { say, passes, answer } = inCheckout(t);
  say('done: shipped\n');
  answer('echo "state: parked · source: evidence-gate · AC2 · missing"');
  assert.equal(await passes(EARLIER), 'no');
  answer('echo "state: done · source: status-log · shipped"');
  assert.deepEqual([await passes(EARLIER), await passes(LATER)], ['yes', 'no']);
});

test('a passed run counts when the commit that it validated is newer than the instruction', async (t) => {
  const { passes, answer } = inCheckout(t);
  answer('echo "state: done · source: run-step"');
  assert.deepEqual([await passes(EARLIER), await passes(LATER)], ['yes', 'no']);
});

test('a gate that cannot see the worker matters only if the worker said it was done', async (t) => {
  const { say, passes, answer } = inCheckout(t);
  answer('echo "state: unknown · source: none · backend target gone"');
  assert.equal(await passes(EARLIER), 'no');
  say('done: shipped\n');
  assert.equal(await passes(EARLIER), 'unknown');
});

test('a gate that fails or says something new is unknown', async (t) => {
  const { passes, answer } = inCheckout(t);
  const line = (state) => `echo "state: ${state} · source: pane"`;
  for (const text of ['exit 0', `${line('done')}; exit 1`, line('resting'), `${line('done')}; echo more`]) {
    answer(text);
    assert.equal(await passes(EARLIER), 'unknown', text);
  }
});

test("the gate's inputs cover both generations' bindings, and nothing that a relaunch changes", (t) => {
  const { context, task, worktree, run, record, append } = inCheckout(t);
  const seen = new Set([gateInputs(context, task)]);
  record({ spawn_gen: 's2', control_relaunch_tx: 'tx' });
  append('brief.md', '\n## Progress note\n');
  assert.ok(seen.has(gateInputs(context, task)));
  const changes = [
    () => record({ validation_completed_head: 'abc' }),
    () => record({ nm_run_id: '01K' }),
    () => append('brief.md', '- AC1: it works\n'),
    () => append('evidence.jsonl', '{}\n'),
    () => run(worktree, 'git', 'commit', '-q', '--allow-empty', '-m', 'more'),
  ];
  for (const change of changes) {
    change();
    seen.add(gateInputs(context, task));
  }
  assert.equal(seen.size, changes.length + 1);
});

test('evidenced criteria are read from either generation, and a failure is no empty list', async (t) => {
  const { context, task, append, answer } = inCheckout(t);
  answer('exit 2');
  assert.deepEqual(await evidencedCriteria(context, task), []);
  append('evidence.jsonl', '{}\n');
  await assert.rejects(evidencedCriteria(context, task), { code: 'gate-failed' });
  answer(`echo '{"schema":"fm-evidence-check.v1","status":"missing","evidenced":["AC1"]}'; exit 1`);
  assert.deepEqual(await evidencedCriteria(context, task), ['AC1']);
  answer(`echo '{"schema":"fm-evidence-check.v2","evidenced":["AC1","AC3"],"accepted_blocked":["AC2"]}'`);
  assert.deepEqual(await evidencedCriteria(context, task), ['AC1', 'AC3']);
});
