import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { linkSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { changeGitFile } from '../../lib/firstmate/install/git-filter.ts';
import {
  applyEdits,
  checkShims,
  openCheckout,
  planInstall as planInMode,
  planUninstall,
} from '../../lib/firstmate/install/install.ts';
import { SMUDGE_SCRIPT, withoutShimLine, withShimLine } from '../../lib/firstmate/install/shim.ts';
import { judgeContent } from '../../lib/firstmate/mode.ts';
import { scratchCheckout } from '../support/checkout.ts';

const planInstall = (system, checkout) =>
  planInMode(system, checkout, judgeContent(system, checkout.path, ''));
// Above every system's highest pid.
const DEAD = 2 ** 22 + 1;

async function setUp(t) {
  const scripts = Object.fromEntries(
    ['watch', 'spawn', 'control'].map((name) => [`fm-${name}.sh`, 'echo bash']),
  );
  const system = scratchCheckout(t, 'upstream', scripts);
  const path = system.home.checkout;
  system.disk.remove(join(path, 'bin/.fm-custody'));
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    ['commit', '-qm', 'first'],
  ])
    await system.git.output(path, args);
  const checkout = await openCheckout(system, path);
  const finish = async (plan) => applyEdits(system, checkout, await plan(system, checkout));
  const contents = () =>
    readdirSync(path, { recursive: true })
      .filter((name) => !/^\.git\/(?!config|info|\.)/.test(name))
      .sort()
      .map((name) => [
        name,
        system.disk.stat(join(path, name)).kind === 'file' && readFileSync(join(path, name), 'utf8'),
      ]);
  return { system, path, checkout, finish, contents };
}

for (const [name, plan, opposite] of [
  ['install', planInstall, planUninstall],
  ['uninstall', planUninstall, planInstall],
]) {
  test(`an ${name} cut short at any step leaves working scripts, and either command mends it`, async (t) => {
    const { system, path, checkout, finish, contents } = await setUp(t);
    await finish(plan);
    const finished = contents();
    await finish(opposite);
    const undone = contents();
    const steps = (await plan(system, checkout)).length;
    for (let done = 1; done < steps; done++) {
      for (const [mend, expected] of [
        [opposite, undone],
        [plan, finished],
      ]) {
        for (const edit of (await plan(system, checkout)).slice(0, done)) await edit.apply();
        for (const name of ['bin/.fm-spawn.sh', '.git/info/.exclude', '.git/.index'])
          writeFileSync(join(path, `${name}.${DEAD}.tmp`), 'half of it');
        const usage = execFileSync(join(path, 'bin/fm-control.sh'), ['--help'], { env: system.env });
        assert.match(`${usage}`, /^bash|fm-control <id>/);
        await finish(mend);
        assert.deepEqual(contents(), expected);
        assert.equal(await system.git.output(path, ['status', '--porcelain']), '');
      }
      await finish(opposite);
    }
  });
}

test('the git locks and empty directories of a killed run are removed', async (t) => {
  const { system, path, finish, contents } = await setUp(t);
  const before = contents();
  for (const name of ['config', 'index']) {
    const draft = join(path, `.git/.${name}.${DEAD}.tmp`);
    for (const file of [draft, `${draft}.lock`]) writeFileSync(file, 'draft');
    linkSync(draft, join(path, `.git/${name}.lock`));
  }
  mkdirSync(join(path, '.agents'));
  await finish(planUninstall);
  assert.deepEqual(contents(), before);
  assert.equal(system.disk.stat(join(path, '.git/index.lock')), undefined);
});

test("another git's lock and a running install's draft are left alone", async (t) => {
  const { system, path, checkout } = await setUp(t);
  writeFileSync(join(path, '.git/config.lock'), 'same');
  writeFileSync(join(path, `.git/.config.${DEAD}.tmp`), 'same');
  writeFileSync(join(path, `.git/.config.${process.ppid}.tmp`), 'same');
  const removed = (await planUninstall(system, checkout)).map((edit) => edit.path);
  assert.deepEqual(removed, [join(path, `.git/.config.${DEAD}.tmp`)]);
});

test("a git file is not changed under another's lock, nor over another's change", async (t) => {
  const { system, path } = await setUp(t);
  const config = (...args) => system.git.output(path, ['config', ...args]);
  const lock = join(path, '.git/config.lock');
  const meanwhile = [
    () => config('their.key', '1'),
    () => writeFileSync(lock, ''),
    () => system.disk.remove(lock),
  ];
  await changeGitFile(system, join(path, '.git/config'), async (draft) => {
    await config('--file', draft, 'our.key', '2');
    await meanwhile.shift()();
  });
  assert.equal(meanwhile.length, 0);
  assert.equal(await config('--get-regexp', 'key'), 'their.key 1\nour.key 2');
});

test('the check tells missing shims from outdated and current ones', async (t) => {
  const { system, path, finish } = await setUp(t);
  assert.equal((await checkShims(system, path, '')).code, 'shims-missing');
  await finish(planInstall);
  assert.equal((await checkShims(system, path, '')).answer, 'yes');
  writeFileSync(join(path, 'bin/fm-watch.sh'), '#!/bin/bash\necho newer\n');
  const { code, reason } = await checkShims(system, path, '');
  assert.equal(code, 'shims-outdated');
  assert.match(reason, /: bin\/fm-watch\.sh; mode: beside/);
});

test("git's filter adds the line where install does, and removing it gives back every byte", () => {
  const piece = fc.constantFrom('# comment\n', '\n', 'set -eu\n', ' \\ $& %s', '\xff\xe9', '\r\n', '#\n');
  fc.assert(
    fc.property(fc.array(piece), fc.array(piece), (head, tail) => {
      const script = ['#!/bin/bash\n', ...head, '\ntrue\n', ...tail].join('');
      const shimmed = withShimLine(script);
      const input = Buffer.from(script, 'latin1');
      assert.equal(execFileSync('/bin/sh', ['-c', SMUDGE_SCRIPT], { input, encoding: 'latin1' }), shimmed);
      assert.equal(withShimLine(shimmed), shimmed);
      assert.equal(withoutShimLine(shimmed), script);
    }),
    { seed: 1, numRuns: 40 },
  );
});
