import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import { runPath } from '../../lib/base-sync/store.ts';
import { sweepFiles } from '../../lib/pr-sweep/sweep.ts';
import { createGit, findRepository } from '../../lib/system/git.ts';
import { readFleetStatus } from '../../lib/views/status.ts';
import { renderStatus } from '../../lib/views/status-table.ts';
import { scratchTask } from '../support/custody.ts';

/** The same home, with each program that is started and each use of the disk counted. */
function metered(context) {
  const used = { programs: [], disk: 0 };
  const run = (program, ...rest) => used.programs.push(program) && context.programs.run(program, ...rest);
  const programs = { ...context.programs, run };
  const disk = new Proxy(context.disk, { get: (real, name) => ++used.disk && real[name] });
  return {
    used,
    context: { ...context, disk, programs, git: createGit(programs) },
  };
}

test('a fleet of any size costs one program, and disk reads in proportion', async (t) => {
  const { context, record } = scratchTask(t);
  const costOf = async (size) => {
    for (let index = 1; index < size; index++) record({ harness: 'pi' }, `task-${index}`);
    const meter = metered(context);
    assert.equal((await readFleetStatus(meter.context)).tasks.length, size);
    assert.deepEqual(meter.used.programs, ['tmux']);
    return meter.used.disk;
  };
  const [small, large] = [await costOf(20), await costOf(200)];
  assert.ok(large <= small * 10.5, `${small} reads for 20 tasks, and ${large} for 200`);
});

test('a repository is found without git just as git finds it', async (t) => {
  const { context, worktree, project } = scratchTask(t);
  for (const path of [worktree, project])
    assert.deepEqual(findRepository(context.disk, path), await context.git.locate(path));
});

test("a worktree's sync and sweep show in its row, or under it where the terminal is narrow", async (t) => {
  const { context, worktree } = scratchTask(t);
  const repository = await context.git.locate(worktree);
  for (const path of [
    runPath(repository, 'r1-aaaaaa', 'run.json'),
    sweepFiles(context.disk, repository).record.path,
  ]) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, '{');
  }
  const sites = [{ host: null, fleet: await readFleetStatus(context), problem: null }];
  assert.match(
    renderStatus(sites, { width: 80, coloured: false }),
    /^one +needs-you .* damaged +damaged +-$/m,
  );
  assert.match(renderStatus(sites, { width: 60, coloured: false }), /^ {4}sync damaged, sweep damaged$/m);
});

test('no text from a task or a host brings a control character onto the page', async (t) => {
  const fleet = await readFleetStatus(scratchTask(t).context);
  const text = fc.string({
    unit: fc.constantFrom('\x1b', '[2J', '\x9b', '\r', '\n', '\x07', '\u202e', 'a', ' '),
  });
  const property = fc.property(text, fc.constantFrom(40, 80, Infinity), (odd, width) => {
    const task = { ...fleet.tasks[0], task: odd, why: odd, next_action: odd, pr_sweep: { phase: odd } };
    const sites = [
      { host: odd, fleet: { ...fleet, tasks: [task] }, problem: null },
      { host: odd, fleet: null, problem: odd },
    ];
    const plain = renderStatus(sites, { width, coloured: false });
    assert.doesNotMatch(plain.replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
    assert.equal(stripVTControlCharacters(renderStatus(sites, { width, coloured: true })), plain);
  });
  fc.assert(property, { seed: 1 });
});
