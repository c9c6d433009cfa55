// Both sides of the doorbell, with this process as the agent.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { installDoorbell } from '../../lib/agents/extension/doorbell.ts';
import { requestTurn } from '../../lib/inbox/native-doorbell.ts';
import { sleeper, until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';
import { put } from './support.ts';

process.env.FM_OMP_DOORBELL_TURN_GRACE_MS = '100';

/** `reactions` says what the agent does on each kind of message. */
function listening(t, reactions = {}) {
  const context = scratchContext(t);
  const files = { marker: join(context.home.state, 'ready'), failure: join(context.home.state, 'failed') };
  const sent = [];
  const take = (kind, text) => {
    sent.push(`${kind} ${text}`);
    reactions[kind]?.(doorbell);
  };
  const agent = {
    sendMessage: ({ content }) => take('steer', content),
    sendUserMessage: (text) => take('user', text),
  };
  const doorbell = installDoorbell(agent, {
    inboxDir: '',
    readyMarker: files.marker,
    failureJournal: files.failure,
  });
  assert.equal(doorbell.activate(), true);
  t.after(() => doorbell.retire());
  const ring = async (waitMs) =>
    (
      await requestTurn(
        context,
        files,
        { identity: { pid: process.pid } },
        { record: '001.msg', line: 'look', waitMs },
      )
    ).receipt;
  const states = () =>
    readdirSync(`${files.marker}.requests`)
      .map((name) => name.replace('request.001.msg.', ''))
      .join();
  return { doorbell, files, ring, sent, states };
}

const startTurn = (doorbell) => doorbell.notifyTurnStart();

test('a ring that starts a turn is received, and an old receipt does not answer the next', async (t) => {
  const reactions = { steer: startTurn };
  const { doorbell, ring, sent, states } = listening(t, reactions);
  assert.deepEqual([await ring(60_000), states(), sent], ['received', 'pending.acked', ['steer look']]);
  doorbell.notifyTurnEnd();
  reactions.steer = undefined;
  assert.equal(await ring(500), 'queued');
  await until(() => sent.length > 1);
});

test('a message that starts no turn is sent again as a user would', async (t) => {
  const { ring, sent } = listening(t, { user: startTurn });
  assert.deepEqual([await ring(60_000), sent], ['received', ['steer look', 'user look']]);
});

test('a ring that starts no turn is never received, and the next one really goes out', async (t) => {
  const { ring, sent, states } = listening(t);
  for (const count of [2, 4]) {
    assert.equal(await ring(0), 'queued');
    await until(() => states() === 'pending.unproven');
    assert.equal(sent.length, count);
  }
});

test('a request that was claimed is not made twice', async (t) => {
  const { files, ring, states } = listening(t);
  put(`${files.marker}.requests/request.001.msg.pending.ambiguous`);
  assert.deepEqual([await ring(0), states()], ['queued', 'pending.ambiguous']);
});

test('a message that the agent throws out is refused', async (t) => {
  const { ring, states } = listening(t, { steer: () => assert.fail('no session') });
  assert.deepEqual([await ring(60_000), states()], ['refused', '']);
});

test('a marker that does not name the agent is refused, and nobody is signalled', async (t) => {
  const { files, ring, states } = listening(t);
  const other = sleeper(t);
  for (const content of [`${other.pid}\n`, `${process.pid}`, '0\n', '']) {
    put(files.marker, content);
    assert.deepEqual([await ring(0), states()], ['refused', '']);
  }
  other.kill('SIGKILL');
  assert.equal(await other.ended, 'SIGKILL');
});
