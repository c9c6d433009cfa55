// Who counts as the worker, and who as a stranger, on a simulated process table.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadTask } from '../../lib/task/task.ts';
import { lookAtAgent } from '../../lib/worker/agent.ts';
import { scanWriters } from '../../lib/worker/family.ts';
import { familyOf, freeze, probeNoWriter, probeOnlyWorker, thaw } from '../../lib/worker/stop.ts';
import { ID, WORKTREE } from '../simulation/places.ts';
import { PLAIN, setUp } from '../simulation/schedule.ts';
import { World } from '../simulation/world.ts';

const TAG = new Map([['FM_TASK_ID', ID]]);
const DETACHED = { leads: true, parent: 1, terminal: undefined };
const open = (writable) => [{ path: `${WORKTREE}/file`, writable }];

/** Sets a worker up, lets `arrange` add processes, and returns what `ask` finds. */
async function withWorker(arrange, ask) {
  const world = new World(PLAIN);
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
  if (scanWriters(context, task, family).members.some((member) => member.pid === pid)) return "the worker's";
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
    'a tagged orphan in the worktree': ({ spawn, agent }) => spawn(agent, DETACHED),
    'a tagged orphan with a file open there': ({ spawn, agent }) =>
      spawn(agent, { ...DETACHED, cwd: '/', files: open(false) }),
    'a tagged orphan that names the worktree': ({ spawn, agent }) =>
      spawn(agent, { ...DETACHED, cwd: '/', argv: ['sync', `${WORKTREE}/out`] }),
    "an orphan with FirstMate's GOTMPDIR": ({ spawn }) =>
      spawn(undefined, { cwd: WORKTREE, env: new Map([['GOTMPDIR', '/tmp/a/gotmp']]) }),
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
    'a worker of another task': ({ spawn }) =>
      spawn(undefined, { cwd: WORKTREE, env: new Map([['FM_TASK_ID', 'b']]) }),
  },
};

for (const [expected, cases] of Object.entries(CASES)) {
  for (const [name, arrange] of Object.entries(cases))
    test(`${name} is ${expected}`, async () => assert.equal(await withWorker(arrange, classify), expected));
}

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
