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
    open: async (window, worktree, handle, opening = {}) =>
      (await TMUX.open(system, { window, worktree, handle }, { argv: ['/bin/sh', '-i'], ...opening })).pane,
    locate: (window, handle) => TMUX.locate(system, [{ window, handle }])[0],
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
    await tmux.submit(pane, 'cat >got');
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
      assert.deepEqual(handlesOf(await tmux.locate(pane.target, pane.handle)), [pane.handle]);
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

test('pasted text arrives as text', async (t) => {
  const { tmux, openReader } = setUp(t);
  const { pane, got } = await openReader();
  let expected = '';
  for (const line of [...ODD, 'Enter', 'C-c', 'a\\;', '$HOME ~ "x"']) {
    await tmux.submit(pane, line);
    expected += `${line}\n`;
    await until(() => got().length >= expected.length);
  }
  assert.equal(got(), expected);
});

test('copy mode is an obstacle to keys', async (t) => {
  const { tmux, raw, open } = setUp(t);
  const { handle } = await open();
  raw('copy-mode', '-t', handle.pane);
  assert.equal((await tmux.locate('crew:fm-one', handle)).panes[0].keyObstacle, 'the pane is in copy mode');
});

test('unread input can be thrown away', async (t) => {
  const { context, tmux, disk, cwd, open } = setUp(t);
  const pane = await open();
  await tmux.submit(pane, 'touch busy; until [ -e go ]; do sleep 0.02; done; cat >got');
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
  await tmux.submit(last, "printf '\\346\\234\\250\\n'");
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

test('a whole name leads to the panes that we did not open, the oldest first', async (t) => {
  const { tmux, raw, open } = setUp(t);
  await open('fm-a.b');
  assert.deepEqual(await tmux.locate('crew:fm-a.b'), { panes: [] });
  const made = (...args) => `${raw(...args, '-dP', '-F', '#{pane_id}').stdout}`.trim();
  const first = made('new-window', '-n', 'fm-a.b');
  made('new-window', '-n', 'fm-a.bc');
  const split = made('split-window', '-hb', '-t', first);
  assert.deepEqual(
    handlesOf(await tmux.locate('crew:fm-a.b')).map(({ pane }) => pane),
    [first, split],
  );
});

test('a handle finds its pane past a split, a rename and a move, and a window that it moved to stays open', async (t) => {
  const { context, tmux, raw, open } = setUp(t);
  const [{ handle }, persons] = [await open(), await open('editor')];
  raw('split-window', '-hb', '-t', handle.pane);
  assert.deepEqual(handlesOf(await tmux.locate('crew:fm-one', handle)), [handle]);
  raw('rename-session', '-t', 'crew', 'mine');
  assert.deepEqual(handlesOf(await tmux.locate('crew:fm-one', handle)), [handle]);
  raw('join-pane', '-s', handle.pane, '-t', persons.handle.pane);
  const moved = await tmux.locate('crew:fm-one', handle);
  assert.deepEqual(handlesOf(moved), [handle]);
  await TMUX.close(context, moved.panes[0]);
  assert.deepEqual(handlesOf(await tmux.locate('mine:editor', persons.handle)), [persons.handle]);
});

test("a pane's id on a later server is not the handle's pane", async (t) => {
  const { tmux, raw, open, processes } = setUp(t);
  const { handle } = await open();
  const server = Number(raw('display-message', '-p', '#{pid}').stdout);
  raw('kill-server');
  await until(() => (processes.get(server)?.state ?? 'zombie') === 'zombie');
  assert.equal((await open('editor')).handle.pane, handle.pane);
  assert.deepEqual(await tmux.locate('crew:fm-one', handle), { panes: [] });
  raw('new-window', '-d', '-n', 'fm-one');
  assert.deepEqual(await tmux.locate('crew:fm-one', handle), { panes: [] });
});

test("from inside another server a handle leads to the task's own, and a name to the default one", async (t) => {
  const { context, raw, open, cwd } = setUp(t);
  const { handle } = await open();
  const { programs } = context;
  const env = { TMUX: `${join(cwd, 'other')},0,0` };
  const run = (program, args, options) =>
    programs.run(program, args, { ...options, env: { ...env, ...options.env } });
  const inside = drive({ env, programs: { run } });
  assert.deepEqual(handlesOf(await inside.locate('crew:fm-one', handle)), [handle]);
  raw('new-window', '-d', '-n', 'fm-bash');
  assert.equal((await inside.locate('crew:fm-bash')).panes.length, 1);
  assert.equal((await inside.open('crew:fm-two', cwd, handle)).handle.server, handle.server);
});

test('a fleet is located in one call for each server', async (t) => {
  const { context, open } = setUp(t);
  const panes = [await open('a'), await open('b'), await open('c')];
  const run = t.mock.fn(context.programs.run);
  const places = panes.map(({ target, handle }) => ({ window: target, handle }));
  const found = await Promise.all(TMUX.locate({ ...context, programs: { run } }, places));
  assert.deepEqual(
    found.map(handlesOf),
    panes.map(({ handle }) => [handle]),
  );
  assert.equal(run.mock.callCount(), 1);
});
