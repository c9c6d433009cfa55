import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSystem } from '../../lib/system/system.ts';
import { openHome } from '../../lib/task/home.ts';

export const BIN = join(import.meta.dirname, '../../bin');

/** A directory that goes when the test ends. */
export function scratchDirectory(t) {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'fm-test-')));
  t.after(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** An environment with nothing of the developer's in it: its own HOME, home and tmux socket. */
export function scratchEnvironment(directory, extra = {}) {
  for (const name of ['user', 'home/state', 'tmux']) mkdirSync(join(directory, name), { recursive: true });
  return {
    PATH: '/usr/bin:/bin',
    HOME: join(directory, 'user'),
    FM_HOME: join(directory, 'home'),
    TMUX_TMPDIR: join(directory, 'tmux'),
    SHELL: '/bin/sh',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_AUTHOR_NAME: 'Test',
    GIT_AUTHOR_EMAIL: 'test@example.invalid',
    GIT_COMMITTER_NAME: 'Test',
    GIT_COMMITTER_EMAIL: 'test@example.invalid',
    ...extra,
  };
}

/** The real system, in a scratch home. */
export function scratchContext(t, extraEnv = {}, host = undefined) {
  const directory = scratchDirectory(t);
  const system = createSystem(scratchEnvironment(directory, extraEnv), directory, join(BIN, 'fm-custody'));
  return openHome({ ...system, host });
}
