// Kills the real executable 200 times, at random moments of real sweeps through the real gh.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import fc from 'fast-check';
import { BIN } from '../support/scratch.ts';
import { sweepWorld } from '../support/sweep.ts';
import { assertDoneOnce, workThrough } from '../support/sweep-agent.ts';

const KILLS = 200;
const SEED = Number(process.env.SEED ?? 1);
const HAS_EFFECTS = /^(finish|commit|validate|publish|resolve|finalize)$/;

const dice = fc.sample(fc.noBias(fc.nat(999_999)), { seed: SEED, numRuns: 50_000 }).values();
const random = () => dice.next().value! / 1_000_000;

/** How long each verb took when it last ran to its end. */
const durations = new Map<string, number>();

/** The report, or undefined if the command was killed: by itself, or with all that it had started. */
async function runMortally(world, words, mayKill) {
  const [verb] = words;
  const started = performance.now();
  const child = spawn(process.execPath, [join(BIN, 'fm-pr-sweep'), ...words, '--json'], {
    cwd: world.root,
    env: world.env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const isDoomed = mayKill && durations.has(verb) && random() < (HAS_EFFECTS.test(verb) ? 0.65 : 0.12);
  const victim = random() < 0.5 ? child.pid! : -child.pid!;
  // The first part of each run is only Node starting.
  const delay = durations.get(verb)! * (0.3 + 0.7 * random());
  const timer = isDoomed ? setTimeout(() => process.kill(victim, 'SIGKILL'), delay) : undefined;
  const output = text(child.stdout);
  const [code] = await once(child, 'exit');
  clearTimeout(timer);
  if (code === 0) durations.set(verb, performance.now() - started);
  if (code !== null) return JSON.parse(await output);
  // The remote's half of a push runs in our process group here, but on GitHub it would not have died.
  if (victim < 0) rmSync(join(world.bare, 'refs/heads/topic.lock'), { force: true });
  return undefined;
}

test(`killed ${KILLS} times at random, no sweep does anything twice (SEED=${SEED})`, async (t) => {
  const kills: string[] = [];
  const stops: string[] = [];
  let sweeps = 0;
  while (kills.length < KILLS) {
    assert.ok(++sweeps < KILLS, 'too few kills land');
    await t.test(`sweep ${sweeps}`, async (t) => {
      const world = await sweepWorld(t);
      if (sweeps % 2 === 0) world.becomeTask();
      const run = async (words) => {
        const report = await runMortally(world, words, kills.length < KILLS);
        if (report === undefined) kills.push(words[0]);
        await world.ok('status');
        return report;
      };
      stops.push(...(await workThrough(world, run)));
      assertDoneOnce(world);
    });
  }
  t.diagnostic(`${sweeps} sweeps; kills: ${tally(kills)}; stops: ${tally(stops)}`);
});

function tally(names) {
  return [...new Set(names)]
    .map((name) => `${name} ${names.filter((each) => each === name).length}`)
    .join(', ');
}
