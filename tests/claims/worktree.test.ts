import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { probeWorktree, readLeaseId } from '../../lib/claims/worktree.ts';
import { scratchTask } from '../support/custody.ts';
import { until } from '../support/processes.ts';

function setUp(t) {
  const place = scratchTask(t);
  const { context, project, run } = place;
  const codeOf = async (task, leaseId = readLeaseId(context, task)) =>
    (await probeWorktree(context, task, leaseId)).code;
  const lease = (holder) => run(project, 'treehouse', 'get', '--lease', '--lease-holder', holder);
  return { ...place, codeOf, lease };
}

test('a git worktree is bound by a lock that names the task, however dirty it is', async (t) => {
  const { task, project, worktree, run, codeOf } = setUp(t);
  writeFileSync(join(worktree, 'unsaved'), 'work');
  assert.equal(await codeOf(task), null);
  run(project, 'git', 'worktree', 'unlock', worktree);
  assert.equal(await codeOf(task), 'worktree-unheld');
  run(project, 'git', 'worktree', 'lock', '--reason', 'fm-one-more', worktree);
  assert.equal(await codeOf(task), 'foreign-lease');
});

test("a worktree that is gone, is no top level or is another project's is not bound", async (t) => {
  const { context, project, worktree, run, record, codeOf } = setUp(t);
  mkdirSync(join(worktree, 'inner'));
  run(context.cwd, 'git', 'init', '-q', 'other');
  assert.equal(await codeOf(record({ worktree: `${worktree}-gone` })), 'worktree-missing');
  assert.equal(await codeOf(record({ worktree: join(worktree, 'inner') })), 'worktree-invalid');
  assert.equal(await codeOf(record({ project: join(context.cwd, 'other') })), 'worktree-foreign');
  assert.equal(await codeOf(record({ project: `${project}-gone` })), 'worktree-foreign');
  assert.equal(await codeOf(record({ worktree: project })), 'worktree-unheld');
});

test('another task that reaches the worktree by any path, or may, breaks the binding', async (t) => {
  const { context, task, worktree, record, codeOf } = setUp(t);
  const alias = join(context.cwd, 'alias');
  symlinkSync(worktree, alias);
  assert.equal(await codeOf(record({ worktree: alias })), null);
  record({ worktree: `${alias}/` }, 'two');
  assert.equal(await codeOf(task), 'worktree-shared');
  record({ remote_host: 'far' }, 'two');
  assert.equal(await codeOf(task), null);
  writeFileSync(join(context.home.state, 'two.meta'), 'w\0o\0');
  assert.equal(await codeOf(task), 'worktree-claims-unknown');
});

test("a treehouse lease binds only while it is the task's, and the same acquisition", async (t) => {
  const { context, project, run, record, codeOf, lease } = setUp(t);
  const task = record({ worktree: lease('fm-one') });
  const leaseId = readLeaseId(context, task);
  assert.match(leaseId, /^[0-9a-f]{32}$/);
  assert.equal(await codeOf(task, leaseId), null);
  run(project, 'treehouse', 'return', task.worktree);
  assert.equal(await codeOf(task, leaseId), 'slot-released');
  assert.equal(lease('fm-one'), task.worktree);
  assert.equal(await codeOf(task, leaseId), 'lease-changed');
  assert.equal(await codeOf(record({ worktree: lease('fm-two') })), 'foreign-lease');
});

test("a pool's files can speak against a lease, and damage is unknown", async (t) => {
  const { record, codeOf, lease } = setUp(t);
  const task = record({ worktree: lease('fm-one') });
  const claims = { 'task=two\n': 'foreign-lease', 'home=/x\n': 'pool-unreadable', 'task=one\r\n': null };
  for (const [text, code] of Object.entries(claims)) {
    writeFileSync(join(task.worktree, '../.fm-slot-owner'), text);
    assert.equal(await codeOf(task), code);
  }
  const path = join(task.worktree, '../../treehouse-state.json');
  const [entry] = JSON.parse(readFileSync(path, 'utf8')).worktrees;
  const states = [
    [[{ ...entry, destroying: true }], 'worktree-destroying'],
    [[{ ...entry, lease_id: undefined, newer_field: 1 }], null],
    [[{ ...entry, leased: 'yes' }], 'pool-unreadable'],
    [[entry, entry], 'pool-unreadable'],
    [null, 'pool-unreadable'],
  ];
  for (const [worktrees, code] of states) {
    writeFileSync(path, JSON.stringify({ worktrees }));
    assert.equal(await codeOf(task), code);
  }
  writeFileSync(path, '{"worktrees":[{"na');
  assert.equal(await codeOf(task), 'pool-unreadable');
});

test("a hold counts from the task's own pane, and not once treehouse asks to clean the slot", async (t) => {
  let stop;
  t.after(() => stop());
  const { context, bin, project, run, record, codeOf } = setUp(t);
  stop = () => run('/', 'tmux', 'kill-server');
  const { disk } = context;
  // As FirstMate's own spawn opens it.
  await run(project, 'tmux', 'new-session', '-d', '-s', 'crew', '-n', 'fm-one', '/bin/sh -i');
  const enter = (line) => run('/', 'tmux', 'send-keys', '-t', 'crew:fm-one', line, 'Enter');
  const worktree = join(context.env.HOME, '.treehouse', "it's ä project", '1', "it's ä project");
  await enter(`PATH=${bin}:$PATH treehouse get`);
  await until(() => disk.stat(join(worktree, '../../treehouse-state.json')));
  await enter('touch unsaved');
  await until(() => disk.stat(join(worktree, 'unsaved')));

  assert.equal(await codeOf(record({ worktree, window: 'elsewhere:fm-one' })), 'foreign-lease');
  const task = record({ worktree });
  assert.equal(await codeOf(task), null);
  await enter('exit');
  await until(async () =>
    `${await run('/', 'tmux', 'capture-pane', '-p', '-t', 'crew:fm-one')}`.includes('Clean worktree'),
  );
  assert.equal(await codeOf(task), 'slot-released');
});
