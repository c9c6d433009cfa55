// Recovery is killed in a phase, something changes, and the pass that resumes it has to notice.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { launch } from '../../lib/lifecycle/spawn/launch.ts';
import { loadTask } from '../../lib/task/task.ts';
import { lookAtAgent } from '../../lib/worker/agent.ts';
import { lastProfile } from '../../lib/worker/record.ts';
import { DISTURBANCES } from './disturbances.ts';
import { HOME, ID, META, PROJECT, RECORD, RECOVERY, WORKTREE } from './places.ts';
import { PLAIN, setUp, simulate, standingOf } from './schedule.ts';
import { World } from './world.ts';

const crashIn = (phase, heir) => ({ phase, moment: 'before', heir });

const openEditor = ({ kernel }) =>
  kernel.spawn(undefined, { name: 'vim', files: [{ path: `${WORKTREE}/notes.txt`, writable: true }] });
const unlockWorktree = ({ disk }) => disk.remove(`${PROJECT}/.git/worktrees/${ID}/locked`);
const observeOnly = ({ disk }) => {
  disk.makeDirectory(`${HOME}/config`);
  disk.replace(`${HOME}/config/auto-recovery`, 'observe');
};
const takeWholeTurn = ({ agent }) => Object.assign(agent, { mood: 'ignores' }).startTurn();

for (const [change, reason, traits] of [
  [openEditor, 'foreign-writer'],
  [unlockWorktree, 'worktree-unheld'],
  [observeOnly, 'observe-only'],
  [takeWholeTurn, 'turn-started', { isBare: true }],
]) {
  test(`${reason} after the decision spares the worker`, async () => {
    const { kernel, agents, oracle } = await simulate({
      ...PLAIN,
      ...traits,
      crashes: [crashIn('quiesced', change)],
    });
    assert.deepEqual(
      [[...oracle.reasons][0], kernel.lives(agents[0].process), oracle.attempts.size],
      [reason, true, 0],
    );
  });
}

for (const [change, reason] of [
  [openEditor, 'foreign-writer'],
  [unlockWorktree, 'worktree-unheld'],
  [({ disk }) => disk.append(RECORD, 'Or not.'), 'inbox-changed'],
]) {
  test(`${reason} after the stop keeps the successor from starting`, async () => {
    const { disk, oracle } = await simulate({ ...PLAIN, crashes: [crashIn('published', change)] });
    const [{ tx }] = disk.json(`${RECOVERY}/ledger.json`).attempts;
    const { phase } = disk.json(`${RECOVERY}/transactions/${tx}.json`);
    assert.deepEqual([[...oracle.reasons][0], phase], [reason, 'published']);
  });
}

for (const phase of ['quiesced', 'stopping', 'stopped', 'published']) {
  test(`a relaunch that was killed when ${phase} leaves alone a worker that FirstMate has started since`, async () => {
    const world = await simulate({ ...PLAIN, isManual: true, crashes: [crashIn(phase, 'bash-relaunch')] });
    const [journal] = world.disk.list(`${RECOVERY}/transactions`);
    assert.equal(world.disk.json(`${RECOVERY}/transactions/${journal}`).ending.code, 'worker-replaced');
    assert.match(world.disk.text(META), /^spawn_gen=bash/m);
    assert.deepEqual([world.agents.length, world.kernel.lives(world.agent.process)], [2, true]);
  });
}

test('an instruction that the old worker handles as it is stopped is settled, not recovered', async () => {
  const onTerm = ({ agent }) => {
    const { onEnd } = agent.process;
    agent.process.onEnd = () => {
      agent.handleRecord();
      onEnd();
    };
  };
  const world = await simulate({ ...PLAIN, disturbances: [{ call: 1, kind: onTerm }] });
  assert.deepEqual([standingOf(world), world.agents.length], ['settled handled-before-launch', 2]);
});

test('an obstacle that comes back after an attempt wakes the supervisor again', async () => {
  const hinder = (world, milliseconds) => {
    const editor = openEditor(world);
    world.time.after(milliseconds, () => world.kernel.end(editor));
  };
  const disturbances = [{ call: 1, kind: (world) => hinder(world, 4000) }];
  const world = await simulate({ ...PLAIN, disturbances, crashes: [crashIn('published', openEditor)] });
  assert.deepEqual([standingOf(world), world.oracle.attempts.size], ['escalated foreign-writer', 1]);
});

test("an escalation's own status line does not hide the worker's declared wait", async () => {
  const hinder = (world) => {
    const editor = openEditor(world);
    const declareOnceTold = () => {
      if (!world.oracle.wasTold) return world.time.after(100, declareOnceTold);
      DISTURBANCES['declared-wait'](world);
      world.kernel.end(editor);
    };
    declareOnceTold();
  };
  const world = await simulate({ ...PLAIN, disturbances: [{ call: 1, kind: hinder }] });
  assert.deepEqual([...world.oracle.reasons], ['foreign-writer', 'declared-wait']);
});

test('a hook that hangs holds the stop off, and is escalated in the end', async () => {
  const hang = ({ kernel, agent }) =>
    kernel.spawn(agent.process, { argv: ['sh', '/a.launch/report-turn', 'busy'] });
  const world = await simulate({ ...PLAIN, disturbances: [{ call: 1, kind: hang }] });
  assert.deepEqual([standingOf(world), world.oracle.attempts.size], ['escalated hook-running', 0]);
});

test('a caller without authority publishes nothing, even when it cannot see the agent', async () => {
  const blindCaller = (world) => {
    world.isTmuxBroken = true;
    world.time.after(1000, () => Object.assign(world, { isTmuxBroken: false }));
    DISTURBANCES['recover-without-authority'](world);
  };
  const world = await simulate({ ...PLAIN, crashes: [crashIn('stopped', blindCaller)] });
  assert.deepEqual(
    [[...world.oracle.reasons][0], standingOf(world)],
    ['not-main-actor', 'recovered effect-seen'],
  );
});

test('a caller without authority costs no attempt, wherever the stop was interrupted', async () => {
  const heir = 'recover-without-authority';
  const schedules = ['stopping', 'reserved', 'quiesced'].map((phase) => [
    // A resumed stop goes back to its checks, where it can be killed again.
    ...(phase === 'stopping' ? [] : [crashIn('stopping')]),
    crashIn(phase, heir),
  ]);
  for (const crashes of schedules) {
    const { disk, oracle } = await simulate({ ...PLAIN, crashes });
    const outcomes = disk.json(`${RECOVERY}/ledger.json`).attempts.map(({ outcome }) => outcome);
    assert.deepEqual([[...oracle.reasons][0], outcomes], ['not-main-actor', ['recovered']]);
  }
});

test('a plan that went stale while its pass was suspended is dropped', async () => {
  const overtake = (world) => {
    const [slow] = world.kernel.find(({ name }) => name === 'recover');
    world.kernel.signal(slow, 'SIGSTOP');
    world.recover();
    world.time.after(30_000, () => world.kernel.signal(slow, 'SIGCONT'));
  };
  for (let call = 1; call < 120; call += 10) {
    const world = await simulate({ ...PLAIN, disturbances: [{ call, kind: overtake }] });
    assert.equal(standingOf(world), 'recovered effect-seen');
  }
});

test('a child that only its parent identified is still stopped after a crash', async () => {
  const plan = { ...PLAIN, isBare: true, child: 'untagged' };
  const forkLate = ({ agent }) => agent.process.state === 'running' && agent.startChild('untagged');
  for (let effect = 30; effect < 70; effect++) {
    const world = await simulate({
      ...plan,
      disturbances: [{ call: 1, kind: forkLate }],
      crashes: [{ effect, moment: 'after' }],
    });
    assert.equal(standingOf(world), 'recovered effect-seen');
  }
});

test('a launch that tmux reports as failed either counts or can never start', async () => {
  const failAtLaunch = (world) => {
    const { pane } = world;
    pane.start = (keeper) => {
      delete pane.start;
      pane.start(keeper);
      world.isTmuxBroken = true;
      world.time.after(1, () => Object.assign(world, { isTmuxBroken: false }));
    };
  };
  for (let seed = 0; seed < 5; seed++) {
    const world = await simulate({
      ...PLAIN,
      seed,
      shellDelayMs: 3000,
      disturbances: [{ call: 1, kind: failAtLaunch }],
    });
    const [first] = world.disk.json(`${RECOVERY}/ledger.json`).attempts;
    assert.deepEqual(
      [first.outcome, standingOf(world), world.oracle.attempts.size],
      ['failed', 'recovered effect-seen', 2],
    );
  }
});

/** A world in which a spawn was killed just after its pane had read the pipe. */
async function afterKilledSpawn(onRead) {
  const world = new World({ ...PLAIN, worker: 'dead' });
  await setUp(world);
  world.disk.replace(META, world.disk.text(META).replace(/spawn_gen=.*/, 'spawn_gen=s2'));
  const spawn = world.start('spawn', (context) =>
    launch(context, loadTask(context, ID), { busy: 'g2', profile: lastProfile(context, ID) }),
  );
  const { pane } = world;
  pane.runLauncher = (script) => {
    delete pane.runLauncher;
    world.kernel.end(spawn);
    onRead(world, script);
  };
  await world.time.run();
  return world;
}

test("a killed spawn's command cannot start a worker in the middle of a relaunch", async () => {
  const world = await afterKilledSpawn((world, script) => {
    const runOnceStopped = () =>
      world.openTransaction()?.phase === 'stopping'
        ? world.pane.runLauncher(script)
        : world.time.after(1, runOnceStopped);
    world.relaunch();
    runOnceStopped();
  });
  assert.deepEqual([world.oracle.violations, world.agents.length], [[], 2]);
  assert.notEqual(world.agent.generation, 'g2');
});

test('a launcher that has won its token, and has yet to start its agent, is not a dead worker', async () => {
  let seen;
  await afterKilledSpawn((world, script) => {
    const launcher = world.kernel.spawn(world.pane.shell, {
      name: 'sh',
      argv: ['/bin/sh', script],
      leads: true,
    });
    world.disk.symlink(`${launcher.pid}`, `${script}.token`);
    world.start('status', async (context) => {
      seen = await lookAtAgent(context, loadTask(context, ID));
    });
  });
  assert.equal(seen.state, 'unknown');
});
