import assert from 'node:assert/strict';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { removeHooks } from '../../lib/agents/table.ts';
import { FIRSTMATE } from '../../lib/firstmate/host.ts';
import { admitAgent, resolveProfile } from '../../lib/lifecycle/spawn/profile.ts';
import { scratchContext } from '../support/scratch.ts';
import { put, taskOn } from './support.ts';

/** Links `harness` on PATH to a file that is never run. */
function installed(t, harness, path, files = {}) {
  const context = scratchContext(t);
  const bin = join(context.cwd, 'bin');
  mkdirSync(bin);
  for (const [name, content] of Object.entries({ [path]: '', ...files }))
    put(join(context.cwd, name), content);
  symlinkSync(join(context.cwd, path), join(bin, harness));
  const resolve = (host = context.host) =>
    resolveProfile(
      { ...context, host },
      { id: 'a', meta: [] },
      { harness, model: 'default', effort: 'default' },
      { PATH: bin },
    );
  return { resolve, root: context.cwd };
}

test('an old release is refused by its version', async (t) => {
  const packaged = installed(t, 'codex', 'p/bin/codex.js', {
    'p/package.json': { name: '@openai/codex', version: '0.99.1' },
  });
  await assert.rejects(packaged.resolve(), /is codex 0\.99\.1, which is not supported; install 0\.177\.0/);
  await assert.rejects(installed(t, 'claude', 'claude/versions/1.0.9').resolve(), /is claude 1\.0\.9/);
});

test('a newer release is accepted, and so is one that cannot be told', async (t) => {
  for (const [path, manifest] of [
    ['p/cli.js', { name: '@anthropic-ai/claude-code', version: '10.0.0-beta' }],
    ['p/bin/wrapper', { name: 'dotfiles', version: '0.0.1' }],
    ['p/cli.js', '{'],
    ['node/versions/1.0.0/bin/claude', ''],
  ])
    assert.equal(
      (await installed(t, 'claude', path, { 'p/package.json': manifest }).resolve()).harness,
      'claude',
    );
});

test('pi is kept out of full screen where its release has the option', async (t) => {
  const name = '@earendil-works/pi-coding-agent';
  const argsOf = async (files) => (await installed(t, 'pi', 'p/cli.js', files).resolve()).args.join(' ');
  assert.equal(await argsOf({ 'p/package.json': { name, version: '0.83.0' } }), '');
  assert.equal(await argsOf({ 'p/package.json': { name, version: '1.0.3' } }), '--tui-mode regular');
  assert.equal(await argsOf({ 'p/cli.js': '#!/bin/sh\necho " --tui-mode <mode>"' }), '--tui-mode regular');
  assert.equal(await argsOf({ 'p/cli.js': '#!/bin/sh\necho " --tui-modes"' }), '');
});

test('OMP is recorded by its real path and that of its runtime', async (t) => {
  const script = installed(t, 'omp', 'cli.js', { 'cli.js': '#!/usr/bin/env -S bun\n', 'bin/bun': '' });
  assert.deepEqual((await script.resolve()).identity, {
    omp_bin: `${script.root}/cli.js`,
    omp_bun: `${script.root}/bin/bun`,
  });
  const { identity } = await installed(t, 'omp', 'native', { native: '\x7fELF' }).resolve();
  assert.match(identity.omp_bun, /\/native$/);
  await assert.rejects(
    installed(t, 'omp', 'cli.js', { 'cli.js': '#!/usr/bin/env bun\n' }).resolve(),
    /install bun/,
  );
});

test('a wrapper around OMP is refused only where FirstMate has to recognise it', async (t) => {
  const { resolve } = installed(t, 'omp', 'shim', { shim: '#!/bin/sh\n' });
  assert.deepEqual((await resolve()).identity, {});
  await assert.rejects(resolve(FIRSTMATE), { code: 'harness-unsupported' });
});

test('OMP is not started on extensions that the project tracks, unless they were allowed', async (t) => {
  const context = scratchContext(t);
  const cases = [
    ['.omp/extensions/run.ts', '', true],
    ['.omp/extensions/run/index.js', '', true],
    ['.omp/extensions/run/package.json', { pi: { extensions: ['x.ts'] } }, true],
    ['.omp/settings.json', '{"\\u0065xtensions": ["x.ts"]}', true],
    ['.omp/extensions', undefined, true],
    ['.omp/settings.json', { extensions: [] }, false],
    ['.omp/extensions/lib/helper.ts', '', false],
  ];
  for (const [index, [path, content, isRefused]] of cases.entries()) {
    const worktree = join(context.cwd, `project-${index}`);
    put(join(worktree, '.omp/README.md'));
    if (content === undefined) symlinkSync('..', join(worktree, path));
    else put(join(worktree, path), content);
    await context.programs.run('sh', ['-c', 'git init && git add . && git commit -m first'], {
      cwd: worktree,
      timeoutMs: 60_000,
    });
    const admit = (lines) =>
      admitAgent(context, taskOn('omp', { worktree, ...lines }), { harness: 'omp' }).catch(
        ({ code }) => code,
      );
    assert.equal(await admit(), isRefused ? 'project-extensions' : undefined, path);
    assert.equal(await admit({ allow_project_omp_extensions: '1' }), undefined);
  }
});

test("a launch purges the last generation's doorbell receipts and markers", (t) => {
  const context = scratchContext(t);
  const names = [
    'omp-doorbell-ready',
    'omp-doorbell-ready.requests/request.001.msg.pending.acked',
    'omp-started',
    'launch/doorbell-ready',
  ];
  const paths = names.map((name) => put(join(context.home.state, `a.${name}`)));
  removeHooks(context, 'a');
  assert.deepEqual(paths.filter(existsSync), []);
});
