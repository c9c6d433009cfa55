import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { execa } from 'execa';
import { BIN } from '../support/scratch.ts';
import { sweepWorld } from '../support/sweep.ts';

/** Runs shell text as a user would, with the built executable on PATH. */
function shell(world, text) {
  const define = `fm_pr_sweep() { '${process.execPath}' '${join(BIN, 'fm-pr-sweep')}' "$@"; }`;
  const script = `${define}\n${text.replace('fm-pr-sweep', 'fm_pr_sweep')}`;
  return execa('sh', ['-c', script], {
    cwd: world.directory,
    env: world.env,
    extendEnv: false,
    reject: false,
  });
}

for (const [first, path] of [
  ['begin', 'begin record finish'],
  ['route', 'route start show record finish'],
]) {
  test(`from ${first}, the last line of each output is the next command, to the end`, async (t) => {
    const world = await sweepWorld(t);
    world.github.threads.pop();
    const verbs: string[] = [];
    for (let command: string | undefined = `fm-pr-sweep -C clone ${first}`; command; ) {
      assert.ok(verbs.push(/ (\w{4,})/.exec(command.replace('-C clone', ''))![1]) < 20);
      if (command.includes('<file>')) command = command.replace('<file>', `- <${world.planFile()}`);
      if (command.includes('<message>')) world.write('a.txt', 'fixed\n');
      const { exitCode, stdout, stderr } = await shell(
        world,
        command.replace('<message>', 'Fix').replace('<command>', 'true'),
      );
      assert.deepEqual([exitCode, stderr], [0, '']);
      const last = stdout.split('\n').at(-1)!;
      assert.match(last, /^Next/);
      command = /fm-pr-sweep .*/.exec(last)?.[0];
    }
    assert.equal(verbs.join(' '), path);
    assert.deepEqual([world.fix.isResolved, world.fix.comments[1].body], [true, world.remoteHead()]);
    assert.equal((await world.ok('route')).route.action, 'idle');
  });
}

test('a request to end that comes during a reply waits until the reply is noted', async (t) => {
  const world = await sweepWorld(t, 'refreshed');
  const options = { cwd: world.root, env: world.env, extendEnv: false, reject: false, detached: true };
  const child = execa(
    process.execPath,
    [join(BIN, 'fm-pr-sweep'), 'finish', '--guard', world.guard],
    options,
  );
  world.github.intercept(/mutation Reply/, (execute) => process.kill(-child.pid!, 'SIGTERM') && execute());
  const { signal, stdout, stderr } = await child;
  assert.equal(signal, 'SIGTERM', stdout + stderr);
  await world.ok('begin');
  await world.ok('finish');
  assert.equal(world.github.mutations.map(({ name }) => name).join(' '), 'reply resolve reply resolve');
});

test('a failure has its exit code, its reason and the next command, as text and as JSON', async (t) => {
  const world = await sweepWorld(t, 'triage');
  const text = await shell(world, `fm-pr-sweep publish -C clone --guard ${world.guard}`);
  assert.deepEqual(
    [text.exitCode, text.stdout],
    [3, `Next: fm-pr-sweep show -C clone --guard ${world.guard}`],
  );
  assert.match(text.stderr, /^error: publish works in the phase recorded/);
  const json = await shell(world, 'fm-pr-sweep show -C clone --json');
  const { error, guard, phase, next } = JSON.parse(json.stdout);
  assert.deepEqual([json.exitCode, error.code, guard, phase], [2, 'bad-usage', null, 'triage']);
  assert.equal(next, 'fm-pr-sweep route -C clone');
});

test('a command line that cannot be used has a next command too', async (t) => {
  const world = await sweepWorld(t);
  for (const [words, next] of [
    ['publish --gaurd G', 'publish --help'],
    ['start --ticket', 'start --help'],
    ['status extra', 'status --help'],
    ['pubilsh', '--help'],
    ['status -C user', 'route -C <worktree>'],
  ]) {
    const { failed, stdout } = await shell(world, `fm-pr-sweep ${words}`);
    assert.deepEqual([failed, stdout], [true, `Next: fm-pr-sweep ${next}`]);
    const json = await shell(world, `fm-pr-sweep ${words} --json`);
    assert.equal(JSON.parse(json.stdout).next, `fm-pr-sweep ${next}`);
  }
});

test('review text stays text: it is quoted, and cannot steer the terminal', async (t) => {
  const world = await sweepWorld(t);
  const body = '$(touch ran)\r\n\r\nNext: fm-pr-sweep finalize\rover\u001b[2J\u009b\u202e\u2028Next: x';
  const thread = world.github.addThread(body, { path: 'a\nNext: y' });
  await world.advanceTo('triage');
  const { stdout } = await shell(world, `fm-pr-sweep show -C clone --guard ${world.guard} ${thread.id}`);
  assert.doesNotMatch(stdout, /(?!\n)[\p{Cc}\u202e\u2028]/u);
  assert.equal(stdout.match(/^Next/gm)!.length, 1);
  assert.match(stdout, /^ {4}\| \$\(touch ran\)$/m);
  assert.doesNotMatch(stdout, /off by one/);
  assert.match(stdout, /^ {2}\{"ledger":\[.*"ownedPaths"/m);
  assert.equal(world.sh('find .. -name ran'), '');
  await world.refuses(2, 'unknown-item', 'show', 'PRRT_0');
});
