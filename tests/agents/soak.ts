// Five real agents at the default timers, under a seeded mixture of faults. It leaves what their owner would read.
//   tests/agents/run.sh AGENTS_DIR soak tests/agents/soak.ts MINUTES DIRECTORY [SEED]
import assert from 'node:assert/strict';
import { appendFileSync, chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { createChance } from '../simulation/time.ts';
import { assemble } from './crew.ts';
import { DELAYS, FAULTS, Job } from './jobs.ts';

const [minutes, directory, seed = 1] = process.argv.slice(2);
const AGENTS = ['pi', 'omp', 'claude', 'codex', 'opencode'];
const LENGTH_MS = minutes * 60_000;
// The rest of the time is for the last faults to be cured in.
const WORK_MS = LENGTH_MS * 0.55;
const TROUBLES = { ...FAULTS, ...DELAYS };
// A hung tool or a frozen process can take an hour to tell from long work, so they are drawn less often.
const DRAWS = [
  ...Object.keys(TROUBLES),
  'crash',
  'stop',
  'stop',
  'stop',
  'outage',
  'outage',
  'limit',
  'limit',
  'stall',
];

const note = (line) => appendFileSync(join(directory, 'faults.txt'), `${new Date().toISOString()} ${line}\n`);

function* shift(id, startedMs, { pick, below }) {
  let faultMs = Date.now() + below(WORK_MS / 3);
  for (let step = 1; Date.now() < startedMs + WORK_MS; step++) {
    yield () => ({ run: `sleep 8; echo step ${step} >>work.txt` });
    if (Date.now() < faultMs) continue;
    const [name, ms] = [pick(DRAWS), LENGTH_MS / 30 + below(LENGTH_MS / 8)];
    note(`${id}: ${name}, for ${Math.round(ms / 1000)} s if it passes by itself`);
    yield (job) => TROUBLES[name](job, ms);
    faultMs = Date.now() + below(WORK_MS / 4);
  }
}

test(`five agents work for ${minutes} minutes, with seed ${seed}`, async (t) => {
  assert.ok(LENGTH_MS > 0 && directory, 'give the minutes, and a directory that the tests may write to');
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, 'faults.txt'), '');
  const crew = await assemble(t, AGENTS);
  for (const name of Object.keys(crew.env))
    if (/^FM_(POLL$|.*_(SECS|WAIT)$)/.test(name)) delete crew.env[name];
  crew.configure('notify', `#!/bin/sh\ncat >>~/alerts.txt\n`);
  chmodSync(join(crew.env.FM_HOME, 'config/notify'), 0o755);
  // Each holds a whole conversation.
  crew.model.requests.push = () => crew.model.requests.length++;

  const startedMs = Date.now();
  const jobs = AGENTS.map(
    (agent, index) =>
      new Job(crew, `${agent}-task`, shift(agent, startedMs, createChance(seed * 10 + index))),
  );
  crew.watch();
  for (const [index, { task }] of jobs.entries()) await task.spawn(AGENTS[index], '');
  const rebootMs = startedMs + WORK_MS / 2 + createChance(Number(seed)).below(WORK_MS / 2);
  await setTimeout(Math.max(0, rebootMs - Date.now()));
  note('all: reboot');
  await crew.reboot();
  crew.watch();
  await setTimeout(Math.max(0, startedMs + LENGTH_MS - Date.now()));

  const keep = async (name, ...args) => {
    const { stdout } = await crew.run('fm-custody', args, { reject: false });
    writeFileSync(join(directory, name), `${stdout}\n`);
    return stdout;
  };
  await keep('report.txt', 'report');
  await keep('status.txt', 'status');
  for (const { task } of jobs) await keep(`${task.id}.log.txt`, 'log', task.id);
  for (const { task } of jobs) writeFileSync(join(directory, `${task.id}.screen.txt`), await task.screen());
  writeFileSync(join(directory, 'alerts.txt'), crew.read(join(crew.env.HOME, 'alerts.txt')));
  writeFileSync(join(directory, 'watch.txt'), crew.read(join(crew.root, 'watch.log')));
  for (const { task } of jobs) {
    const { state, why } = (await task.status()).verdict;
    t.diagnostic(`${task.id}: ${state}, ${why}`);
    assert.ok(!['unknown', 'stopped'].includes(state), 'no person stopped it, and its state is known');
  }
});
