import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decisionKey, openDecisions } from '../../lib/task/status-log.ts';

const openKeys = (...lines) => [...openDecisions({}, lines).keys()];

test('a key stands before the colon or at the head of the note', () => {
  assert.equal(decisionKey('blocked [key=a.1] [corr=x]: why'), 'a.1');
  assert.equal(decisionKey('blocked: [key=b] why'), 'b');
  assert.equal(decisionKey('blocked: see [key=c]'), 'default');
  assert.equal(decisionKey('blocked [key=no spaces]: why'), undefined);
});

test('an answer or a hold closes its own key and no other', () => {
  const asked = ['needs-decision [key=a]: ?', 'blocked [key=b]: !', 'blocked: !'];
  assert.deepEqual(openKeys(...asked, 'resolved [key=a]: so', 'done: x'), ['b', 'default']);
  assert.deepEqual(openKeys(...asked, 'captain-held: moved'), ['a', 'b']);
});

test("only FirstMate's own lines open and close a pending reply", () => {
  const missed = 'blocked [key=pending-reply-1]: pending-reply-missed: task=a';
  assert.deepEqual(openKeys('blocked [key=pending-reply-1]: mine'), []);
  assert.deepEqual(openKeys(missed, 'resolved [key=pending-reply-1]: so I say'), ['pending-reply-1']);
  assert.deepEqual(
    openKeys(missed, 'resolved [key=pending-reply-1]: correlated pending reply reconciled'),
    [],
  );
});
