import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  delegate,
  grantUnattended,
  probeAuthority,
  proveAuthority,
  readUnattendedGrant,
  revokeUnattended,
} from '../../lib/claims/authority.ts';
import { withEnvironment } from '../support/custody.ts';
import { deadPid, sleeper } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

function setUp(t) {
  const context = scratchContext(t);
  const write = (name, text) => writeFileSync(join(context.home.state, name), text);
  const codeOf = async (caller = context, delegation = undefined) =>
    probeAuthority(caller, 'one', await proveAuthority(caller, delegation)).code;
  return { context, write, codeOf };
}

test('anyone may recover in a home that no live session holds', async (t) => {
  const { context, write, codeOf } = setUp(t);
  assert.equal(await codeOf(), null);
  write('.lock', `${await deadPid(t)}\n`);
  assert.equal(await codeOf(), null);
  assert.equal((await proveAuthority(context)).holder, null);
});

test('a gate agent, a worker and the branch actor have no authority, grant or no grant', async (t) => {
  const { context, codeOf } = setUp(t);
  grantUnattended(context);
  const bypassing = { NO_MISTAKES_GATE: '', FM_GATE_REFUSE_BYPASS: '1' };
  assert.equal(await codeOf(withEnvironment(context, bypassing)), 'gate-agent');
  assert.equal(await codeOf(withEnvironment(context, { FM_TASK_ID: 'two' })), 'caller-is-worker');
  assert.equal(await codeOf(withEnvironment(context, { FM_SUPERVISION_ACTOR: 'branch' })), 'not-main-actor');
  assert.equal(
    await codeOf(withEnvironment(context, { FM_SUPERVISION_ACTOR: 'main', FM_TASK_ID: '' })),
    null,
  );
});

test("a held home needs descent from the holder or the operator's grant", async (t) => {
  const { context, write, codeOf } = setUp(t);
  write('.lock', `\ufeff${process.ppid} \r\n`);
  assert.equal(await codeOf(), null);
  write('.lock', `${sleeper(t).pid}\n`);
  assert.equal(await codeOf(), 'home-held');
  grantUnattended(context);
  const granted = await proveAuthority(context);
  assert.equal(probeAuthority(context, 'one', granted).answer, 'yes');
  revokeUnattended(context);
  assert.equal(readUnattendedGrant(context), undefined);
  assert.equal(probeAuthority(context, 'one', granted).code, 'home-held');
  assert.equal(await codeOf(context, delegate(granted)), 'home-held');
});

test('a reparented child inherits the descent, but only under the same holder', async (t) => {
  const { context, write, codeOf } = setUp(t);
  write('.lock', `${process.ppid}\n`);
  const delegation = delegate(await proveAuthority(context));
  const { processes } = context;
  const orphan = (start) => {
    const get = (pid) => ({ ...processes.get(pid), parent: 0, ...(start && { start }) });
    return { ...context, processes: { ...processes, get } };
  };
  assert.equal(await codeOf(orphan()), 'home-held');
  assert.equal(await codeOf(orphan(), delegation), null);
  assert.equal(await codeOf(orphan('a later process with that pid'), delegation), 'home-held');
});

test('a session that takes the home ends an earlier authority', async (t) => {
  const { context, write } = setUp(t);
  const authority = await proveAuthority(context);
  write('.lock', `${sleeper(t).pid}\n`);
  assert.equal(probeAuthority(context, 'one', authority).code, 'home-held');
});

test('a lock or lease that cannot be read is unknown, and the branch lease is left alone', async (t) => {
  const { context, write, codeOf } = setUp(t);
  for (const text of ['', 'pid 12', '12abc']) {
    write('.lock', text);
    assert.equal(await codeOf(), 'home-lock-unreadable');
  }
  write('.lock', `${process.ppid}\n`);
  const leases = {
    [`branch\t${process.ppid}\t1\n`]: 'task-leased',
    [`main\t${process.ppid}\t1\n`]: null,
    [`branch\t${process.pid}\t1\n`]: null,
    branch: 'lease-unreadable',
  };
  for (const [text, code] of Object.entries(leases)) {
    write('.lease-one', text);
    assert.equal(await codeOf(), code);
    assert.ok(existsSync(join(context.home.state, '.lease-one')));
  }
});
