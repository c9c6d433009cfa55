// What a watcher costs while no task has anything to report, and what 10,000 events leave behind.
// An argument selects rows by name, such as '^200 busy$|bash', or 'beside' or 'memory'. POLL is the seconds between cycles.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Crew, FIRSTMATE, type Side, until, withCrew } from './crew.ts';
import { childrenCpuMs, cpuMs, ms, printTable, residentMb, roundsOr, selected } from './figures.ts';
import { addBusyTasks, addTranscript, logInstead, makeIdle } from './fleet.ts';

const POLL = process.env.POLL ?? '2';
const CYCLES = roundsOr(6);
const EVENTS = 10_000;
const STARTS = 500;

/** Each changes a busy task, and may return what its worker does between two cycles. */
const STATES = {
  busy: () => {},
  idle: makeIdle,
  growing: (crew: Crew, id) => addTranscript(crew, id, 100_000),
  muse: logInstead,
};

// The bash's cycle is quadratic, and takes minutes with 50 tasks.
const THEIRS = {
  '1 busy, the bash': ['bash', 1, 'busy'],
  '10 busy, the bash': ['bash', 10, 'busy'],
  '200 busy, through a shim': ['shims', 200, 'busy'],
};
const OURS = ['1 busy', '200 busy', '200 growing', '200 muse', '200 idle', '2000 busy', '2000 idle'];
const FLEETS = {
  ...(FIRSTMATE && THEIRS),
  ...Object.fromEntries(OURS.map((name) => [name, ['ours', ...name.split(' ')]])),
};

const rows: string[][] = [];
for (const [name, [side, size, state]] of selected<any>(FLEETS))
  await withCrew(side as Side, async (crew) => {
    const { own, tmux, memory } = await measureCycles(crew, Number(size), state);
    rows.push([name, ms(own), ms(tmux), mb(memory)]);
  });
printTable(
  `Watcher: CPU for a quiet cycle, its children included: mean of ${CYCLES}, ${POLL} s apart`,
  ['Tasks', 'The watcher', "tmux's server", 'Memory'],
  rows,
);
for (const [, measure] of selected(FIRSTMATE ? { beside: measureBeside } : {}))
  printTable(
    `Beside the bash's watcher, with 1 task: CPU, mean of ${CYCLES} cycles and ${STARTS} starts`,
    ['Its cycle', 'Our line, at its start', 'Our share, were it started for each cycle'],
    await withCrew('beside', measure),
  );
for (const [, measure] of selected({ memory: measureMemory }))
  printTable('Watcher: memory with 200 tasks', ['When', 'Resident'], await withCrew('ours', measure));

async function measureCycles(crew: Crew, size, state) {
  const steps = addBusyTasks(crew, size).map((id) => STATES[state](crew, id));
  // With long sleeps between cycles, the code and the caches stay as cold as they really are.
  const watcher = crew.start('fm-watch', state === 'idle' ? ['--follow'] : [], { FM_POLL: POLL }, [0, 1]);
  const work = () => {
    for (const step of steps) step?.();
  };
  // The first cycles write each pane's markers.
  await beats(crew, watcher, ['bash', 'beside'].includes(crew.side) ? 2 : 6, work);
  const pids = [watcher.child.pid, Number(crew.sh("tmux display-message -p '#{pid}'"))];
  const before = pids.map(cpuMs);
  await beats(crew, watcher, CYCLES, work);
  const [own, tmux] = pids.map((pid, index) => (cpuMs(pid) - before[index]) / CYCLES);
  return { own, tmux, memory: residentMb(pids[0]) };
}

/** While nothing waits we have no check in their cycle, so our whole cost is one line, at each start of their watcher. */
async function measureBeside(crew: Crew) {
  const cycle = (await measureCycles(crew, 1, 'busy')).own;
  assert.deepEqual(
    fs.readdirSync(crew.state).filter((name) => name.includes('custody')),
    [],
  );
  const opening = /^.*# added by fm-custody install\n/s.exec(crew.read('checkout/bin/fm-watch.sh'))![0];
  const [without, withLine] = [opening.replace(/.*\n$/, ''), opening].map((text) => {
    fs.writeFileSync(crew.path('checkout/bin/fm-watch.sh.new'), text, { mode: 0o755 });
    const before = childrenCpuMs();
    crew.sh(
      `cd checkout/bin; mv fm-watch.sh.new fm-watch.sh; for n in $(seq ${STARTS}); do ./fm-watch.sh; done`,
    );
    return (childrenCpuMs() - before) / STARTS;
  });
  const ours = withLine - without;
  return [[ms(cycle), ms(ours), `${((100 * ours) / cycle).toFixed(1)}%`]];
}

async function beats(crew: Crew, watcher, count, work?) {
  const lastBeat = () => fs.statSync(`${crew.state}/.last-watcher-beat`, { throwIfNoEntry: false })?.mtimeMs;
  for (let beat = 0; beat < count; beat++) {
    const seen = lastBeat();
    // Between two cycles, so that each finds every log longer.
    if (work) await sleep(Number(POLL) * 500).then(work);
    await until(() => lastBeat() !== seen || watcher.child.exitCode !== null, 20);
    if (watcher.child.exitCode !== null) throw new Error(`the cycle was not quiet: ${watcher.output()}`);
  }
}

async function measureMemory(crew: Crew) {
  const ids = addBusyTasks(crew, 200);
  const empty = crew.start(process.execPath, ['-e', 'console.log(1); setInterval(() => {}, 1000)']);
  await until(empty.output);
  const readings = [['an empty Node process', mb(residentMb(empty.child.pid))]];
  // Without a grace each line is judged by itself.
  const watcher = crew.start('fm-watch', ['--follow'], { FM_SIGNAL_GRACE: '0' });
  await beats(crew, watcher, 2);
  readings.push(['at rest', mb(residentMb(watcher.child.pid))]);
  for (let event = 1; event <= EVENTS; event++) {
    const verb = event % 21 === 0 ? 'blocked' : 'working';
    fs.appendFileSync(`${crew.state}/${ids[event % ids.length]}.status`, `${verb}: step ${event}\n`);
    await sleep(2);
    if (event % 500 === 0) await crew.time('fm-custody', 'wakes', 'ack');
    if (event % 2500 !== 0) continue;
    const wakes = crew.read('home/state/.wake-queue.seq').trim();
    readings.push([`after ${event} status lines and ${wakes} wakes`, mb(residentMb(watcher.child.pid))]);
  }
  return readings;
}

function mb(value) {
  return `${value.toFixed(0)} MB`;
}
