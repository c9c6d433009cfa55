import assert from 'node:assert/strict';
import { lutimesSync, mkdirSync, readdirSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { buildSync } from 'esbuild';
import { LOCK_ORDER, Locks } from '../../lib/custody/locks.ts';
import { readHolder, tryOwnerLock } from '../../lib/custody/owner-lock.ts';
import { deadPid, sleeper, start, until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

function setUp(t) {
  const context = scratchContext(t);
  const { state } = context.home;
  const path = join(state, 'lock');
  /** A lock as another process left it. */
  const plant = (files, at = path) => {
    mkdirSync(`${at}.owner.theirs`);
    for (const [name, text] of Object.entries(files))
      writeFileSync(`${at}.owner.theirs/${name}`, `${text}\n`);
    symlinkSync(`${at}.owner.theirs`, at);
  };
  const spec = (rank, more = {}) => ({ rank, path: join(state, rank), waitMs: 0, ...more });
  return { context, state, path, plant, spec };
}

/** Bundled, because twenty processes that each compile TypeScript take too long to start. */
async function contenders(t, context, path, count) {
  const outfile = join(context.cwd, 'contender.cjs');
  const entryPoints = [join(import.meta.dirname, '../support/lock-contender.ts')];
  buildSync({ entryPoints, outfile, bundle: true, platform: 'node', packages: 'external' });
  const begin = async () => {
    const child = start(t, process.execPath, [outfile, path]);
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    assert.equal((await lines.next()).value, 'ready', child.text());
    const tell = async (line) => {
      child.stdin.write(`${line}\n`);
      return (await lines.next()).value;
    };
    return Object.assign(child, { tell });
  };
  return Promise.all(Array.from({ length: count }, begin));
}

test('locks can be taken only in their order, by a line of work and by its branches', async (t) => {
  const { context, state, spec } = setUp(t);
  const { locks } = context;
  await locks.with(
    LOCK_ORDER.map((rank) => spec(rank)),
    () => assert.ok(LOCK_ORDER.every((rank) => locks.isHeld(spec(rank)))),
  );
  await locks.with(spec('spawn'), async () => {
    await assert.rejects(
      locks.acquire(spec('control')),
      /control lock was asked for while holding the spawn/,
    );
    await assert.rejects(locks.acquire(spec('spawn', { path: join(state, 'other') })), /lock order/);
    await assert.rejects(locks.branch().acquire(spec('control')), /lock order/);
    await locks.with(spec('meta'), () => {});
  });
  assert.deepEqual(readdirSync(state), []);
});

test('a busy lock or failing work gives back every lock that was taken', async (t) => {
  const { context, state, spec } = setUp(t);
  const theirs = await new Locks(context).acquire(spec('meta'));
  const both = [spec('control'), spec('meta', { waitMs: 20 })];
  const busy = { code: 'lock-busy', kind: 'later', message: new RegExp(`pid ${process.pid}`) };
  await assert.rejects(context.locks.with(both, assert.fail), busy);
  theirs.release();
  await assert.rejects(
    context.locks.with(both, () => Promise.reject(new Error('failed'))),
    /failed/,
  );
  assert.deepEqual(readdirSync(state), []);
});

test('a suspended holder keeps its lock however old, and a dead one loses it at once', async (t) => {
  const { context, path } = setUp(t);
  const [holder] = await contenders(t, context, path, 1);
  assert.equal(await holder.tell('take'), 'won');
  holder.kill('SIGSTOP');
  await until(() => context.processes.get(holder.pid).state === 'stopped');
  lutimesSync(path, 0, 0);
  assert.equal(tryOwnerLock(context, path), undefined);
  holder.kill('SIGKILL');
  await holder.ended;
  assert.equal(tryOwnerLock(context, path).reclaimed, true);
});

test('a recycled pid holds nothing, but a live pid with no identity does', (t) => {
  const { context, path, plant } = setUp(t);
  const { pid } = sleeper(t);
  plant({ pid, 'pid-identity': context.processes.lockIdentity(process.pid) });
  assert.equal(tryOwnerLock(context, path).reclaimed, true);
  plant({ pid }, `${path}2`);
  assert.equal(tryOwnerLock(context, `${path}2`), undefined);
});

test('a lock without a pid gets a moment to be finished, in either form', (t) => {
  const { context, path } = setUp(t);
  const at = (seconds) => ({ ...context, clock: { ...context.clock, now: () => seconds * 1000 } });
  mkdirSync(path);
  utimesSync(path, 100, 100);
  symlinkSync(`${path}.nowhere`, `${path}2`);
  lutimesSync(`${path}2`, 100, 100);
  for (const each of [path, `${path}2`]) {
    assert.equal(tryOwnerLock(at(101), each), undefined);
    assert.equal(tryOwnerLock(at(103), each).reclaimed, true);
  }
});

test('thieves that died half-way leave nothing in the way', async (t) => {
  const { context, state, path, plant } = setUp(t);
  const pid = await deadPid(t);
  for (const at of [`${path}.steal`, `${path}.steal.steal`]) plant({ pid }, at);
  tryOwnerLock(context, path).release();
  assert.deepEqual(readdirSync(state), []);
});

test("reclaiming removes no stranger's directory, and a displaced owner releases nothing", async (t) => {
  const { context, state, path } = setUp(t);
  mkdirSync(join(state, 'precious'));
  writeFileSync(join(state, 'precious/pid'), `${await deadPid(t)}\n`);
  symlinkSync('precious', path);
  const first = tryOwnerLock(context, path);
  assert.deepEqual(readdirSync(join(state, 'precious')), ['pid']);
  context.disk.remove(path);
  const second = tryOwnerLock(context, path);
  first.release();
  assert.deepEqual([first.isOurs(), second.isOurs()], [false, true]);
  assert.throws(() => tryOwnerLock(context, join(state, 'absent/lock')), { code: 'lock-directory-missing' });
});

test('a rival that arrives in the middle of a reclaim does not leave the lock to nobody', async (t) => {
  const { context, path, plant } = setUp(t);
  plant({ pid: await deadPid(t) });
  const { disk } = context;
  const linked = [];
  const symlink = (target, at) => linked.push(at) && disk.symlink(target, at);
  const remove = (at) => {
    disk.remove(at);
    if (at === path) assert.equal(tryOwnerLock({ ...context, disk: { ...disk, symlink } }, path), undefined);
  };
  assert.equal(tryOwnerLock({ ...context, disk: { ...disk, remove } }, path).reclaimed, true);
  // Even a link that the rival took back at once would make the reclaimer fail.
  assert.deepEqual(linked, []);
});

test('of twenty processes that try once for a stale lock, exactly one gets it', async (t) => {
  const { context, state, path, plant } = setUp(t);
  const crowd = await contenders(t, context, path, 20);
  const pid = await deadPid(t);
  for (let round = 0; round < 25; round++) {
    plant({ pid });
    const answers = await Promise.all(crowd.map((each) => each.tell('take')));
    assert.deepEqual(
      answers.filter((answer) => answer !== 'lost'),
      ['won reclaimed'],
    );
    assert.equal(readHolder(context, path).pid, crowd[answers.indexOf('won reclaimed')].pid);
    await Promise.all(crowd.map((each) => each.tell('release')));
    assert.deepEqual(readdirSync(state), []);
  }
});

test("a directory lock keeps others out until it ages, and so does a hook's file in its place", async (t) => {
  const { context, spec } = setUp(t);
  const busy = spec('busy', { staleMs: 600_000 });
  for (const take of [mkdirSync, context.disk.touch]) {
    take(busy.path);
    assert.equal(await context.locks.tryAcquire(busy), undefined);
    utimesSync(busy.path, 0, 0);
    (await context.locks.acquire(busy)).release();
    assert.equal(context.disk.stat(busy.path), undefined);
  }
});
