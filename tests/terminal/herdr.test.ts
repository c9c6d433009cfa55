// On the real herdr if HERDR names it.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { HERDR } from '../../lib/terminal/herdr.ts';
import { until } from '../support/processes.ts';
import { scratchContext } from '../support/scratch.ts';

const STAND_IN = join(import.meta.dirname, '../support/herdr.mjs');
const OFFLINE = ['unshare', ...(process.getuid() ? ['--map-current-user'] : []), '--net'];
const SERVER = process.env.HERDR ? [...OFFLINE, process.env.HERDR] : [process.execPath, STAND_IN];
// It asks for bracketed paste, and keeps every byte that it is sent.
const RECORDER = ['sh', '-c', String.raw`stty raw -echo; printf '\033[?2004hready'; exec cat >keys`];

async function setUp(t) {
  let server;
  const stop = () => server.kill() && once(server, 'exit');
  t.after(stop);
  const context = scratchContext(t, { HERDR_SESSION: 't' });
  const start = async () => {
    const options = { env: context.env, cwd: context.cwd, stdio: 'ignore' };
    server = spawn(SERVER[0], [...SERVER.slice(1), 'server', '--session', 't'], options);
    return until(() => HERDR.choosePlace(context, 'a').catch(() => undefined));
  };
  const { window } = await start();
  const worktree = join(context.cwd, "it's $(a) #{wörk} tree");
  fs.mkdirSync(worktree);
  const socket = join(context.env.HOME, '.config/herdr/sessions/t/herdr.sock');
  const screenOf = async (pane, options = {}) => (await HERDR.read(context, [pane], options)).get(pane);
  return {
    context,
    worktree,
    screenOf,
    restart: () => stop().then(start),
    keys: () => context.disk.read(join(worktree, 'keys'))?.toString(),
    ask: (method, params) =>
      JSON.parse(execFileSync(process.execPath, [STAND_IN, 'call', socket, method, JSON.stringify(params)])),
    locate: async (place) => (await HERDR.locate(context, [place])[0]).panes,
    async open(argv = RECORDER) {
      const { pane, lines } = await HERDR.open(context, { id: 'a', window, worktree }, { argv });
      await until(async () => (await screenOf(pane)).includes('ready'));
      return { pane, place: { id: 'a', window: lines.window, worktree, handle: pane.handle } };
    },
  };
}

test('a paste stays one paste whatever it holds, and keys are the keys', async (t) => {
  const { context, open, keys } = await setUp(t);
  const { pane } = await open();
  await HERDR.type(context, pane, { kind: 'paste', text: 'é "$(x)"\x1b[201~\r\x03\x9b\n\tEnter' });
  for (const key of ['C-u', 'C-c', 'Escape', 'Enter']) await HERDR.type(context, pane, { kind: 'key', key });
  await until(() => keys().endsWith('\x1b\r'));
  assert.equal(keys(), '\x1b[200~é "$(x)"[201~\n\tEnter\x1b[201~\r\x15\x03\x1b\r');
});

test('input that was never read can be thrown away', async (t) => {
  const { context, worktree, open, keys, screenOf } = await setUp(t);
  const { pane } = await open([
    'sh',
    '-c',
    'echo ready; until [ -e go ]; do sleep 0.1; done; exec cat >keys',
  ]);
  await HERDR.type(context, pane, { kind: 'paste', text: 'unread' });
  await until(async () => (await screenOf(pane)).includes('unread'));
  await HERDR.type(context, pane, { kind: 'discard' });
  await HERDR.type(context, pane, { kind: 'paste', text: 'later' });
  fs.writeFileSync(join(worktree, 'go'), '');
  assert.equal(await until(keys), 'later\n');
});

test('a screen is read plain or styled, with as much history as is asked for', async (t) => {
  const { context, open, screenOf } = await setUp(t);
  const { pane } = await open(['sh', '-c', String.raw`seq 100; printf '\033[2mready\033[m  '; exec cat`]);
  const rowsOf = async (options) => (await screenOf(pane, options)).trimEnd().split('\n');
  const [screen, longer] = [await rowsOf({}), await rowsOf({ history: 10 })];
  assert.deepEqual([screen.length, screen[0], screen.at(-1), longer[0]], [39, '63', 'ready', '53']);
  assert.ok((await screenOf(pane, { styled: true })).includes('\x1b[2mready'));
  assert.match(await screenOf(pane), /ready\n/, 'an input box on the last row ends too');
  await HERDR.close(context, pane);
  assert.equal(await screenOf(pane), undefined);
});

test('a pane that was found before a restart takes no key after it, and has to be found again', async (t) => {
  const { context, open, restart, locate, screenOf } = await setUp(t);
  const { pane, place } = await open();
  await restart();
  await assert.rejects(HERDR.type(context, pane, { kind: 'paste', text: 'stale' }), /herdr has restarted/);
  await HERDR.close(context, pane);
  const [again] = await locate(place);
  await HERDR.type(context, again, { kind: 'paste', text: 'fresh' });
  await until(async () => (await screenOf(again)).includes('fresh'));
  assert.doesNotMatch(await screenOf(again), /stale/);
  assert.deepEqual(await locate({ ...place, worktree: '/elsewhere' }), []);
});

test("a renamed tab is still the task's by its handle, and without one only while it is in the worktree", async (t) => {
  const { open, ask, locate } = await setUp(t);
  const { pane, place } = await open();
  const named = { ...place, handle: undefined };
  const counts = (...places) => Promise.all(places.map(async (each) => (await locate(each)).length));
  assert.deepEqual(await counts({ ...named, worktree: '/elsewhere' }), [1]);
  ask('tab.rename', { tab_id: pane.info.tab_id, label: 'mine' });
  assert.deepEqual(await counts(place, named, { ...named, worktree: '/elsewhere' }), [1, 1, 0]);
});

test('a server that is down, or says anything else, never shows that a pane is absent', async (t) => {
  const context = scratchContext(t);
  const handle = { terminal: 'herdr', server: join(context.cwd, 'socket'), pane: 'w1:p1', proof: 'x' };
  const locate = () => HERDR.locate(context, [{ id: 'a', window: 's:w1:p1', worktree: '/w', handle }])[0];
  await assert.rejects(locate(), { code: 'herdr-failed', message: /herdr --session s/ });
  const answers = [
    '',
    '{',
    '{}',
    '{"result":{"snapshot":{}}}',
    '{"error":{"code":"server_unavailable","message":"x"}}',
  ];
  const server = createServer((connection) => connection.once('data', () => connection.end(answers.pop())));
  await once(server.listen(handle.server), 'listening');
  t.after(() => server.close());
  while (answers.length > 0) await assert.rejects(locate(), { code: 'herdr-failed' });
});
