// Sets up again a home that release 0.1.0 wrote, as if the package had just been upgraded under its workers.
//
// home-0.1.0.json has every file that the release left in the home and in the project's .git/fm, the project's
// history, and what some of its commands then printed. Only @placeholders@ were put in, for paths and processes.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createSystem } from '../../lib/system/system.ts';
import { sha256 } from '../../lib/system/text.ts';
import { endProcessesOf } from '../support/crew.ts';
import { deadPid, sleeper, start, until } from '../support/processes.ts';
import { BIN, scratchEnvironment } from '../support/scratch.ts';

const { history, files, printed } = JSON.parse(
  fs.readFileSync(join(import.meta.dirname, 'home-0.1.0.json'), 'utf8'),
);

const LIVE = ['running', 'recovered', 'interrupted', 'synced', 'tools'];
const IDS = [...LIVE, 'escalated'];

export async function restoreHome(t) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'fm-upgrade-')));
  const env = scratchEnvironment(root, {
    PATH: `${root}/bin:${BIN}:/usr/bin:/bin`,
    FM_STAND_IN_DIR: root,
    FM_TASK_INBOX_GRACE_SECS: '0.3',
    FM_RECOVERY_STOP_GRACE_SECS: '0.3',
    FM_CONTROL_SETTLE_WAIT: '60',
    FM_POLL: '1',
  });
  const system = createSystem(env, root, join(BIN, 'fm-custody'));
  t.after(() => {
    endProcessesOf(system, root);
    fs.rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });
  const shell = (text, input) => execFileSync('sh', ['-ec', text], { cwd: root, env, input, stdio: 'pipe' });
  const read = (path) => system.disk.read(join(root, path))?.toString() ?? '';
  const write = (path, text) => fs.writeFileSync(join(root, path), text);

  const values = { root, package: dirname(BIN), node: process.execPath, awake: 0, command: '00' };
  const name = (role, pid) => {
    values[`pid:${role}`] = pid;
    values[`start:${role}`] = system.processes.get(pid)?.start ?? '1';
  };
  const fill = (text) => text.replace(/@([a-z]+(?::[\w.]+)?)@/g, (_all, key) => values[key] ?? unknown(key));
  values.boot = system.processes.boot();
  for (const id of IDS) values[`digest:${id}`] = sha256(join(root, 'home/worktrees', id));
  const holder = sleeper(t);
  name('holder', holder.pid);
  name('ended', await deadPid(t));

  const place = (paths) => {
    for (const key of paths) placeFile(join(root, fill(key)), files[key], fill);
  };
  shell(
    `mkdir bin; ln -s '${process.execPath}' bin/node; ln -s '${BIN}/fm-stand-in' bin/claude
     git init -q -b main project; cd project; git fast-import --quiet; git reset -q --hard
     git clone -q --bare . ../origin; git -C ../origin update-ref refs/heads/main fm/synced^
     git remote add origin '${root}/origin'; git config fm-base-sync.gate false
     for id in ${IDS.join(' ')}; do git worktree add -q --lock --reason fm-$id ../home/worktrees/$id fm/$id; done`,
    history,
  );
  write('user/.tmux.conf', 'set -g default-command "exec bash --noprofile --norc"\n');
  const launchFiles = Object.keys(files).filter((path) =>
    /\.launch\/(.*\.sh|claude-.*|report-turn)$/.test(path),
  );
  place(launchFiles);

  // Each worker is started by the release's own launcher, with its hooks. It takes no turn until a test lets it.
  for (const id of IDS) {
    const window = id === IDS[0] ? 'new-session -s firstmate' : 'new-window -t firstmate:';
    name(`${id}.shell`, Number(shell(`tmux ${window} -d -n fm-${id} -P -F '#{pane_pid}'`)));
    if (!LIVE.includes(id)) continue;
    write(`${id}.next-mood`, 'swallow');
    const launcher = launchFiles.find((path) => path.includes(`/${id}.launch/`) && path.endsWith('.sh'));
    shell(`tmux send-keys -t firstmate:fm-${id} " /bin/sh '${root}/${launcher}'" Enter`);
  }
  const pidsOf = (id) => [...read(`${id}.log`).matchAll(/^start (\d+)/gm)].map(([, pid]) => Number(pid));
  for (const id of LIVE) {
    await until(() => /^input /m.test(read(`${id}.log`)), `the worker of ${id} starts`);
    write(`${id}.next-mood`, '');
    const [pid] = pidsOf(id);
    name(`${id}.agent`, pid);
    name(`${id}.launcher`, system.processes.get(pid).parent);
  }
  place(Object.keys(files));

  const begin = (program, ...args) => start(t, join(BIN, program), args, { env, cwd: root });
  const run = async (...words) => {
    const child = begin(...words);
    const code = await new Promise((resolve) => child.on('close', resolve));
    return { code, text: child.text() };
  };
  return {
    root,
    holder,
    read,
    write,
    begin,
    run,
    pidsOf,
    isRunning: (pid) => (system.processes.get(pid)?.state ?? 'zombie') !== 'zombie',
    json: async (...words) => JSON.parse((await run(...words, '--json')).text),
    printed: Object.entries(printed).map(([command, text]) => [command, JSON.parse(fill(text))]),
  };
}

/** What a launcher has made already stays. */
function placeFile(path, { directory, link, mode, text }, fill) {
  if (fs.lstatSync(path, { throwIfNoEntry: false })) return;
  fs.mkdirSync(directory ? path : dirname(path), { recursive: true });
  if (link) fs.symlinkSync(fill(link), path);
  else if (!directory) fs.writeFileSync(path, fill(text), { mode: Number.parseInt(mode, 8) });
}

function unknown(key) {
  throw new Error(`the fixture has a placeholder with no value: ${key}`);
}
