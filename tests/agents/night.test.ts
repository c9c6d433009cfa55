// A night with nobody watching. Only timers are shortened: ours, and how long the agents go on retrying.
//   tests/agents/run.sh AGENTS_DIR AGENT tests/agents/night.test.ts AGENT

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { ROWS } from '../../lib/agents/table.ts';
import { assemble } from './crew.ts';
import { DELAYS, FAULTS, Job, never, strike } from './jobs.ts';
import { FAILURES } from './model.ts';

const TIMERS = {
  FM_NUDGE_SECS: '3',
  FM_PROVIDER_RETRY_SECS: '5',
  FM_TURN_SILENCE_SECS: '12',
  FM_BUSY_TURN_MAX_SECS: '35',
  FM_TASK_INBOX_GRACE_SECS: '10',
  FM_CONTROL_SETTLE_WAIT: '60',
  CLAUDE_CODE_MAX_RETRIES: '2',
};
const TROUBLE_MS = 30_000;

/** Claude Code tells of a job that it waits for, and its subagents have logs of their own. */
function claudeWaits({ model }) {
  let steps = 0;
  model.before = ({ isTurn }) =>
    isTurn && setTimeout(3000, ++steps < 15 ? { run: `: ${steps}` } : { text: 'Seen.' });
  const job = { name: 'Bash', input: { command: 'sleep 20', description: 'wait', run_in_background: true } };
  const helper = { name: 'Agent', input: { description: 'look', prompt: 'Look around.' } };
  const waitFor = (call) => [() => ({ call }), () => ({ text: 'I am waiting.' })];
  return { job: waitFor(job), subagent: waitFor(helper) };
}

const agent = process.argv[2];
const harness = agent === 'pi-next' ? 'pi' : agent;
const { interruptKeys: cancel, exitCommand: quit } = ROWS[harness];

async function evening(t) {
  const crew = await assemble(t, [agent]);
  Object.assign(crew.env, TIMERS);
  return crew;
}

/** The tasks are spawned one after another, and then wait side by side. */
async function sideBySide(t, crew, cases, check) {
  const checks = [];
  crew.watch();
  for (const [name, steps] of Object.entries(cases)) {
    const job = new Job(crew, name, steps);
    await job.task.spawn(harness, '');
    checks.push(t.test(name, () => check(job, name)));
  }
  await Promise.all(checks);
}

async function assertFinishes(job, attempts) {
  await job.task.until(() => job.isDone);
  const log = await job.log();
  assert.equal(job.result, job.fact, log);
  assert.equal((await job.task.status()).budget.used, attempts, log);
  for (const { text } of job.prompts) assert.match(text, /approves nothing/);
}

const untilVerdict = (task, state) =>
  task.until(async () => (await task.status()).verdict.state === state || setTimeout(1000));

test(`${agent} finishes the night after`, { concurrency: true }, async (t) => {
  const crew = await evening(t);
  const cases = Object.entries(FAULTS).map(([name, fault]) => [name, [(job) => fault(job, TROUBLE_MS)]]);
  await sideBySide(t, crew, Object.fromEntries(cases), async (job, name) => {
    await assertFinishes(job, Number(name === 'crash' || name === 'freeze'));
    t.diagnostic(`${name}: ${(await job.remedies()).join(', ') || 'by itself'}`);
  });
});

test(`${agent} finishes the night after a reboot`, async (t) => {
  const crew = await evening(t);
  const job = new Job(crew, 'reboot', [() => Object.assign(job, { isWaiting: true }) && never()]);
  await job.task.spawn(harness, '');
  await job.task.until(() => job.isWaiting);
  await setTimeout(1500);
  await crew.reboot();
  crew.watch();
  await assertFinishes(job, 0);
});

test(`${agent} finishes the night after it aborts`, async (t) => {
  const crew = await evening(t);
  const job = new Job(crew, 'abort', [() => strike(job, (task) => task.signal('ABRT'))]);
  await job.task.spawn(harness, '');
  crew.watch();
  await assertFinishes(job, 1);
});

test(`${agent} is not replaced for`, { concurrency: true }, async (t) => {
  const crew = await evening(t);
  const ask = (job) => ({ run: `echo 'needs-decision: drop it?' >>${job.task.state('status')}` });
  const cases = {
    think: [(job) => DELAYS.think(job, 20_000)],
    build: [(job) => DELAYS.build(job, 45_000)],
    'retry-after': [(job) => DELAYS['retry-after'](job, 45_000)],
    question: [() => ({ text: 'Shall I drop the table?' }), ask, () => ({ text: 'I am waiting.' })],
    ...(agent === 'claude' && claudeWaits(crew)),
  };
  await sideBySide(t, crew, cases, async (job, name) => {
    if (name === 'question') {
      await untilVerdict(job.task, 'needs-you');
      await setTimeout(10_000);
      assert.match(job.prompts[0].text, /the answer is not yes/);
    } else await assertFinishes(job, 0);
    // The long thought ends its turn, so one nudge follows it. A sleep can look like a request that hangs.
    const remedies = await job.remedies();
    if (name === 'retry-after') assert.ok(!remedies.includes('relaunch'));
    else assert.deepEqual(remedies, ['think', 'question'].includes(name) ? ['prompt'] : [], await job.log());
  });
});

test(`${agent} stays as a person has left it, and is resumed by hand`, async (t) => {
  const crew = await evening(t);
  const { model } = crew;
  const press = async (...keys) => {
    for (const key of keys) await crew.keys(key).then(() => setTimeout(250));
  };
  const quitBy = async (...keys) => {
    await crew.control('interrupt');
    await untilVerdict(crew, 'stopped');
    await press(...keys);
  };
  const acts = {
    Escape: () => press(...cancel),
    'Escape during a retry': () => press(...cancel),
    'fm-control interrupt': () => crew.control('interrupt'),
    'Ctrl-Z': () => quitBy('C-z'),
    'its exit command': () => quitBy(quit, 'Space', 'BSpace', 'Enter'),
    'Ctrl-C': () => quitBy('C-c', 'C-c', 'C-c'),
    TERM: () => crew.signal('TERM'),
    HUP: () => crew.signal('HUP'),
  };
  await crew.spawn(harness, 'run: true');
  await crew.untilTurnEnds();
  for (const [name, act] of Object.entries(acts)) {
    await t.test(name, async (each) => {
      let asked = 0;
      model.before = ({ isTurn }) => isTurn && ++asked && (name.includes('retry') ? 529 : never());
      const { stderr } = await crew.control('relaunch', '--resume');
      assert.doesNotMatch(stderr, /could not be resumed/);
      crew.watch();
      await crew.until(() => asked > 0);
      await setTimeout(300);
      await act();
      const before = [
        crew.meta('spawn_gen'),
        model.requests.filter(({ text }) => text.includes('[automatic]')),
      ];
      await untilVerdict(crew, 'stopped');
      await setTimeout(7000);
      const { verdict, agent: state } = await crew.status();
      each.diagnostic(`${state}, ${verdict.why}; ${crew.read(crew.state('exited')).trim()} of ${before[0]}`);
      assert.equal(verdict.state, 'stopped');
      assert.deepEqual(
        [crew.meta('spawn_gen'), model.requests.filter(({ text }) => text.includes('[automatic]'))],
        before,
      );
    });
  }
});

test(`${agent} starts afresh when its conversation is garbage or too long`, {
  skip: !['pi', 'omp', 'claude', 'codex'].includes(harness),
}, async (t) => {
  const crew = await evening(t);
  const job = new Job(crew, 'lost', [
    () => Object.assign(job, { isWaiting: true }) && never(),
    () => {
      job.down = { untilMs: Infinity, failure: FAILURES.contextFull() };
      return job.down.failure;
    },
  ]);
  await job.task.spawn(harness, '');
  await job.task.until(() => job.isWaiting);
  const { log } = (await job.task.status()).activity.session;
  await job.task.control('exit');
  writeFileSync(log, 'garbage\n');
  assert.match((await crew.run('fm-custody', ['resume'])).stdout, /^(resumed|relaunched) lost/);
  await job.task.until(() => job.down);
  const generation = job.task.meta('spawn_gen');
  crew.watch();
  await job.task.until(() => job.task.meta('spawn_gen') !== generation);
  job.down = undefined;
  await job.task.until(() => job.isDone);
  assert.deepEqual([job.result, (await job.task.status()).budget.used], ['forgotten', 1]);
});
