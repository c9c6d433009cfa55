import assert from 'node:assert/strict';
import { appendFileSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { seenOffset } from '../../lib/firstmate/signals.ts';
import { appendAnnouncedStatus, isSeen, markSeen, seenSize } from '../../lib/task/seen.ts';
import { scratchCheckout } from '../support/checkout.ts';
import { scratchContext } from '../support/scratch.ts';

const at = (context, name) => join(context.home.state, name);
const look = (context, name) => [context, name, context.disk.stat(at(context, name))];

test('each lineage gets its own form of marker', (t) => {
  const [upstream, dnth] = [scratchCheckout(t, 'upstream'), scratchCheckout(t, 'dnth')];
  for (const context of [upstream, dnth]) {
    writeFileSync(at(context, 'a.status'), 'done: x\n');
    utimesSync(at(context, 'a.status'), 1000.5, 1000.5);
    markSeen(...look(context, 'a.status'));
  }
  assert.equal(seenSize(...look(upstream, 'a.status')), 8);
  assert.equal(seenOffset(...look(dnth, 'a.status')), 8);
  const { ino, dev } = statSync(at(dnth, 'a.status'));
  assert.match(readFileSync(at(upstream, '.seen-a_status'), 'utf8'), /^8:1000(\.500000000)?$/);
  assert.equal(readFileSync(at(dnth, '.seen-a_status'), 'utf8'), `${ino}:8:1000.500000000`);
  assert.equal(readFileSync(at(dnth, '.seen-a_status.offset'), 'utf8'), `8@${dev}:${ino}`);
});

test('two turns that end in one second are both noticed', (t) => {
  const context = scratchContext(t);
  writeFileSync(at(context, 'a.turn-ended'), '');
  utimesSync(at(context, 'a.turn-ended'), 1000.1, 1000.1);
  markSeen(...look(context, 'a.turn-ended'));
  utimesSync(at(context, '.seen-a_turn-ended'), 1000.2, 1000.2);
  assert.ok(isSeen(...look(context, 'a.turn-ended')));
  utimesSync(at(context, 'a.turn-ended'), 1000.3, 1000.3);
  assert.ok(!isSeen(...look(context, 'a.turn-ended')));
});

test('ids that differ by a dot do not share a marker', (t) => {
  const context = scratchContext(t);
  writeFileSync(at(context, 'a.b.status'), 'working: 1\n');
  writeFileSync(at(context, 'a_b.status'), 'working: 22\n');
  for (const name of ['a.b.status', 'a_b.status']) markSeen(...look(context, name));
  for (const name of ['a.b.status', 'a_b.status']) assert.ok(isSeen(...look(context, name)));
});

test("a line of our own is seen at once, but never hides a worker's line", (t) => {
  const context = scratchContext(t);
  appendAnnouncedStatus(context, 'a', 'blocked: first');
  appendAnnouncedStatus(context, 'a', 'blocked: zweite Zeile ü');
  assert.ok(isSeen(...look(context, 'a.status')));
  appendFileSync(at(context, 'a.status'), 'done: by the worker\n');
  appendAnnouncedStatus(context, 'a', 'blocked: third');
  assert.ok(!isSeen(...look(context, 'a.status')));
});

test('a turn end that is dealt with at once stays seen', (t) => {
  const context = scratchContext(t);
  for (let turn = 0; turn < 100; turn++) {
    context.disk.touch(at(context, 'a.turn-ended'));
    markSeen(...look(context, 'a.turn-ended'));
    assert.ok(isSeen(...look(context, 'a.turn-ended')));
  }
});
