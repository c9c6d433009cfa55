import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isObstructed, newLadder, nextStep, withMark, withRing } from '../../lib/inbox/ladder.ts';

const RULES = { graceMs: 90_000, rings: 3 };
const NOW = { at: '', boot: '', awake: 0 };

/** The ladder after these events: `rang`, `skipped` or `turn`. */
function climb(events, rules = RULES) {
  const first = newLadder({
    record: '001.msg',
    generation: 's1',
    mark: '',
    since: NOW,
    waitMs: rules.graceMs,
  });
  const step = (ladder, event, index) =>
    event === 'turn'
      ? withMark(ladder, `${index}`)
      : withRing(ladder, { outcome: event, detail: event }, NOW, rules);
  return events.split(' ').filter(Boolean).reduce(step, first);
}

for (const [events, rung] of [
  ['', 'ring'],
  ['rang rang', 'ring'],
  ['rang rang rang', 'unanswered'],
  ['rang skipped rang skipped rang', 'unanswered'],
  ['skipped skipped skipped skipped', 'ring'],
  ['rang rang rang turn', 'ring'],
  ['rang turn rang turn rang turn', 'ignored'],
  ['turn turn turn', 'ring'],
]) {
  test(`after "${events}" and a grace the rung is ${rung}, and a busy worker is waited for`, () => {
    assert.equal(nextStep(climb(events), false, RULES.graceMs, RULES), rung);
    assert.equal(nextStep(climb(events), false, RULES.graceMs - 1, RULES), 'wait');
    assert.equal(nextStep(climb(events), true, Number.POSITIVE_INFINITY, RULES), 'wait');
  });
}

test('the last ring gets time to start a turn, even with no grace', () => {
  const rules = { graceMs: 0, rings: 1 };
  assert.equal(nextStep(climb('rang', rules), false, 999, rules), 'wait');
  assert.equal(nextStep(climb('rang', rules), false, 1000, rules), 'unanswered');
});

test('a ladder of no rings finds nobody wedged', () => {
  assert.equal(nextStep(climb(''), false, RULES.graceMs, { ...RULES, rings: 0 }), 'ignored');
});

test('skipped rings are reported once they have used the ladder up, unless one went out since', () => {
  const obstructed = (events) => isObstructed(climb(events), RULES);
  assert.deepEqual(['skipped skipped', 'rang skipped skipped', 'skipped skipped rang'].map(obstructed), [
    false,
    true,
    false,
  ]);
});
