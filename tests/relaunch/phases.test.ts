import assert from 'node:assert/strict';
import { test } from 'node:test';
import { no, unknown, yes } from '../../lib/custody/probe.ts';
import { endingFor, judged, resumePhase } from '../../lib/lifecycle/relaunch/steps.ts';

const PHASES = ['reserved', 'quiesced', 'stopping', 'stopped', 'published', 'launched', 'bound'];
const named = (name, probe) => ({ name, ...probe, at: '' });

test('a resumed transaction checks everything again for as long as an agent may live', () => {
  const resumed = (agentMayLive) => PHASES.map((phase) => resumePhase({ phase, ending: null }, agentMayLive));
  assert.deepEqual(resumed(true), ['reserved', 'reserved', 'reserved', ...PHASES.slice(3)]);
  assert.deepEqual(resumed(false), ['reserved', 'reserved', ...PHASES.slice(2)]);
});

test('a transaction that has ended is not started again', () => {
  assert.equal(resumePhase({ phase: 'stopping', ending: { outcome: 'failed' } }, true), 'stopping');
});

test('a refusal cancels before the stop, and fails from then on', () => {
  assert.deepEqual(
    PHASES.slice(0, 4).map((phase) => endingFor({ phase }, no('why', '')).outcome),
    ['cancelled', 'cancelled', 'failed', 'failed'],
  );
});

test('the first answer that is not yes ends it, and each check keeps its latest answer', () => {
  const state = { phase: 'quiesced', checks: [named('hold', yes('before')), named('mode', yes('on'))] };
  const fresh = [named('hold', unknown('hold-unknown', '')), named('binding', no('foreign-lease', ''))];
  const { checks, ending } = judged(state, fresh);
  assert.deepEqual([checks, ending.code], [[state.checks[1], ...fresh], 'hold-unknown']);
  assert.equal(judged(state, [named('hold', yes('again'))]).ending, null);
});
