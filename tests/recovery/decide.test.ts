import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { concludeFrom, judgeEnding, judgeProgress, withinPatience } from '../../lib/recovery/decide.ts';

const INCIDENT = { kind: 'wedged', record: '001.msg' };
const ONE_LEFT = { used: 1, limit: 2 };
const SPENT = { used: 2, limit: 2 };
const NOTHING_YET = { replaced: false, handled: 'no', gone: false, tookTurns: false, outOfTime: false };

const brief = ({ disposition, reason, outcome }) => `${disposition} ${reason} ${outcome}`;

for (const [seen, expected] of [
  [{}, 'verifying awaiting-record open'],
  [{ effect: 'a file changed' }, 'verifying awaiting-record open'],
  [{ handled: 'by-successor' }, 'verifying awaiting-effect open'],
  [{ handled: 'by-successor', effect: 'a file changed' }, 'recovered effect-seen recovered'],
  [{ gatePassed: 'done' }, 'completed completion-passed settled'],
  [{ handled: 'by-successor', gaveUp: 'failed: no' }, 'settled successor-gave-up settled'],
  [{ handled: 'by-successor', outOfTime: true }, 'settled no-effect-seen settled'],
  [{ handled: 'by-successor', gone: true }, 'settled no-effect-seen settled'],
  [{ handled: 'before-launch', effect: 'a file changed' }, 'settled handled-before-launch settled'],
  [
    { replaced: true, handled: 'by-successor', effect: 'a file changed' },
    'cancelled worker-replaced cancelled',
  ],
  [{ gone: true }, 'retry-eligible successor-died failed'],
  [{ step: 'unanswered' }, 'retry-eligible successor-wedged failed'],
  [{ outOfTime: true }, 'retry-eligible record-unhandled failed'],
  [{ dialog: 'Trust?', outOfTime: true }, 'escalated successor-in-dialog failed'],
  [{ step: 'ignored' }, 'escalated successor-ignores-record failed'],
  [{ outOfTime: true, tookTurns: true }, 'escalated successor-ignores-record failed'],
]) {
  test(`a successor with ${JSON.stringify(seen)} is ${expected}`, () => {
    assert.equal(brief(judgeProgress({ ...NOTHING_YET, ...seen }, INCIDENT, ONE_LEFT)), expected);
  });
}

test('nothing is recovered without evidence, or retried on a spent budget', () => {
  const maybe = (value) => fc.constantFrom(undefined, value);
  const progress = fc.record({
    replaced: fc.boolean(),
    gatePassed: maybe('done'),
    handled: fc.constantFrom('no', 'by-successor', 'before-launch'),
    effect: maybe('a file changed'),
    gone: fc.boolean(),
    dialog: maybe('Trust?'),
    step: fc.constantFrom(undefined, 'wait', 'ring', 'unanswered', 'ignored', 'gone'),
    tookTurns: fc.boolean(),
    outOfTime: fc.boolean(),
  });
  const holds = (seen) => {
    const { disposition } = judgeProgress(seen, INCIDENT, SPENT);
    const isProven = Boolean(seen.handled === 'by-successor' && seen.effect);
    return disposition !== 'retry-eligible' && (disposition !== 'recovered' || isProven);
  };
  fc.assert(fc.property(progress, holds), { seed: 1, numRuns: 2000 });
});

test('an attempt is given back only if no signal can have gone out', () => {
  const ending = { outcome: 'cancelled', code: 'turn-started', reason: '' };
  assert.equal(brief(judgeEnding(ending, false, SPENT)), 'cancelled turn-started released');
  assert.equal(brief(judgeEnding(ending, true, SPENT)), 'cancelled turn-started cancelled');
});

test('a failure after the stop is retried, escalated or the end of the budget', () => {
  const judged = (code, budget) => brief(judgeEnding({ outcome: 'failed', code, reason: '' }, true, budget));
  assert.equal(judged('successor-died', ONE_LEFT), 'retry-eligible successor-died failed');
  assert.equal(judged('writer-survived', ONE_LEFT), 'escalated writer-survived failed');
  assert.equal(judged('launch-failed', SPENT), 'escalated budget-exhausted failed');
  assert.equal(judged('superseded', SPENT), 'cancelled superseded cancelled');
});

test('an obstacle that nobody has classed escalates', () => {
  const dispositionOf = (code) => concludeFrom({ code, reason: '' }).disposition;
  assert.deepEqual(['never-seen', 'custody-held', 'record-handled', 'completion-passed'].map(dispositionOf), [
    'escalated',
    'deferred',
    'cancelled',
    'completed',
  ]);
});

test('one obstacle defers an incident only for a while, and it then stays escalated', () => {
  const held = concludeFrom({ code: 'custody-held', reason: '' });
  const after = (earlier, isLate) => withinPatience(held, { ...held, ...earlier }, isLate).disposition;
  assert.equal(after({}, false), 'deferred');
  assert.equal(after({}, true), 'escalated');
  assert.equal(after({ disposition: 'escalated' }, false), 'escalated');
  assert.equal(after({ reason: 'task-leased' }, true), 'deferred');
});
