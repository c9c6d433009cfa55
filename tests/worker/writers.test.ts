// Who counts as the worker, and who as a stranger, on a simulated process table.
import assert from 'node:assert/strict';
import { mock, test } from 'node:test';
import { loadTask } from '../../lib/task/task.ts';
import { lookAtAgent } from '../../lib/worker/agent.ts';
import { scanWriters } from '../../lib/worker/family.ts';
import { serviceMatcher } from '../../lib/worker/programs.ts';
import { familyOf, freeze, probeNoWriter, probeOnlyWorker, thaw } from '../../lib/worker/stop.ts';
import { ID, LAUNCH, WORKTREE } from '../simulation/places.ts';
import { PLAIN, setUp } from '../simulation/schedule.ts';
import { World } from '../simulation/world.ts';

const TAG = new Map([['FM_TASK_ID', ID]]);
const VISIBLE = new Map([['PATH', '/bin']]);
const MARK_FILE = `${LAUNCH}/mark`;
const DETACHED = { leads: true, parent: 1, terminal: undefined };
const open = (writable) => [{ path: `${WORKTREE}/file`, writable }];

/** Sets a worker up, lets `arrange` add processes, and returns what `ask` finds. */
async function withWorker(arrange, ask, plan = PLAIN) {
  const world = new World(plan);
  await setUp(world);
  const spawn = (parent, traits) => world.kernel.spawn(parent, { name: 'job', ...traits });
  const subject = arrange({ spawn, agent: world.agent.process, shell: world.pane.shell, world });
  let answer;
  const self = world.start('test', async (context) => {
    const task = loadTask(context, ID);
    answer = await ask(context, task, familyOf(context, task, await lookAtAgent(context, task)), subject);
  });
  self.parent = world.caller?.pid ?? 1;
  await world.time.run();
  assert.deepEqual(world.oracle.violations, []);
  return answer;
}

async function classify(context, task, family, { pid }) {
  const { members } = await scanWriters(context, task, family);
  if (members.some((member) => member.pid === pid)) return "the worker's";
  const { answer, reason } = await probeOnlyWorker(context, task, family);
  if (answer === 'yes') return 'no obstacle';
  assert.match(reason, new RegExp(`^pid ${pid} `));
  return 'a stranger';
}

const CASES = {
  "the worker's": {
    'a grandchild in its own session, elsewhere': ({ spawn, agent }) =>
      spawn(spawn(agent, {}), { leads: true, cwd: '/', env: new Map() }),
    'an orphan in the same group': ({ spawn, agent }) =>
      spawn(agent, { parent: 1, cwd: '/', env: new Map() }),
    'a marked orphan, anywhere': ({ spawn, agent }) => spawn(agent, { ...DETACHED, cwd: '/' }),
    'an orphan with only the mark open': ({ spawn }) =>
      spawn(undefined, { files: [{ path: MARK_FILE, writable: true }] }),
    'an orphan with only the mark in its PATH': ({ spawn, agent }) =>
      spawn(undefined, { env: new Map([['PATH', `/bin:/fm-task-mark/${agent.env.get('FM_TASK_MARK')}`]]) }),
    'an opaque shell around a marked job': ({ spawn, agent }) => {
      const shell = spawn(undefined, { name: 'sh' });
      spawn(shell, { env: agent.env });
      return shell;
    },
    "an unmarked orphan in a job's group": ({ spawn, agent }) =>
      spawn(spawn(agent, DETACHED), { parent: 1, env: VISIBLE }),
    "a job on a terminal of the worker's own making": ({ spawn, agent }) =>
      spawn(spawn(agent, { name: 'script' }), { leads: true, terminal: { tty: 'inner' } }),
    "an untagged child in a dead agent's group": ({ spawn, agent, world }) => {
      const child = spawn(agent, { env: new Map() });
      world.kernel.end(agent);
      return child;
    },
  },
  'no obstacle': {
    'the launcher': ({ agent, world }) => world.kernel.table.get(agent.parent),
    "the caller's own tagged shell": ({ spawn, world }) => {
      world.caller = spawn(undefined, { cwd: WORKTREE, env: TAG });
      return world.caller;
    },
    "the pane's shell, even if it is tagged": ({ shell }) => Object.assign(shell, { env: TAG }),
    'a worker of the same id in another home': ({ spawn }) => spawn(undefined, { name: 'claude', env: TAG }),
    'a backup that reads the mark': ({ spawn }) =>
      spawn(undefined, { files: [{ path: MARK_FILE, writable: false }] }),
    'an unlisted server that runs a job for the worker': ({ spawn, agent }) => {
      const server = spawn(undefined, { env: VISIBLE });
      spawn(server, { env: agent.env });
      return server;
    },
    "another task's job, under a server that the worker started": ({ spawn, agent }) =>
      spawn(undefined, { env: new Map([...agent.env, ['PATH', '/bin:/fm-task-mark/other']]) }),
    'a marked editor in a terminal that cannot say who is at it': ({ spawn, agent }) =>
      spawn(spawn(undefined, {}), { env: agent.env, cwd: WORKTREE, leads: true, terminal: { tty: 'other' } }),
    'a helper of an editor that the worker opened': ({ spawn, agent }) =>
      spawn(spawn(agent, { ...DETACHED, name: 'code' }), {}),
    'a child of pid 1 that reads there': ({ spawn }) => spawn(undefined, { files: open(false) }),
    'an app that was opened from there': ({ spawn }) =>
      spawn(undefined, {
        cwd: WORKTREE,
        argv: ['/Applications/Visual Studio Code.app/Contents/MacOS/Electron'],
      }),
    'a daemon that the worker started': ({ spawn, agent }) =>
      spawn(agent, { ...DETACHED, argv: ['/bin/no-mistakes', 'daemon', 'run'] }),
    "a shell under the worker's tmux server": ({ spawn, agent }) =>
      spawn(spawn(agent, { ...DETACHED, name: 'tmux: server' }), { name: 'bash', leads: true }),
    "a person's idle shell": ({ spawn }) => {
      const shell = spawn(undefined, { name: 'zsh', cwd: WORKTREE });
      return Object.assign(shell, { terminal: { tty: 'other', foreground: shell.group } });
    },
    'a reader': ({ spawn, shell }) => spawn(shell, { leads: true, files: open(false) }),
  },
  'a stranger': {
    'an editor with a file open for writing': ({ spawn, shell }) =>
      spawn(shell, { leads: true, files: open(true) }),
    'another agent': ({ spawn, shell }) => spawn(shell, { leads: true, name: 'claude' }),
    'an untagged orphan': ({ spawn }) => spawn(undefined, { cwd: WORKTREE }),
    'an orphan of a user-level init': ({ spawn }) =>
      spawn(spawn(undefined, { name: 'systemd' }), { cwd: WORKTREE }),
    'an orphan in the background of a terminal': ({ spawn, shell }) =>
      spawn(shell, { leads: true, parent: 1 }),
    'a job under a shared server': ({ spawn, agent }) =>
      spawn(spawn(agent, { ...DETACHED, name: 'watchman' }), {}),
    'an orphan with only the weaker tag': ({ spawn }) => spawn(undefined, { cwd: WORKTREE, env: TAG }),
    'a shared daemon that writes there': ({ spawn, agent }) =>
      spawn(agent, { ...DETACHED, name: 'sccache', files: open(true) }),
    'an opaque detached script that names the worktree': ({ spawn }) =>
      spawn(undefined, { name: 'sh', argv: ['sh', '-c', `date >${WORKTREE}/log`] }),
    'an opaque script that tmux runs there': ({ spawn }) =>
      spawn(spawn(undefined, { name: 'tmux' }), { name: 'zsh', argv: ['zsh', '-c', 'make'], cwd: WORKTREE }),
    'an agent that runs as Python': ({ spawn, shell }) =>
      spawn(shell, { leads: true, name: 'Python', argv: ['/Python', '/bin/claude'] }),
    'a worker of another task': ({ spawn }) =>
      spawn(undefined, { cwd: WORKTREE, env: new Map([['FM_TASK_ID', 'b']]) }),
  },
};

for (const [expected, cases] of Object.entries(CASES)) {
  for (const [name, arrange] of Object.entries(cases))
    test(`${name} is ${expected}`, async () => assert.equal(await withWorker(arrange, classify), expected));
}

const WEAKLY_TAGGED = [
  ["the worker's", 'in the worktree', { cwd: WORKTREE }],
  ["the worker's", 'with a file open there', { files: open(false) }],
  ["the worker's", 'that names the worktree', { argv: ['sync', `${WORKTREE}/out`] }],
  ["the worker's", 'with only GOTMPDIR', { cwd: WORKTREE, env: new Map([['GOTMPDIR', '/tmp/a/gotmp']]) }],
  ['no obstacle', 'elsewhere', {}],
  [
    'a stranger',
    "with another home's mark",
    { cwd: WORKTREE, env: new Map([...TAG, ['FM_TASK_MARK', 'b']]) },
  ],
];

for (const [expected, name, traits] of WEAKLY_TAGGED) {
  test(`for a worker that was launched without the mark, a tagged orphan ${name} is ${expected}`, async () => {
    const arrange = ({ spawn }) => spawn(undefined, { env: TAG, ...traits });
    assert.equal(await withWorker(arrange, classify, { ...PLAIN, isBare: true }), expected);
  });
}

test('a daemon or a window is known by its whole command, and not by a word that it shares', () => {
  const commands = {
    daemon: [
      'adb -L tcp:5037 fork-server server --reply-fd 4',
      '/jdk/bin/java -Xmx2g -cp /g.jar org.gradle.launcher.daemon.bootstrap.GradleDaemon 8.5',
      'emacs --daemon',
      '/usr/bin/emacs-29 --bg-daemon=x',
      'ssh: /tmp/control [mux]',
      'git credential-cache--daemon /socket',
      'SCREEN -dm make',
      'codex app-server --listen unix --managed-daemon',
      '/opt/c++(d) --port 1',
    ],
    window: [
      '/opt/google/chrome/chrome https://a.invalid',
      '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
    ],
    undefined: [
      'adb logcat',
      'java -jar app.jar',
      'emacs --batch',
      'screenshot-loop',
      'watchman-make -t all',
      'tmux-job.sh',
      'git log --grep x--daemon',
      'chromedriver',
      'chrome --headless=new',
      'firefox -headless',
      'grep GradleDaemon log',
      '/Library/Frameworks/Python.framework/Resources/Python.app/Contents/MacOS/Python job.py',
      '/bin/cp /Applications/A.app/Contents/MacOS/A .',
    ],
  };
  for (const [expected, lines] of Object.entries(commands)) {
    for (const line of lines) {
      const serviceOf = serviceMatcher({ arguments: () => line.split(' ') }, ['C++(d)']);
      assert.equal(`${serviceOf({ name: 'job' })}`, expected, line);
    }
  }
});

test("a later scan inspects only what may be the worker's, such as a server's child that has since run its job", async () => {
  const arrange = ({ spawn, agent }) => ({ agent, idle: spawn(undefined, {}), forked: spawn(undefined, {}) });
  const ask = async (context, task, family, { agent, idle, forked }) => {
    const earlier = await scanWriters(context, task, family);
    Object.assign(forked, { name: 'make', env: agent.env });
    const inspect = mock.method(context.processes, 'inspect');
    const { members } = await scanWriters(context, task, family, earlier);
    return [
      members.some(({ pid }) => pid === forked.pid),
      inspect.mock.calls[0].arguments[0].includes(idle.pid),
    ];
  };
  assert.deepEqual(await withWorker(arrange, ask), [true, false]);
});

test('a zombie is dead, and a recycled pid is not the old worker', async () => {
  const arrange = ({ spawn, agent, world }) => {
    spawn(agent, { state: 'zombie' });
    world.kernel.end(agent);
    return spawn(undefined, {});
  };
  const ask = (context, task, family, { pid }) =>
    probeNoWriter(context, task, { ...family, members: [{ pid, start: 'long ago', boot: 'boot-1' }] });
  assert.equal((await withWorker(arrange, ask)).answer, 'yes');
});

test('a freeze catches a child forked meanwhile, and a thaw leaves one that someone else suspended', async () => {
  const arrange = ({ spawn, agent }) => ({
    agent,
    paused: spawn(agent, { state: 'stopped' }),
    fork: () => spawn(agent, {}),
  });
  const ask = async (context, task, family, { agent, paused, fork }) => {
    const frozen = [];
    let late;
    await freeze(context, task, family, (batch) => {
      frozen.push(...batch);
      late ??= fork();
    });
    const states = () => [agent, late, paused].map(({ state }) => state).join(' ');
    const before = states();
    thaw(context, frozen);
    return [before, states()];
  };
  assert.deepEqual(await withWorker(arrange, ask), ['stopped stopped stopped', 'running running stopped']);
});

test("a launcher that ends while the table is read is not taken for one of the worker's jobs", async () => {
  const arrange = ({ agent, world }) => ({ agent, world });
  const members = await withWorker(arrange, async (context, task, family, { agent, world }) => {
    const launcher = context.processes.get(agent.parent);
    for (const each of [agent, world.kernel.table.get(launcher.pid)]) world.kernel.end(each);
    const processes = { ...context.processes, list: () => [...context.processes.list(), launcher] };
    return (await scanWriters({ ...context, processes }, task, family)).members;
  });
  assert.deepEqual(members, []);
});
