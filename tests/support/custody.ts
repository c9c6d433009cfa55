import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Locks } from '../../lib/custody/locks.ts';
import { createSystem } from '../../lib/system/system.ts';
import { openHome } from '../../lib/task/home.ts';
import { loadTask } from '../../lib/task/task.ts';
import { BIN, scratchContext } from './scratch.ts';

/** The same home as another process would see it, with some variables changed. */
export function withEnvironment(context, extra, cwd = context.cwd) {
  const system = createSystem({ ...context.env, ...extra }, cwd, join(BIN, 'fm-custody'));
  return openHome({ ...system, host: context.host });
}

/** The same home for a rival line of work, which shares no locks with this one. */
export function rivalOf(context) {
  return { ...context, locks: new Locks(context) };
}

/**
 * Task `one` in a locked git worktree on its own branch, under awkward paths, with the no-mistakes and
 * treehouse stand-ins on PATH. No worker runs.
 */
export function scratchTask(t, base = scratchContext(t)) {
  const [bin, project, worktree] = ['bin', "it's ä project", 'wörk tree'].map((name) => join(base.cwd, name));
  for (const directory of [bin, project]) mkdirSync(directory);
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const name of ['no-mistakes', 'treehouse'])
    symlinkSync(join(import.meta.dirname, `${name}.mjs`), join(bin, name));
  const context = withEnvironment(base, { PATH: `${bin}:${base.env.PATH}` });
  const { env } = context;

  const run = (cwd, ...[program, ...args]) =>
    execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
  const attempt = (cwd, ...[program, ...args]) => spawnSync(program, args, { cwd, env, encoding: 'utf8' });
  const record = (values = {}, id = 'one') => {
    const lines = Object.entries({ window: `crew:fm-${id}`, worktree, project, ...values });
    writeFileSync(
      join(context.home.state, `${id}.meta`),
      lines.map((line) => `${line.join('=')}\n`).join(''),
    );
    return loadTask(context, id);
  };
  run(project, 'git', 'init', '-q', '-b', 'main');
  run(project, 'git', 'commit', '-q', '--allow-empty', '-m', 'first');
  run(project, 'git', 'worktree', 'add', '-q', '--lock', '--reason', 'fm-one', '-b', 'fm/one', worktree);
  return { context, task: record(), bin, project, worktree, run, attempt, record };
}
