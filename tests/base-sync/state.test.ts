import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import fc from 'fast-check';
import {
  addResumption,
  approve,
  completeOperation,
  consumeApproval,
  noteProgress,
  recordOutage,
  renew,
  reserve,
} from '../../lib/base-sync/state/episodes.ts';
import {
  currentEpisode,
  currentStop,
  newRun,
  pendingApproval,
  raiseStop,
} from '../../lib/base-sync/state/run.ts';
import { isSpent } from '../../lib/custody/budget.ts';

const factsOf = (run) => ({ task: null, instruction: 'same', head: run.head, tip: 'tip' });

const EVENTS = {
  pass(run) {
    consumeApproval(run, factsOf(run));
    renew(run, factsOf(run));
  },
  rebase(run) {
    if (isSpent(currentEpisode(run))) return raiseStop(run, { kind: 'exhausted', detail: '' }, '');
    reserve(run, { head: run.head, tip: 'tip', picks: [], remote_head: null, scratch: '', adopted: false });
    completeOperation(run, `head ${run.seq}`, false);
  },
  gate: (run) => currentStop(run) || noteProgress(run),
  outage: (run) => recordOutage(run, 'network', '', ''),
  kill: (run) => recordOutage(run, 'unrecorded', '', ''),
  resume: (run) => addResumption(run, 'same'),
  approve: (run) => currentStop(run) && !pendingApproval(run) && approve(run, factsOf(run), null, ''),
};

function forAllHistories(names, check) {
  const histories = fc.array(fc.constantFrom(...names), { maxLength: 120, size: 'max' });
  const property = fc.property(histories, (history) => {
    const run = newRun({ id: 'run', task: null, head: 'head' });
    for (const name of history) {
      run.seq++;
      EVENTS[name](run);
    }
    check(run, history);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
}

describe('base-recovery: the state machine', () => {
  test('without the owner, nothing opens an episode', () =>
    forAllHistories(['pass', 'rebase', 'gate', 'outage', 'kill'], (run) => {
      assert.equal(currentEpisode(run).id, 0);
      assert.ok(run.base_sync.attempts <= 4);
    }));

  test('without an outage of known cause, or without progress, no resumption does either', () => {
    const staysInFirst = (run) => assert.equal(currentEpisode(run).id, 0);
    forAllHistories(['pass', 'rebase', 'gate', 'kill', 'resume'], staysInFirst);
    forAllHistories(['pass', 'outage', 'resume'], staysInFirst);
  });

  test('every operation is in one episode, and every episode has an authority of its own', () =>
    forAllHistories(Object.keys(EVENTS), ({ base_sync, base_sync_recovery: recovery }, history) => {
      const { episodes, operations, renewals, authorizations } = recovery;
      assert.equal(base_sync.attempts, operations.length);
      for (const { id, used } of episodes)
        assert.equal(operations.filter(({ episode }) => episode === id).length, Math.min(used, 4));
      assert.equal(
        episodes.length - 1,
        renewals.length + authorizations.filter(({ consumed }) => consumed).length,
      );
      assert.equal(new Set(renewals.map(({ generation }) => generation)).size, renewals.length);
      const spaced = renewals.map(() => '(rebase|gate).*?outage.*?resume.*?pass.*?').join('');
      assert.match(history.join(' '), new RegExp(spaced));
    }));
});
