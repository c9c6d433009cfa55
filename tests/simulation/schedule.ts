// A schedule: a worker goes wrong with an instruction waiting, and the watcher looks on until all is at rest.

import { sendInstruction } from '../../lib/inbox/send.ts';
import { newGeneration, withGeneration } from '../../lib/lifecycle/spawn/generation.ts';
import { confirmStart, launch } from '../../lib/lifecycle/spawn/launch.ts';
import { metaLines } from '../../lib/task/meta.ts';
import { loadTask, publishRecord } from '../../lib/task/task.ts';
import { DISTURBANCES } from './disturbances.ts';
import { FAULTS } from './night-agent.ts';
import * as places from './places.ts';
import { createChance } from './time.ts';
import { World } from './world.ts';

const { BRIEF, BUSY_GENERATION, HANDLED, ID, PROJECT, RECORD, RECOVERY, STATE, WINDOW, WORKTREE } = places;
const PROFILE = {
  harness: 'claude',
  model: 'default',
  effort: 'default',
  executable: '/bin/claude',
  inherited: { PATH: '/bin' },
  withheld: {},
};
const EVIDENCE = { validation_head: 'c0ffee', pr: 'https://example.invalid/pull/1' };
const LOOK_MS = 5000;
const MAX_LOOKS = 60;
const NIGHT_LOOKS = 400;
const NIGHT_DISTURBANCES = [
  'new-child',
  'worker-dies',
  'window-closes',
  'rival-recover',
  'recover-without-authority',
  'manual-relaunch',
  'manual-exit',
  'hold',
  'stranger',
  'full-disk',
  'tmux-fails',
  'scan-fails',
  'suspension',
  'reboot',
];

export const PLAIN = {
  seed: 1,
  /** One of an agent's moods, `dead`, or `missing` with its window. */
  worker: 'wedged',
  /** FirstMate's own scripts started it, not our launcher. */
  isBare: false,
  child: undefined,
  successors: [],
  /** The mood of any successor that is to resume a conversation. */
  resumer: undefined,
  expect: undefined,
  shellDelayMs: 20,
  /** A person relaunches it before the watcher gets to. */
  isManual: false,
  /** The faults that a worker with no instruction meets, one in each turn, on the way to finishing its task. */
  night: undefined,
  crashes: [],
  disturbances: [],
};

export function planFor(seed) {
  const { pick, below } = createChance(~seed);
  const some = (counts, make) => Array.from({ length: pick(counts) }, make);
  const moods = [
    'works',
    'works',
    'works',
    'works',
    'wedged',
    'turnless',
    'deaf',
    'crashes',
    'no-effect',
    'ignores',
    'dialog',
  ];
  const isNight = below(3) === 0;
  const kinds = isNight ? NIGHT_DISTURBANCES : Object.keys(DISTURBANCES);
  let effect = 0;
  return {
    seed,
    worker:
      below(6) === 0
        ? pick(['busy', 'ignores', 'false-idle', 'compacting', 'lost-end'])
        : pick(['wedged', 'wedged', 'turnless', 'turnless', 'deaf', 'deaf', 'dead', 'missing']),
    isBare: below(4) === 0,
    child: below(30) === 0 ? 'unkillable' : pick([undefined, 'plain', 'untagged', 'detached']),
    successors: below(3) === 0 ? [] : some([3], () => pick(moods)),
    expect: pick([undefined, 'file:result.txt']),
    shellDelayMs: pick([20, 20, 20, 3000, 15_000]),
    isManual: below(8) === 0,
    crashes: some([0, 1, 1, 2, 2, 3, 5], () => {
      effect += 1 + below(pick([40, 140]));
      return { effect, moment: pick(['before', 'after']), heir: below(3) === 0 ? pick(kinds) : undefined };
    }),
    disturbances: some([0, 1, 1, 2, 3, 5], () => ({ call: below(pick([500, 1200])), kind: pick(kinds) })),
    ...(isNight && {
      worker: 'works',
      isBare: false,
      isManual: false,
      child: undefined,
      successors: [],
      night: some([1, 1, 2, 3, 4], () => pick(FAULTS)),
      resumer: pick([undefined, undefined, 'crashes', 'wedged']),
    }),
  };
}

/** The world as the schedule leaves it. It throws, with the transcript, if anything was violated. */
export async function simulate(plan) {
  const world = await play(plan);
  const [violation] = world.oracle.violations;
  if (violation === undefined) return world;
  const { transcript } = await play({ ...plan, isTraced: true });
  const end = transcript.findIndex((line) => line.includes(' !! ')) + 1;
  const told = transcript
    .slice(0, end)
    .filter((line) => !/\.lock|makeDirectory|timeline/.test(line) || /==/.test(line));
  throw new Error(`${violation}\nin ${JSON.stringify(plan)}\n${told.slice(-80).join('\n')}`);
}

export function standingOf({ disk }) {
  const { disposition = 'none', reason = '' } = disk.json(`${RECOVERY}/standing.json`) ?? {};
  return `${disposition} ${reason}`.trim();
}

async function play(plan) {
  const world = new World(plan);
  const before = await setUp(world);
  if (plan.isManual) world.relaunch();
  lookOn(world, plan.night ? NIGHT_LOOKS : MAX_LOOKS, 0);
  await world.time.run();
  world.oracle.atRest(before);
  return world;
}

/** Starts the worker, lets it go wrong and sends it an instruction. Returns what must survive. */
export async function setUp(world) {
  const { disk, plan, time, kernel } = world;
  for (const path of [STATE, WORKTREE, BRIEF.replace('/brief.md', ''), `${PROJECT}/.git/worktrees/${ID}`])
    disk.makeDirectory(path);
  disk.replace(`${PROJECT}/.git/worktrees/${ID}/locked`, `fm-${ID}`);
  disk.replace(BRIEF, 'Build it.\n');
  world.writeWork('draft.txt', 'hours of work');
  kernel.spawn(undefined, { name: 'claude', env: new Map([['FM_TASK_ID', ID]]), cwd: '/another/home' });
  world.start('spawn', (context) => spawn(world, context));
  await time.run();

  const { agent } = world;
  const evidence = Object.entries(EVIDENCE)
    .map(([key, value]) => `${key}=${value}\n`)
    .join('');
  if (plan.night) {
    agent.meetFault();
    return { brief: disk.text(BRIEF), record: '', evidence };
  }
  if (plan.child) agent.startChild(plan.child);
  // Nothing but our own hooks tells of a compaction.
  agent.become(plan.worker === 'compacting' && plan.isBare ? 'busy' : plan.worker);
  if (plan.worker === 'missing') world.pane.close();
  if (plan.worker === 'dead') kernel.end(agent.process);
  world.moods = [...plan.successors];
  world.start('send', (context) =>
    sendInstruction(context, loadTask(context, ID), { body: 'Go on.', expect: plan.expect }),
  );
  await time.run();
  return { brief: disk.text(BRIEF), record: disk.text(RECORD), evidence };
}

async function spawn(world, context) {
  const generation = newGeneration(context, PROFILE);
  const lines = metaLines({
    window: WINDOW,
    worktree: WORKTREE,
    project: PROJECT,
    tasktmp: '/tmp/a',
    ...EVIDENCE,
  });
  const task = publishRecord(context, ID, withGeneration(lines, generation));
  if (world.plan.isBare) {
    world.disk.replace(BUSY_GENERATION, generation.busy);
    return world.openPane().startBareAgent(world.moods.shift());
  }
  const { plan } = world;
  world.plan = { ...plan, shellDelayMs: 1 };
  await launch(context, task, generation);
  world.plan = plan;
  return confirmStart(context, task, PROFILE);
}

/** Looks until nothing has been left to do for a few looks. No fault comes near the end, so rest is owed. */
function lookOn(world, looksLeft, quietLooks) {
  const { disk, kernel, oracle, time } = world;
  if (looksLeft === MAX_LOOKS / 2) world.crashes.length = world.disturbances.length = 0;
  const isUnfinished =
    kernel.find(({ name }) => ['recover', 'relaunch', 'exit', 'hold'].includes(name)).length > 0 ||
    disk.stat(`${RECOVERY}/reservation.json`) !== undefined ||
    disk.text(`${RECOVERY}/ledger.json`).includes('"open"') ||
    disk.text(`${RECOVERY}/standing.json`).includes('"applied":false');
  const isHandled = disk.stat(HANDLED) !== undefined;
  const isOver = world.plan.night
    ? oracle.verdict?.state === 'stopped' ||
      (['done', 'needs-you'].includes(oracle.verdict?.state) && oracle.alerts.length > 0)
    : isHandled || oracle.wasTold || world.agent.isEndless;
  const isQuiet = !isUnfinished && isOver;
  if (looksLeft === 0 || (isQuiet && quietLooks >= (isHandled ? 1 : 4))) return;
  world.watch();
  time.after(LOOK_MS, () => lookOn(world, looksLeft - 1, isQuiet ? quietLooks + 1 : 0));
}
