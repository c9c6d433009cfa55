import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { mortal } from '../support/mortal.ts';
import { sweepWorld } from '../support/sweep.ts';
import { assertDoneOnce, workThrough } from '../support/sweep-agent.ts';

function effectOf(step) {
  const [, write, path] = /^disk\.(replace|remove) (.*\/pr-sweep\/.*)/.exec(step) ?? [];
  if (write) return `${write} ${basename(path)}`;
  if (step.startsWith('sh ')) return 'check';
  return /^git (commit|push) /.exec(step)?.[1] ?? /^gh .*mutation (Reply|Resolve)/.exec(step)?.[1];
}

/** Runs a sweep whose process dies at one moment: from then on, that command can change nothing. */
async function sweepKilledAt(t, fatalMoment) {
  const world = await sweepWorld(t);
  world.github.threads.pop();
  const { programs } = world.system;
  // Reads skip gh, which would take most of this test's time.
  const run = async (program, args, options) =>
    program === 'gh' && !/mutation \w/.test(options.input)
      ? world.answerWithoutGh(options.input)
      : programs.run(program, args, options);
  const system = { ...world.system, programs: { ...programs, run } };
  const moments: string[] = [];
  const watch = (when) => (step) => {
    const effect = effectOf(step);
    return effect !== undefined && moments.push(`${when} ${effect}`) - 1 === fatalMoment;
  };

  const stops = await workThrough(world, async (words) => {
    const before = moments.length;
    world.system = mortal(system, watch('before'), watch('after'));
    const report = await world.run(...words);
    world.system = system;
    if (fatalMoment < before || fatalMoment >= moments.length) return report;
    await world.ok('status');
    return undefined;
  });
  return { world, moments, stops };
}

test('killed before and after each write, commit, check, push and mutation', async (t) => {
  const { moments, stops } = await sweepKilledAt(t, -1);
  assert.deepEqual(stops, []);
  const during = (name, at) => Math.abs(at - moments.indexOf(`before ${name}`) - 0.5) < 2;
  for (const effect of ['commit', 'check', 'push', 'Reply', 'Resolve', 'remove state.json'])
    assert.ok(moments.includes(`after ${effect}`), effect);

  for (const [at, moment] of moments.entries()) {
    await t.test(`${at}: ${moment}`, async (t) => {
      const { world, moments: seen, stops } = await sweepKilledAt(t, at);
      assertDoneOnce(world);
      const count = (name) => seen.filter((each) => each === `after ${name}`).length;
      assert.deepEqual([count('commit'), count('push')], [1, 1]);
      // A person is needed only between the note of a reply or a check and the note of its result.
      const expected = during('Reply', at) ? ['reply-unknown'] : during('check', at) ? ['check-unknown'] : [];
      assert.deepEqual(stops, expected);
      const log = join(world.directory, 'checks.log');
      if (!during('check', at)) assert.equal(existsSync(log) && readFileSync(log, 'utf8'), 'ran\n');
    });
  }
});
