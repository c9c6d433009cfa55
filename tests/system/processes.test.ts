// One contract, kept by both readers of the process table.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { createProcProcesses } from '../../lib/system/proc.ts';
import { ancestorsOf, descendantsOf, isSameLockIdentity } from '../../lib/system/processes.ts';
import { createPsProcesses, runTool } from '../../lib/system/ps.ts';
import { TMUX } from '../../lib/terminal/tmux.ts';
import { spawnApple } from '../support/apple.cjs';
import { deadPid, sleeper, start, until } from '../support/processes.ts';
import { scratchContext, scratchDirectory } from '../support/scratch.ts';

const isMac = process.platform === 'darwin';
const PATH = '/usr/bin:/bin';

function macTools(path, args, env) {
  if (isMac) return runTool(path, args, env);
  const { pid, stdout } = spawnApple(path, args, { env, cwd: '/', maxBuffer: 2 ** 28 });
  return { pid, output: stdout };
}

const readers = {
  'ps and lsof': (env = {}) => createPsProcesses(env, macTools),
  ...(!isMac && { '/proc': createProcProcesses }),
};

for (const [reader, create] of Object.entries(readers)) {
  describe(reader, () => {
    const processes = create();

    test('describes a process, alone and in the whole table', async (t) => {
      const { pid } = sleeper(t);
      const { start: started, ...rest } = processes.get(pid);
      const expected = { pid, parent: process.pid, group: pid, state: 'running', name: 'sleep' };
      assert.deepEqual(rest, { ...expected, terminal: undefined, foregroundGroup: -1 });
      assert.deepEqual(
        processes.list().find((entry) => entry.pid === pid),
        { ...rest, start: started },
      );
      assert.deepEqual(processes.arguments(pid), ['sleep', '600']);
      assert.equal(ancestorsOf(processes, pid)[0].pid, processes.self);
      assert.equal(create().boot(), processes.boot());
    });

    test('a process that is gone, or cannot exist, is an answer and no error', async (t) => {
      for (const pid of [await deadPid(t), 0, 99_999_999, 2 ** 40]) {
        assert.equal(processes.get(pid), undefined);
        assert.equal(processes.lockIdentity(pid), undefined);
        assert.deepEqual(processes.arguments(pid), []);
        assert.equal(processes.inspect([pid], '/').size, 0);
      }
    });

    test('tells a suspended process from a running one, under the same start time', async (t) => {
      const child = sleeper(t);
      const before = processes.get(child.pid);
      processes.signal(child.pid, 'SIGSTOP');
      await until(() => processes.get(child.pid).state === 'stopped');
      assert.equal(processes.get(child.pid).start, before.start);
      processes.signal(child.pid, 'SIGCONT');
      await until(() => processes.get(child.pid).state === 'running');
      processes.signal(child.pid, 'SIGKILL');
      assert.equal(await child.ended, 'SIGKILL');
      processes.signal(child.pid, 'SIGCONT');
    });

    test('shows a child that nobody has reaped as a zombie', async (t) => {
      const parent = start(t, 'sh', ['-c', 'sleep 600 & echo $!; exec sleep 600']);
      const pid = Number(await until(parent.text));
      await until(() => processes.get(parent.pid).name === 'sleep');
      processes.signal(pid, 'SIGKILL');
      await until(() => processes.get(pid).state === 'zombie');
      const [only, ...others] = descendantsOf(processes.list(), [parent.pid]);
      assert.deepEqual([only.pid, others], [pid, []]);
      assert.deepEqual(processes.descendants(parent.pid), [only]);
    });

    test('reads a name that holds spaces and brackets', (t) => {
      const program = join(scratchDirectory(t), 'a) R 1 (b');
      execFileSync('cp', [execFileSync('which', ['sleep']).toString().trim(), program]);
      const { name, parent } = processes.get(start(t, program, ['600']).pid);
      assert.deepEqual([name, parent], ['a) R 1 (b', process.pid]);
    });

    test('knows which terminal a process is on, and which group holds it', async (t) => {
      let stop;
      t.after(() => stop());
      const context = scratchContext(t);
      const { env, cwd } = context;
      const argv = ['/bin/sh', '-c', 'set -m; sleep 600; exit'];
      const open = async (window) => (await TMUX.open(context, { window, worktree: cwd }, { argv })).pane;
      stop = () => execFileSync('tmux', ['kill-server'], { env });
      const [pane, other] = [await open('crew:a'), await open('crew:b')];
      const job = await until(() =>
        descendantsOf(processes.list(), [pane.pid]).find(({ name }) => name === 'sleep'),
      );
      const shell = processes.get(pane.pid);
      assert.deepEqual([shell.terminal, shell.foregroundGroup], [job.terminal, job.group]);
      assert.notEqual(await until(() => processes.get(other.pid).terminal), shell.terminal);
    });

    test('finds the environment, directory and open files under an awkward path', async (t) => {
      const root = scratchDirectory(t);
      const tree = join(root, "it's wörk \\x41 木");
      mkdirSync(tree);
      mkdirSync(`${tree}-other`);
      writeFileSync(join(tree, 'read me'), '');
      const wait = `"$0" -e 'console.log("open"); process.stdin.resume()' "$1"`;
      const script = `exec 3<"read me" 4>"a\nb" 5<>both 6>"$PWD-other/x"; exec ${wait}`;
      const env = { PATH, FM_TASK_ID: 'one', GOTMPDIR: `${tree}/go tmp`, EMPTY: '', PAIR: 'a=b' };
      const child = start(t, 'sh', ['-c', script, process.execPath, 'ONLY_AN_ARGUMENT=1'], {
        cwd: tree,
        env,
      });
      await until(child.text);
      const found = processes.inspect([child.pid, await deadPid(t)], tree);
      assert.deepEqual([...found.keys()], [child.pid]);
      const { environment, directory, files } = found.get(child.pid);
      for (const name of [...Object.keys(env), 'ONLY_AN_ARGUMENT', 'TASK_ID', 'FM_TASK', 'a'])
        assert.equal(environment.get(name), env[name], name);
      assert.equal(directory, tree);
      assert.deepEqual(files, [
        { path: join(tree, 'read me'), writable: false },
        { path: join(tree, 'a\nb'), writable: true },
        { path: join(tree, 'both'), writable: true },
      ]);
    });

    test("keeps the spaces in a script's path", async (t) => {
      const script = join(scratchDirectory(t), 'two  spaces and one');
      writeFileSync(script, 'echo up; read -r _');
      const child = start(t, '/bin/sh', [script, 'a  b']);
      await until(child.text);
      const [program, first, ...rest] = processes.arguments(child.pid);
      assert.deepEqual([program, first, rest.join(' ')], ['/bin/sh', script, 'a  b']);
    });

    test('inspects the whole table at once', (t) => {
      const cwd = scratchDirectory(t);
      const { pid } = sleeper(t, { cwd });
      const found = processes.inspect(
        processes.list().map((entry) => entry.pid),
        cwd,
      );
      const inside = [...found].filter(([, { directory }]) => directory === cwd);
      assert.deepEqual(
        inside.map(([each]) => each),
        [pid],
      );
    });

    test('identities do not move with the time zone or the locale', (t) => {
      const { pid } = sleeper(t);
      for (const TZ of ['NPT-5:45', 'HST10', 'LINT-14']) {
        const abroad = create({ TZ, LC_ALL: 'ko_KR.UTF-8' });
        assert.equal(abroad.get(pid).start, processes.get(pid).start);
        assert.ok(isSameLockIdentity(processes.lockIdentity(pid), abroad.lockIdentity(pid)));
      }
      assert.ok(!isSameLockIdentity(processes.lockIdentity(pid), processes.lockIdentity(process.pid)));
    });
  });
}

test("the lock identity from ps is the string that FirstMate's bash computes", (t) => {
  const { pid } = sleeper(t);
  const env = { PATH, LC_ALL: 'C', TZ: 'NPT-5:45' };
  const theirs = execFileSync('ps', ['-p', `${pid}`, '-o', 'lstart=', '-o', 'command='], { env });
  assert.equal(readers['ps and lsof'](env).lockIdentity(pid), `${theirs}`.trim());
  assert.ok(!isSameLockIdentity('Sat Jan  2 08:31:58 2027 sleep', 'Sat Jan  2 08:31:59 2027 sleep'));
});

test('macOS hides the environment of a shell and of a Node with a title, but not what they have open', async (t) => {
  const cwd = scratchDirectory(t);
  const titled = `exec "$0" -e 'process.title = "dev"; console.log(); process.stdin.resume()'`;
  for (const script of ['echo; read -r _', titled]) {
    const child = start(t, 'bash', ['-c', `exec 97>>mark; ${script}`, process.execPath], { cwd });
    await until(child.text);
    const { environment, files } = readers['ps and lsof']().inspect([child.pid], cwd).get(child.pid);
    assert.deepEqual(
      [environment.get('PATH'), files],
      [undefined, [{ path: join(cwd, 'mark'), writable: true }]],
    );
  }
});

test('a writer is found behind a descriptor above 9999, which lsof prints with a star', async (t) => {
  const cwd = scratchDirectory(t);
  const child = start(t, 'sh', ['-c', 'exec 7>log; echo; read -r _'], { cwd });
  await until(child.text);
  const processes = createPsProcesses({}, (...call) => {
    const { pid, output } = macTools(...call);
    return { pid, output: Buffer.from(`${output}`.replace(/^f7$/gm, 'f*007')) };
  });
  const { files } = processes.inspect([child.pid], cwd).get(child.pid);
  assert.deepEqual(files, [{ path: join(cwd, 'log'), writable: true }]);
});

test('one ps answers many questions, but the kernel says who has gone', async (t) => {
  let programs = 0;
  t.mock.method(performance, 'now', () => 1);
  const processes = createPsProcesses({}, (...call) => ++programs && macTools(...call));
  const child = sleeper(t);
  for (const { pid } of ancestorsOf(processes, child.pid)) processes.arguments(pid);
  child.kill('SIGKILL');
  await child.ended;
  assert.deepEqual([processes.get(child.pid), programs], [undefined, 1]);
});

test('reads rows as the ps of macOS pads them', () => {
  const rows = [
    '    1     0     1     0 Ss   ??       launchd          Sat Jan  2 08:03:11 2027     /sbin/launchd',
    `${process.pid}   501   640   640 T+   ttys003  Code Helper (Plu Tue Jan 12 18:00:00 2027     Code at Sat Jan  2 08:03:11 2027`,
    '  777   640   640     0 ?E   ??       git              Tue Jan 12 18:00:01 2027     (git)',
  ];
  const table = createPsProcesses({}, () => ({ pid: 9, output: Buffer.from(`${rows.join('\n')}\n`) })).list();
  assert.deepEqual(
    table.map(({ terminal, foregroundGroup, state, name }) => [terminal, foregroundGroup, state, name]),
    [
      [undefined, -1, 'running', 'launchd'],
      ['ttys003', 640, 'stopped', 'Code Helper (Plu'],
      [undefined, -1, 'running', 'git'],
    ],
  );
});

test('a ps or lsof that is silent, garbled, failing or missing never reads as "no such process"', (t) => {
  const { pid } = sleeper(t);
  const faults = [
    'exit 1',
    'exit 0',
    'echo rubbish',
    'echo denied >&2; exit 1',
    'kill -KILL $$',
    'exec /absent',
  ];
  for (const fault of faults) {
    const broken = (tool) =>
      createPsProcesses({}, (path, ...rest) =>
        path.endsWith(tool) ? runTool('/bin/sh', ['-c', fault], {}) : macTools(path, ...rest),
      );
    assert.throws(() => broken('ps').get(pid), /ps|failed/, fault);
    assert.throws(() => broken('ps').list(), /ps|failed/, fault);
    assert.throws(() => broken('ps').inspect([pid], '/'), /ps|failed/, fault);
    assert.throws(() => broken('lsof').inspect([pid], '/'), /lsof|failed/, fault);
  }
});

describe('a second inspection through /proc', { skip: isMac }, () => {
  const isAsleep = (pid) => /\) S /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

  /** Runs a program that prints a line, waits for one, and then prints another. Looks before and after. */
  async function looksAround(t, program, args) {
    const [processes, place] = [createProcProcesses(), scratchDirectory(t)];
    const child = start(t, program, [...args, place], { cwd: '/' });
    const look = async (lines) => {
      await until(() => child.text().length >= lines && isAsleep(child.pid));
      processes.list();
      return processes.inspect([child.pid], place).get(child.pid);
    };
    const before = await look(1);
    child.stdin.write('\n');
    return { before, after: await look(2), place };
  }

  test('reads nothing again of a process that has slept throughout', async (t) => {
    const [processes, { pid }] = [createProcProcesses(), sleeper(t)];
    const look = () => processes.list() && processes.inspect([pid], '/elsewhere').get(pid);
    await until(() => Object.is(look(), look()));
    assert.notEqual(look(), processes.inspect([pid], '/elsewhere').get(pid), 'unless the list is old');
  });

  test('sees what a process did between two sleeps', async (t) => {
    const script = 'echo; read line; cd "$0"; exec 5>file; echo; read line';
    const { before, after, place } = await looksAround(t, 'sh', ['-c', script]);
    assert.deepEqual([before.directory, before.files], ['/', []]);
    assert.deepEqual([after.directory, after.files], [place, [{ path: `${place}/file`, writable: true }]]);
  });

  test('sees what a second thread did while the first slept', async (t) => {
    const script = `import os, sys, threading
def work(): print(flush=True); input(); os.chdir(sys.argv[1]); print(flush=True); input()
threading.Thread(target=work).start()`;
    const { after, place } = await looksAround(t, '/usr/bin/python3', ['-c', script]);
    assert.equal(after.directory, place);
  });
});
