// Times fm-pr-sweep on pull requests with about 90 and 900 items of feedback.
// Commands run in this process, so Node's start-up is left out. The time in gh includes the local server's.
import { rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { createGit } from '../../lib/system/git.ts';
import { sweepWorld } from '../support/sweep.ts';
import { roundsOr } from './figures.ts';

const ROUNDS = roundsOr(3);
const BODY = 'This could be clearer, and the name hides what it does. '.repeat(5);

const samples = new Map<string, Record<string, number>[]>();
for (const scale of [0.1, 1]) {
  const cleanUps: (() => void)[] = [];
  try {
    for (let round = 0; round < ROUNDS; round++)
      for (const sweep of [sweepInThree, sweepByStep, giveUp])
        await sweep(...(await openWorld(scale, cleanUps)));
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
  console.log(`${900 * scale} items; the median of ${ROUNDS} rounds`);
  console.table(Object.fromEntries([...samples].map(([verb, rows]) => [verb, medians(rows)])));
  samples.clear();
}

/** A pull request, and a function that runs and times a verb on it. */
async function openWorld(scale, cleanUps) {
  const world = await sweepWorld({ after: (cleanUp) => cleanUps.push(cleanUp) });
  const { github } = world;
  for (let n = 0; n < 199 * scale; n++) github.addComment(BODY);
  for (let n = 0; n < 95 * scale; n++) github.addReview(BODY);
  for (let n = 0; n < 200 * scale; n++) github.addReply(github.addThread(BODY, { isResolved: true }), BODY);

  const { programs } = world.system;
  let spans: { program: string; from: number; to: number }[] = [];
  const run = async (program, args, options) => {
    const from = performance.now();
    const outcome = await programs.run(program, args, options);
    spans.push({ program, from, to: performance.now() });
    return outcome;
  };
  world.system = { ...world.system, programs: { ...programs, run }, git: createGit({ ...programs, run }) };

  const measure = async (verb, ...words) => {
    spans = [];
    github.requests.length = 0;
    const from = performance.now();
    const report = await world.ok(verb, ...words);
    const total = performance.now() - from;
    const [inGh, inAny] = [covered(spans.filter(({ program }) => program === 'gh')), covered(spans)];
    const row = {
      requests: github.requests.length,
      'for feedback': github.requests.filter(({ query }) => query.includes('Feedback')).length,
      'gh ms': inGh,
      'git ms': inAny - inGh,
      'own ms': total - inAny,
    };
    samples.set(verb, [...(samples.get(verb) ?? []), row]);
    return report;
  };
  return [world, measure] as const;
}

async function sweepInThree(world, measure) {
  await measure('begin');
  await measure('record', '--plan', world.planFile());
  world.write('a.txt', 'fixed\n');
  await measure('finish', '-m', 'Fix it');
}

async function giveUp(world, measure) {
  await world.advanceTo('recorded');
  await measure('block', world.nit.id, '--note', 'This is for the owner.');
  await measure('abandon');
}

async function sweepByStep(world, measure) {
  await measure('start', '--ticket', (await measure('route')).route.ticket);
  await measure('show');
  await measure('record', '--plan', world.planFile());
  await measure('status');
  const saved = world.write('../saved.json', world.stored());
  rmSync(dirname(world.path()), { recursive: true });
  await measure('import', saved);
  world.sh('echo more >outside; git add outside; git commit -qm Outside');
  await measure('resume', '--ticket', await world.ticket());
  await measure('adopt', '--head', world.head(), 'outside');
  world.write('a.txt', 'fixed\n');
  await measure('commit', '-m', 'Fix it');
  await measure('validate');
  await measure('publish');
  await measure('refresh');
  await measure('resolve', world.fix.id);
  await world.ok('resolve');
  await measure('finalize');
}

/** Programs run side by side, so this is the time in which at least one of them ran. */
function covered(spans) {
  let [sum, end] = [0, 0];
  for (const { from, to } of spans.toSorted((one, other) => one.from - other.from)) {
    sum += Math.max(0, to - Math.max(from, end));
    end = Math.max(end, to);
  }
  return sum;
}

function medians(rows) {
  const median = (name) => rows.map((row) => row[name]).sort((one, other) => one - other)[rows.length >> 1];
  return Object.fromEntries(Object.keys(rows[0]).map((name) => [name, Math.round(median(name))]));
}
