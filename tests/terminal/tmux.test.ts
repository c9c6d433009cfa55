import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TMUX } from '../../lib/terminal/tmux.ts';
import { until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

const ODD = ['#(touch ran)', '#{pane_id} ## #S', 'a;', ';', '-t', 'wörk 木', "it's"];

function drive(system) {
  return {
    open: async (window, worktree, handle) => (await TMUX.open(system, { window, worktree, handle })).pane,
    locate: (window, handle, options = {}) => TMUX.locate(system, [{ window, handle }], options)[0],
    enterCommand: (pane, line) => TMUX.type(system, pane, { kind: 'command', line }),
    submit: (pane, text) => TMUX.type(system, pane, { kind: 'paste', text }),
    capture: (panes) => TMUX.read(system, panes, {}),
  };
}

const handlesOf = ({ panes }) => panes.map(({ handle }) => handle);

function setUp(t) {
  // Registered first, because the socket goes with the scratch directory.
  t.after(() => raw('kill-server'));
  const context = scratchContext(t, { LANG: 'C' });
  const raw = (...args) => spawnSync('tmux', args, { env: context.env });
  const { disk, cwd } = context;
  const tmux = drive(context);
  const open = (name = 'fm-one') => tmux.open(`crew:${name}`, cwd);
  /** A pane whose program copies the lines that it is sent to a file. */
  const openReader = async () => {
    const pane = await open();
    await tmux.enterCommand(pane, 'cat >got');
    await until(() => disk.stat(join(cwd, 'got')));
    return { pane, got: () => `${disk.read(join(cwd, 'got'))}` };
  };
  return { ...context, context, tmux, raw, open, openReader };
}

test('odd names of sessions, windows and directories stay as they are', async (t) => {
  const { tmux, processes, disk, cwd } = setUp(t);
  assert.deepEqual(await tmux.locate('crew:fm-one'), { panes: [] });
  for (const name of ODD) {
    const directory = join(cwd, `${name} #[x] ##[y]`, name);
    mkdirSync(directory, { recursive: true });
    for (const window of [name, 'second']) {
      const pane = await tmux.open(`${name}:${window}`, directory);
      assert.equal(pane.target, `${name}:${window}`);
      assert.deepEqual((await tmux.locate(pane.target)).panes, [pane]);
      await until(() => processes.inspect([pane.pid], cwd).get(pane.pid)?.directory === directory, directory);
    }
    assert.equal(disk.stat(join(directory, 'ran')), undefined);
  }
});

test('a session is matched exactly, and racing openers share a new one', async (t) => {
  const { tmux, cwd, open } = setUp(t);
  await tmux.open('crew-two:other', cwd);
  const panes = await Promise.all(['a', 'b', 'c'].map(open));
  assert.deepEqual(
    panes.map(({ target }) => target),
    ['crew:a', 'crew:b', 'crew:c'],
  );
});

test('typed and pasted text arrives as text', async (t) => {
  const { tmux, openReader } = setUp(t);
  const { pane, got } = await openReader();
  let expected = '';
  for (const line of [...ODD, 'Enter', 'C-c', 'a\\;', '$HOME ~ "x"']) {
    for (const send of [tmux.enterCommand, tmux.submit]) {
      await send(pane, line);
      expected += `${line}\n`;
      await until(() => got().length >= expected.length);
    }
  }
  assert.equal(got(), expected);
});

test('a command replaces a draft, and gets past copy mode', async (t) => {
  const { context, tmux, raw, openReader } = setUp(t);
  const { pane, got } = await openReader();
  for (const key of 'draft') await TMUX.type(context, pane, { kind: 'key', key });
  raw('copy-mode', '-t', pane.handle.pane);
  assert.equal((await tmux.locate('crew:fm-one')).panes[0].keyObstacle, 'the pane is in copy mode');
  await tmux.enterCommand(pane, 'ours');
  assert.equal(await until(got), 'ours\n');
});

test('unread input can be thrown away', async (t) => {
  const { context, tmux, disk, cwd, open } = setUp(t);
  const pane = await open();
  await tmux.enterCommand(pane, 'touch busy; until [ -e go ]; do sleep 0.02; done; cat >got');
  await until(() => disk.stat(join(cwd, 'busy')));
  await tmux.submit(pane, 'unread');
  await until(async () => (await tmux.capture([pane])).get(pane).includes('unread'));
  await TMUX.type(context, pane, { kind: 'discard' });
  disk.touch(join(cwd, 'go'));
  await tmux.submit(pane, 'later');
  assert.equal(await until(() => disk.read(join(cwd, 'got'))?.toString()), 'later\n');
});

test('a capture keeps each screen with its pane, past panes that have gone and past one call', async (t) => {
  const { context, tmux, open } = setUp(t);
  const [first, gone, last] = [await open('a'), await open('b'), await open('c')];
  await TMUX.close(context, gone);
  await tmux.enterCommand(last, "printf '\\346\\234\\250\\n'");
  await until(async () => (await tmux.capture([last])).get(last).includes('木'));
  const screens = await tmux.capture([gone, ...Array(200).fill(first), gone, last]);
  assert.deepEqual(
    [...screens].map(([id, text]) => [id, text.includes('木')]),
    [
      [first, false],
      [last, true],
    ],
  );
  await assert.rejects(tmux.submit(gone, 'text'), { code: 'tmux-failed' });
});

test('a tmux that fails, hangs or prints rubbish is never an empty server', async () => {
  const exited = (exitCode, stdout, stderr = '') => ({ end: 'exited', exitCode, stdout, stderr });
  const outcomes = [
    exited(0, ''),
    exited(0, 'rubbish\n'),
    exited(1, '', 'server exited unexpectedly\n'),
    exited(1, '', 'error connecting to /tmp/tmux-1/default (Permission denied)\n'),
    ...['timed-out', 'not-started', 'signalled'].map((end) => ({ ...exited(undefined, ''), end })),
  ];
  for (const outcome of outcomes) {
    const tmux = drive({ env: {}, programs: { run: async () => outcome } });
    await assert.rejects(tmux.locate('crew:fm-one'), { code: 'tmux-failed' });
    await assert.rejects(tmux.capture([{ handle: { pane: '%1' } }]), { code: 'tmux-failed' });
  }
});

test('a window is matched by its whole name, and two of one name are in doubt', async (t) => {
  const { tmux, open } = setUp(t);
  const [one] = [await open('fm-a.b'), await open('fm-a.bc')];
  assert.deepEqual(await tmux.locate('crew:fm-a.b'), { panes: [one], doubt: undefined });
  assert.deepEqual(await tmux.locate('crew:fm-c'), { panes: [] });
  await open('fm-a.b');
  assert.equal((await tmux.locate('crew:fm-a.b')).doubt, 'more than one window is named crew:fm-a.b');
});

test('a handle finds its pane past a split, a rename and a move, and a window that it moved to stays open', async (t) => {
  const { context, tmux, raw, open } = setUp(t);
  const [{ handle }, persons] = [await open(), await open('editor')];
  raw('split-window', '-hb', '-t', handle.pane);
  const split = await tmux.locate('crew:fm-one', handle);
  assert.deepEqual([split.panes.length, split.panes[0].handle], [2, handle]);
  raw('rename-session', '-t', 'crew', 'mine');
  assert.deepEqual(handlesOf(await tmux.locate('crew:fm-one', handle)), [handle]);
  raw('join-pane', '-s', handle.pane, '-t', persons.handle.pane);
  const moved = await tmux.locate('crew:fm-one', handle);
  assert.deepEqual(handlesOf(moved), [handle]);
  await TMUX.close(context, moved.panes[0]);
  assert.deepEqual(handlesOf(await tmux.locate('mine:editor')), [persons.handle]);
});

test("a pane's id on a later server is not the handle's pane", async (t) => {
  const { tmux, raw, open, processes } = setUp(t);
  const { handle } = await open();
  const server = Number(raw('display-message', '-p', '#{pid}').stdout);
  raw('kill-server');
  await until(() => (processes.get(server)?.state ?? 'zombie') === 'zombie');
  assert.equal((await open('editor')).handle.pane, handle.pane);
  assert.deepEqual(await tmux.locate('crew:fm-one', handle), { panes: [] });
  const reopened = await open();
  assert.deepEqual(handlesOf(await tmux.locate('crew:fm-one', handle)), [reopened.handle]);
});

test("from inside another server a handle leads to the task's own, and a name only to show it", async (t) => {
  const { context, open, cwd } = setUp(t);
  const { handle } = await open();
  const { programs } = context;
  const env = { TMUX: `${join(cwd, 'other')},0,0` };
  const run = (program, args, options) =>
    programs.run(program, args, { ...options, env: { ...env, ...options.env } });
  const inside = drive({ env, programs: { run } });
  assert.deepEqual(handlesOf(await inside.locate('crew:fm-one', handle)), [handle]);
  assert.deepEqual(handlesOf(await inside.locate('crew:fm-one')), []);
  assert.deepEqual(handlesOf(await inside.locate('crew:fm-one', undefined, { isOnlyShown: true })), [handle]);
  assert.equal((await inside.open('crew:fm-two', cwd, handle)).handle.server, handle.server);
});

test('a fleet is located in one call for each server', async (t) => {
  const { context, open } = setUp(t);
  const panes = [await open('a'), await open('b'), await open('c')];
  const run = t.mock.fn(context.programs.run);
  const places = panes.map(({ target, handle }) => ({ window: target, handle }));
  const found = await Promise.all(TMUX.locate({ ...context, programs: { run } }, places, {}));
  assert.deepEqual(
    found.map(handlesOf),
    panes.map(({ handle }) => [handle]),
  );
  assert.equal(run.mock.callCount(), 1);
});
