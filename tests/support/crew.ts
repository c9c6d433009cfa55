// One real task, `a`, whose stand-in worker runs in a private tmux server. Linux only.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { unless } from '../../lib/system/errors.ts';
import { createSystem } from '../../lib/system/system.ts';
import { openHome } from '../../lib/task/home.ts';
import { loadTask } from '../../lib/task/task.ts';
import { start, until } from './processes.ts';
import { BIN, scratchEnvironment } from './scratch.ts';

// The agent and a detached job that ignores TERM share a file lock, so the kernel tells of any overlap.
const AGENT = `#!/bin/sh
exec 9>"$HOME/writer.lock"
flock -n 9 || echo $$ >>"$HOME/overlaps"
(trap '' TERM HUP; setsid sleep 3600 &)
exec "$STAND_IN" "$@"
`;

export async function startCrew(t, settings) {
  const directory = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'fm-crew-')));
  const [bin, project] = ['bin', 'project'].map((name) => join(directory, name));
  const own = {
    PATH: `${bin}:${BIN}:/usr/bin:/bin`,
    FM_STAND_IN_DIR: directory,
    STAND_IN: join(BIN, 'fm-stand-in'),
  };
  const env = scratchEnvironment(directory, { ...own, ...settings });
  const context = openHome(createSystem(env, directory, join(BIN, 'fm-custody')));
  t.after(() => {
    endProcessesOf(context, directory);
    fs.rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  });
  fs.mkdirSync(bin);
  fs.symlinkSync(process.execPath, join(bin, 'node'));
  fs.writeFileSync(join(bin, 'claude'), AGENT, { mode: 0o755 });
  fs.writeFileSync(join(env.HOME, '.tmux.conf'), 'set -g default-command "exec bash --noprofile --norc"\n');
  fs.writeFileSync(join(directory, 'brief'), 'Wait for instructions.\n');

  const shell = (cwd, text) => execFileSync('sh', ['-ec', text], { cwd, env, stdio: 'pipe' });
  const run = (program, ...args) => start(t, join(BIN, program), args, { env, cwd: directory });
  const read = (path) => context.disk.read(join(directory, path))?.toString() ?? '';
  const untilIdle = () => until(() => /state=idle .* event=stop /.test(read('home/state/a.busy-state')));
  shell(directory, 'git init -q project; cd project; echo one >tracked; git add .; git commit -qm first');
  const spawning = run('fm-spawn', 'a', project, 'claude', '--brief', 'brief');
  assert.equal(await spawning.ended, 0, spawning.text());
  await untilIdle();
  shell(
    loadTask(context, 'a').worktree,
    `echo stashed >>tracked; git stash -q; echo new >committed; git add .; git commit -qm unpushed
     echo staged >staged; git add staged; echo more | tee -a staged tracked; head -c 4096 /dev/urandom >untracked`,
  );
  return { context, directory, run, read, shell, untilIdle };
}

/** Each process that carries this crew's own directory in its environment. */
export function endProcessesOf({ processes }, directory) {
  for (let round = 0; round < 3; round++) {
    for (const [pid, { environment }] of processes.inspect(
      processes.list().map(({ pid }) => pid),
      directory,
    ))
      if (environment.get('FM_STAND_IN_DIR') === directory)
        unless(['ESRCH'], () => process.kill(pid, 'SIGKILL'));
  }
}
