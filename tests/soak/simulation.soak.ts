import assert from 'node:assert/strict';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';
import { scratchDirectory } from '../support/scratch.ts';

const SCHEDULES = Number(process.env.SCHEDULES ?? 100_000);

test(`${SCHEDULES} simulated schedules violate nothing`, async (t) => {
  const outfile = join(scratchDirectory(t), 'batch.cjs');
  const entryPoints = [join(import.meta.dirname, '../simulation/batch.ts')];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', logLevel: 'error' });

  const step = availableParallelism();
  const runBatch = async (_, first) => {
    const options = { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 128 } };
    const [tally] = await once(
      new Worker(outfile, { ...options, workerData: { first, step, limit: SCHEDULES } }),
      'message',
    );
    return tally;
  };
  const tallies = await Promise.all(Array.from({ length: step }, runBatch));

  const endings = {};
  for (const [ending, count] of tallies.flatMap((tally) => Object.entries(tally.endings)))
    endings[ending] = (endings[ending] ?? 0) + count;
  t.diagnostic(
    `${tallies.reduce((sum, { crashes }) => sum + crashes, 0)} crashes; ${JSON.stringify(endings)}`,
  );
  assert.deepEqual(
    tallies.flatMap(({ failures }) => failures),
    [],
  );
});
