import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { readWakes } from '../../lib/task/wake-queue.ts';
import { remainingGrace, SignalObserver } from '../../lib/watch/signals.ts';
import { scratchWatch } from '../support/watch.ts';

const NO_GRACE = { FM_SIGNAL_GRACE: '0', FM_ECHO_BATCH_SECS: 'off' };
const look = (home) => home.reasons(new SignalObserver(home.watch).observe(home.fleet().signalling));

test('the grace lasts until the turn has ended, and no longer than its limit', () => {
  const base = {
    graceMs: 30_000,
    waitedMs: 100,
    statusAt: 5n,
    turnEndAt: undefined,
    turn: 'unknown',
    quietMs: 100,
  };
  const left = (change) => remainingGrace({ ...base, ...change });
  assert.equal(left({}), 29_900);
  assert.equal(left({ turnEndAt: 6n }), 0);
  assert.equal(left({ turnEndAt: 4n }), 29_900, 'that was the end of an earlier turn');
  assert.equal(left({ turnEndAt: 6n, turn: 'busy' }), 29_900, 'a tool call ended, not the turn');
  assert.equal(left({ turn: 'idle' }), 900, 'the turn-end file may be about to be touched');
  assert.equal(left({ turn: 'idle', quietMs: 1000 }), 0);
  assert.equal(left({ graceMs: 0, isStatusEmpty: true }), 900);
  assert.equal(left({ graceMs: 0, isStatusEmpty: true, waitedMs: 1000 }), 0);
  assert.equal(left({ turn: 'busy', waitedMs: 30_000 }), 0);
});

test('a status line and the end of its turn make one wake', async (t) => {
  const home = await scratchWatch(t, { env: { FM_SIGNAL_GRACE: '3600' } });
  home.addTask('a');
  home.turn('a', 'busy');
  home.say('a', 'done: all green');
  assert.deepEqual(await look(home), []);
  home.write('a.turn-ended');
  assert.deepEqual(await look(home), []);
  home.turn('a', 'idle');
  assert.deepEqual(await look(home), ['signal: a.status a.turn-ended']);
  assert.deepEqual(await look(home), []);
  assert.deepEqual(
    readWakes(home.watch).map(({ key }) => key),
    ['a.status', 'a.turn-ended'],
  );
  assert.equal(home.read('.hb-surfaced-a'), 'done: all green');
});

test('a status log that is seen before its first line is written makes one wake', async (t) => {
  const home = await scratchWatch(t, { env: NO_GRACE });
  home.addTask('a');
  home.write('a.status');
  // Half a minute ahead, so that it is new however long this test takes.
  home.backdate(-30, 'a.status');
  assert.deepEqual(await look(home), []);
  home.say('a', 'done: all green');
  assert.deepEqual(await look(home), ['signal: a.status']);
  assert.deepEqual(await look(home), []);
});

test("one worker's finished turn does not take along another that is still in its own", async (t) => {
  const home = await scratchWatch(t, { env: { FM_SIGNAL_GRACE: '3600' } });
  for (const id of ['a', 'b']) home.addTask(id);
  home.turn('b', 'busy');
  home.say('b', 'done: nearly');
  home.write('a.turn-ended');
  assert.deepEqual(await look(home), ['signal: a.turn-ended']);
});

test('a routine line is absorbed only while its worker is provably at work', async (t) => {
  const home = await scratchWatch(t, { env: NO_GRACE });
  home.addTask('a');
  home.turn('a', 'busy');
  home.say('a', 'working: merged main');
  assert.deepEqual(await look(home), []);
  assert.match(
    home.read('.watch-triage.log'),
    /^\[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4}\] absorbed benign signal: /,
  );
  home.turn('a', 'busy', 'fm-spawn');
  home.say('a', 'working: more');
  assert.deepEqual(await look(home), ['signal: a.status']);
});

for (const line of ['done: x', '\ufeffDONE: x\r', '  Blocked [key=a] : x', 'done', 'note: PR ready']) {
  test(`${JSON.stringify(line)} wakes even while the worker is busy`, async (t) => {
    const home = await scratchWatch(t, { env: NO_GRACE });
    home.addTask('a');
    home.turn('a', 'busy');
    home.say('a', line);
    assert.deepEqual(await look(home), ['signal: a.status']);
  });
}

test('FM_CAPTAIN_RE is read as grep reads it, and a bad one is refused', async (t) => {
  const home = await scratchWatch(t, { env: { ...NO_GRACE, FM_CAPTAIN_RE: '^ship[[:space:]]+it' } });
  home.addTask('a');
  home.turn('a', 'busy');
  home.say('a', 'done: not what was asked for');
  assert.deepEqual(await look(home), []);
  home.say('a', 'Ship  it: now');
  assert.deepEqual(await look(home), ['signal: a.status']);
  await assert.rejects(scratchWatch(t, { env: { FM_CAPTAIN_RE: '(' } }), { code: 'bad-setting' });
});

test('away mode, a status log that is a link, and a damaged record all still wake', async (t) => {
  const home = await scratchWatch(t, { env: NO_GRACE });
  for (const id of ['a', 'b']) {
    home.addTask(id);
    home.turn(id, 'busy');
  }
  symlinkSync('/nowhere', home.path('b.status'));
  assert.deepEqual(await look(home), ['signal: b.status']);
  home.write('c.meta', '\0');
  home.say('c', 'working: x');
  assert.deepEqual(await look(home), ['signal: c.status']);
  home.write('.afk');
  home.say('a', 'working: x');
  assert.deepEqual(await look(home), ['signal: a.status']);
});

test('a whole fleet that signals at once is queued in linear space', async (t) => {
  const home = await scratchWatch(t, { env: NO_GRACE, mode: 'once' });
  for (let index = 0; index < 100; index++) home.say(`t${index}`, 'done: x');
  assert.equal((await look(home)).length, 4);
  assert.equal(readWakes(home.watch).length, 100);
});

test('upstream asks its crew-state script, and always surfaces a secondmate', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream', env: NO_GRACE });
  home.addTask('a');
  home.addTask('mate', { kind: 'secondmate' });
  for (const id of ['a', 'mate']) home.crew(id, 'working', 'run-step');
  home.say('a', 'working: validating');
  assert.deepEqual(await look(home), []);
  home.say('mate', 'working: x');
  assert.deepEqual(await look(home), ['signal: mate.status']);
  home.crew('a', 'working', 'status-log');
  home.say('a', 'working: so I say');
  assert.deepEqual(await look(home), ['signal: a.status']);
});

test('dnth reads every new line, and marks a decision as such', async (t) => {
  const home = await scratchWatch(t, { lineage: 'dnth', env: NO_GRACE });
  home.addTask('a');
  home.crew('a', 'working', 'pane');
  home.say('a', 'needs-decision [key=k]: which?', 'resolved [key=k]: this');
  assert.deepEqual(await look(home), []);
  home.say('a', 'needs-decision [key=k]: and now?', 'working: meanwhile');
  assert.deepEqual(await look(home), ['signal: a.status']);
  assert.equal(readWakes(home.watch)[0].payload, `needs-decision: ${home.path('a.status')}`);
  home.say('a', 'working: still');
  assert.deepEqual(await look(home), []);
});

test('dnth hears only the turn ends of the present generation', async (t) => {
  const home = await scratchWatch(t, { lineage: 'dnth', env: NO_GRACE });
  home.addTask('a');
  for (const name of ['a.turn-ended.g0', 'gone.turn-ended', 'gone.turn-ended.g1']) home.write(name);
  assert.deepEqual(await look(home), []);
  home.write('a.turn-ended.g1');
  assert.deepEqual(await look(home), ['signal: a.turn-ended.g1']);
});

test('a changing screen puts off a bare turn end, but not for ever', async (t) => {
  const home = await scratchWatch(t, { lineage: 'dnth', env: NO_GRACE });
  home.addTask('a');
  home.switchOn('turnend-churn-absorb');
  home.write('.hash-crew_fm-a', 'an earlier screen');
  home.write('a.turn-ended.g1');
  assert.deepEqual(await look(home), []);
  home.write('.churn-since-crew_fm-a', '1000');
  home.backdate(5, 'a.turn-ended.g1');
  assert.deepEqual(await look(home), ['signal: a.turn-ended.g1']);
  assert.ok(!home.has('.churn-since-crew_fm-a'));
});

for (const lineage of ['alone', 'upstream']) {
  test(`a later routine line hides no question, unless it answers it (${lineage})`, async (t) => {
    const home = await scratchWatch(t, { lineage, env: NO_GRACE });
    home.addTask('a');
    home.turn('a', 'busy');
    home.write('.crew-a', 'state: working · source: pane');
    home.say('a', 'needs-decision: which port?\nworking: on the rest');
    assert.deepEqual(await look(home), ['signal: a.status']);
    home.say('a', 'working: still');
    assert.deepEqual(await look(home), []);
    home.say('a', 'needs-decision [key=tls]: TLS?\nresolved [key=tls]: yes\nworking: on that');
    assert.deepEqual(await look(home), []);
  });
}
