// Runs the seeds that its parent names, and reports how they ended. The soak bundles it, for speed.
import { writeSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { planFor, simulate, standingOf } from './schedule.ts';

const PROGRESS = 5000;

// A simulation never yields to the event loop, so `console.log` would show nothing until the end.
const say = (line) => writeSync(2, `${line}\n`);

async function runBatch({ first, step, limit }) {
  const tally = { crashes: 0, endings: {}, failures: [] };
  for (let seed = first; seed < limit && tally.failures.length < 20; seed += step) {
    try {
      const world = await simulate(planFor(seed));
      const [ending] = standingOf(world).split(' ');
      tally.endings[ending] = (tally.endings[ending] ?? 0) + 1;
      tally.crashes += world.crashed;
    } catch (error) {
      tally.failures.push(`SEED=${seed}: ${error.message.split('\n')[0]}`);
      say(tally.failures.at(-1));
    }
    if ((seed + step) % PROGRESS < step) say(`thread ${first}: done below seed ${seed + step - first}`);
  }
  return tally;
}

void runBatch(workerData).then((tally) => parentPort.postMessage(tally));
