import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { createGit } from '../../lib/system/git.ts';
import { NEEDS_GH } from '../support/github.ts';
import { sweepWorld } from '../support/sweep.ts';
import { assertDoneOnce, workThrough } from '../support/sweep-agent.ts';

/** Runs a sweep whose process dies at one moment: from then on, that command can change nothing. */
async function sweepKilledAt(t, fatalMoment) {
  const world = await sweepWorld(t);
  world.github.threads.pop();
  const { disk, programs } = world.system;
  const moments: string[] = [];
  let isDead = false;
  const pass = (moment) => {
    if (!isDead && moments.push(moment) - 1 === fatalMoment) isDead = true;
    if (isDead) throw new Error('killed');
  };
  const write =
    (method) =>
    (path, ...rest) => {
      if (!path.includes('/pr-sweep/')) return disk[method](path, ...rest);
      pass(`before ${method} ${basename(path)}`);
      disk[method](path, ...rest);
      pass(`after ${method} ${basename(path)}`);
    };
  const around = async (name, act) => {
    pass(`before ${name}`);
    const outcome = await act();
    pass(`after ${name}`);
    return outcome;
  };
  const mortal = {
    ...programs,
    runShell: (...call) => around('check', () => programs.runShell(...call)),
    async run(program, args, options) {
      const name = program === 'gh' ? /mutation (\w+)/.exec(options.input)?.[1] : args[2];
      if (/^(commit|push|Reply|Resolve)$/.test(name))
        return around(name, () => programs.run(program, args, options));
      if (program !== 'gh') return programs.run(program, args, options);
      // Reads skip gh, which would take most of this test's time.
      return world.answerWithoutGh(options.input);
    },
  };
  const mortalDisk = { ...disk, replace: write('replace'), remove: write('remove') };
  world.system = { ...world.system, disk: mortalDisk, programs: mortal, git: createGit(mortal) };

  const stops = await workThrough(world, async (words) => {
    const report = await world.run(...words);
    if (!isDead) return report;
    isDead = false;
    await world.ok('status');
    return undefined;
  });
  return { world, moments, stops };
}

test('killed before and after each write, commit, check, push and mutation', NEEDS_GH, async (t) => {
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
