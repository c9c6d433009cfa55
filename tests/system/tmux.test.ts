import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createTmux } from '../../lib/system/tmux.ts';
import { until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

const ODD = ['#(touch ran)', '#{pane_id} ## #S', 'a;', ';', '-t', 'wörk 木', "it's"];

function setUp(t) {
  // Registered first, because the socket goes with the scratch directory.
  t.after(() => raw('kill-server'));
  const context = scratchContext(t, { LANG: 'C' });
  const raw = (...args) => spawnSync('tmux', args, { env: context.env });
  const { tmux, disk, cwd } = context;
  const open = (name = 'fm-one') => tmux.openWindow('crew', name, cwd);
  /** A pane whose program copies the lines that it is sent to a file. */
  const openReader = async () => {
    const pane = await open();
    await tmux.enterCommand(pane.id, 'cat >got');
    await until(() => disk.stat(join(cwd, 'got')));
    return { pane, got: () => `${disk.read(join(cwd, 'got'))}` };
  };
  return { ...context, raw, open, openReader };
}

test('odd names of sessions, windows and directories stay as they are', async (t) => {
  const { tmux, processes, disk, cwd } = setUp(t);
  assert.deepEqual(await tmux.panes(), []);
  for (const name of ODD) {
    const directory = join(cwd, `${name} #[x] ##[y]`, name);
    mkdirSync(directory, { recursive: true });
    for (const window of [name, 'second']) {
      const pane = await tmux.openWindow(name, window, directory);
      assert.equal(pane.target, `${name}:${window}`);
      assert.deepEqual(
        (await tmux.panes()).find(({ id }) => id === pane.id),
        pane,
      );
      await until(() => processes.inspect([pane.pid], cwd).get(pane.pid)?.directory === directory, directory);
    }
    assert.equal(disk.stat(join(directory, 'ran')), undefined);
  }
});

test('a session is matched exactly, and racing openers share a new one', async (t) => {
  const { tmux, cwd, open } = setUp(t);
  await tmux.openWindow('crew-two', 'other', cwd);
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
      await send(pane.id, line);
      expected += `${line}\n`;
      await until(() => got().length >= expected.length);
    }
  }
  assert.equal(got(), expected);
});

test('a command replaces a draft, and gets past copy mode', async (t) => {
  const { tmux, raw, openReader } = setUp(t);
  const { pane, got } = await openReader();
  await tmux.pressKeys(pane.id, ['d', 'r', 'a', 'f', 't']);
  raw('copy-mode', '-t', pane.id);
  assert.equal((await tmux.panes())[0].inMode, true);
  await tmux.enterCommand(pane.id, 'ours');
  assert.equal(await until(got), 'ours\n');
});

test('unread input can be thrown away', async (t) => {
  const { tmux, disk, cwd, open } = setUp(t);
  const pane = await open();
  await tmux.enterCommand(pane.id, 'touch busy; until [ -e go ]; do sleep 0.02; done; cat >got');
  await until(() => disk.stat(join(cwd, 'busy')));
  await tmux.submit(pane.id, 'unread');
  await until(async () => (await tmux.capture([pane.id])).get(pane.id).includes('unread'));
  tmux.discardInput(pane);
  disk.touch(join(cwd, 'go'));
  await tmux.submit(pane.id, 'later');
  assert.equal(await until(() => disk.read(join(cwd, 'got'))?.toString()), 'later\n');
});

test('a capture keeps each screen with its pane, past panes that have gone and past one call', async (t) => {
  const { tmux, open } = setUp(t);
  const [first, gone, last] = [await open('a'), await open('b'), await open('c')];
  await tmux.closeWindow(gone.windowId);
  await tmux.enterCommand(last.id, "printf '\\346\\234\\250\\n'");
  await until(async () => (await tmux.capture([last.id])).get(last.id).includes('木'));
  const screens = await tmux.capture([gone.id, ...Array(200).fill(first.id), gone.id, last.id]);
  assert.deepEqual(
    [...screens].map(([id, text]) => [id, text.includes('木')]),
    [
      [first.id, false],
      [last.id, true],
    ],
  );
  await assert.rejects(tmux.submit(gone.id, 'text'), { code: 'tmux-failed' });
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
    const tmux = createTmux({ run: async () => outcome });
    await assert.rejects(tmux.panes(), { code: 'tmux-failed' });
    await assert.rejects(tmux.capture(['%1']), { code: 'tmux-failed' });
  }
});

test('one window can be listed alone, and only a whole listing shows that it is missing', async (t) => {
  const { tmux, open } = setUp(t);
  const [one] = [await open('fm-a.b'), await open('fm-a.bc')];
  assert.deepEqual(await tmux.panes('fm-a.b'), [one]);
  assert.equal((await tmux.panes('fm-c')).length, 2);
});
