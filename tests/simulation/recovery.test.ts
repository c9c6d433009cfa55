// The production code on a simulated machine. oracle.ts lists what is checked in every schedule.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BRIEF, RECOVERY } from './places.ts';
import { PLAIN, planFor, simulate, standingOf } from './schedule.ts';

const MOMENTS = ['before', 'after'];
const HARD = { ...PLAIN, worker: 'deaf', child: 'detached', expect: 'file:result.txt' };

function outcomeOf(world) {
  const attempts = world.disk.json(`${RECOVERY}/ledger.json`)?.attempts ?? [];
  return {
    standing: standingOf(world),
    attempts: attempts.filter(({ outcome }) => outcome !== 'released').length,
    successors: world.agents.length - 1,
    notes: world.disk.text(BRIEF).split('## Progress note').length - 1,
  };
}

const RECOVERED = { standing: 'recovered effect-seen', attempts: 1, successors: 1, notes: 1 };

/** Runs the plan once for every `stride`th system call of its recovery, with the disturbance at that call. */
async function disturbEverywhere(plan, kind, stride) {
  const { calls } = await simulate(plan);
  const worlds = [];
  for (let call = 1; call < calls; call += stride)
    worlds.push(await simulate({ ...plan, disturbances: [{ call, kind }] }));
  return worlds;
}

test('killed before or after any effect, a recovery still makes one attempt, one successor and one note', async () => {
  const { effects } = await simulate(HARD);
  assert.ok(effects > 100);
  for (let effect = 1; effect <= effects; effect++) {
    for (const moment of MOMENTS) {
      const crashes = [{ effect, moment }];
      assert.deepEqual(outcomeOf(await simulate({ ...HARD, crashes })), RECOVERED, JSON.stringify(crashes));
    }
  }
});

test('the same holds when the reconciliation is killed too, and the shell is slow', async () => {
  for (let effect = 20; effect < 130; effect++) {
    const again = { effect: effect + 20 + ((effect * 7) % 40), moment: MOMENTS[effect % 2] };
    const plan = {
      ...PLAIN,
      seed: effect,
      shellDelayMs: 9000,
      crashes: [{ effect, moment: 'after' }, again],
    };
    assert.deepEqual(outcomeOf(await simulate(plan)), RECOVERED, JSON.stringify(plan));
  }
});

test('a manual relaunch that is killed is finished by the next pass, and spends nothing', async () => {
  const plan = { ...PLAIN, worker: 'busy', isManual: true };
  const { effects } = await simulate(plan);
  const successors = new Set();
  for (let effect = 1; effect <= effects; effect++) {
    const outcome = outcomeOf(await simulate({ ...plan, crashes: [{ effect, moment: 'after' }] }));
    assert.deepEqual([outcome.attempts, outcome.notes], [0, outcome.successors]);
    successors.add(outcome.successors);
  }
  assert.deepEqual([...successors], [0, 1]);
});

for (const kind of ['late-turn', 'silent-ack', 'unreported-turn', 'hooks-lost']) {
  test(`${kind} at any moment before the stop spares the worker, and gives the attempt back`, async () => {
    const worlds = await disturbEverywhere(PLAIN, kind, 7);
    const spared = worlds.filter(({ kernel, agents }) => kernel.lives(agents[0].process)).map(outcomeOf);
    assert.ok(
      spared.some(({ standing }) => standing.startsWith(kind === 'hooks-lost' ? 'escalated' : 'cancelled')),
    );
    for (const { attempts, successors, notes } of spared)
      assert.deepEqual([attempts, successors, notes], [0, 0, 0]);
  });
}

for (const kind of ['hold', 'rival-recover', 'full-disk', 'suspension', 'clock-jumps']) {
  test(`a ${kind} at any moment only delays the recovery`, async () => {
    for (const world of await disturbEverywhere(HARD, kind, 19))
      assert.deepEqual(outcomeOf(world), RECOVERED);
  });
}

test('a caller without authority leaves a half-done recovery to one who has it', async () => {
  const reasons = new Set();
  for (let effect = 30; effect < 110; effect += 2) {
    const world = await simulate({
      ...PLAIN,
      crashes: [{ effect, moment: 'after', heir: 'recover-without-authority' }],
    });
    assert.equal(standingOf(world), RECOVERED.standing);
    assert.doesNotMatch(world.disk.text(`${RECOVERY}/ledger.json`), /"failed"/);
    for (const reason of world.oracle.reasons) reasons.add(reason);
  }
  assert.ok(reasons.has('not-main-actor'));
});

for (const heir of ['bash-relaunch', 'late-turn', 'stranger-edits', 'manual-relaunch']) {
  test(`after a crash and a ${heir}, nothing is done on old evidence`, async () => {
    const reasons = new Set();
    for (let effect = 30; effect < 130; effect++) {
      const { oracle } = await simulate({ ...HARD, crashes: [{ effect, moment: 'after', heir }] });
      for (const reason of oracle.reasons) reasons.add(reason);
    }
    const expected =
      { 'late-turn': 'record-handled', 'stranger-edits': 'worktree-changed' }[heir] ?? 'worker-replaced';
    assert.ok(reasons.has(expected), [...reasons].join());
  });
}

test('a wait that is declared at any moment before the stop is honoured', async () => {
  for (let call = 1; call < 120; call += 2)
    await simulate({ ...PLAIN, disturbances: [{ call, kind: 'declared-wait' }] });
});

// The first attempt starts a second, fresh successor if the one that resumes the conversation begins no turn.
const ENDINGS = [
  [{ worker: 'busy' }, 'none', 0],
  [{ worker: 'ignores' }, 'none', 0],
  [{ worker: 'turnless' }, 'recovered effect-seen', 1],
  [{ worker: 'compacting' }, 'none', 0],
  [{ worker: 'false-idle' }, 'cancelled worker-active', 0],
  [{ worker: 'lost-end' }, 'none', 0],
  [{ successors: ['turnless', 'turnless', 'works'] }, 'recovered effect-seen', 2],
  [{ worker: 'dead', child: 'untagged' }, 'recovered effect-seen', 1],
  [{ worker: 'dead', child: 'untagged', isBare: true }, 'escalated foreign-writer', 0],
  [{ worker: 'missing' }, 'recovered effect-seen', 1],
  [{ isBare: true }, 'recovered effect-seen', 1],
  [{ child: 'unkillable' }, 'escalated writer-survived', 1],
  [{ successors: ['no-effect'] }, 'settled no-effect-seen', 1],
  [{ successors: ['ignores'] }, 'escalated successor-ignores-record', 1],
  [{ successors: ['dialog', 'dialog'] }, 'escalated successor-in-dialog', 1],
  [{ successors: ['crashes', 'works'] }, 'recovered effect-seen', 1],
  [{ successors: ['crashes', 'crashes', 'works'] }, 'recovered effect-seen', 2],
  [{ successors: ['wedged', 'wedged', 'crashes', 'works'] }, 'escalated budget-exhausted', 2],
];
for (const [traits, standing, attempts] of ENDINGS) {
  test(`${JSON.stringify(traits)} ends as ${standing}`, async () => {
    const outcome = outcomeOf(await simulate({ ...PLAIN, ...traits }));
    assert.deepEqual([outcome.standing, outcome.attempts], [standing, attempts]);
  });
}

for (const [seed, story] of [
  [26481, 'a worker that pauses after the clock was set back is spared'],
  [13084, 'a deferred recovery ends when a person closes the window'],
  [5702, 'a worker that outlives a failed exit does not read as working'],
  [18956, 'a successor that was never started does not read as stopped by a person'],
  [49697, 'nor does one after a reboot'],
])
  test(story, () => simulate(planFor(seed)));

test('seeded schedules of crashes, races and failing tools violate nothing', async () => {
  // SEED=n replays one that `make soak` reported.
  const seeds = process.env.SEED
    ? [Number(process.env.SEED)]
    : Array.from({ length: 300 }, (_, seed) => seed);
  for (const seed of seeds) await simulate(planFor(seed));
});
