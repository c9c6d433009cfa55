// What the watcher costs while every task is busy and has nothing to report, and what 10,000 events leave behind.
// Usage: npx tsx tests/bench/watcher.ts [TASKS...]
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Crew, SIDES, until, withCrew } from './crew.ts';
import { cpuMs, ms, printTable, ratio, residentMb } from './figures.ts';
import { addBusyTasks, logInstead } from './fleet.ts';

const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1, 10, 200, 2000];
/** The bash's cycle is quadratic, and takes minutes with 50 tasks. */
const MOST_FOR_BASH = 10;
const POLL = process.env.POLL ?? '2';
const EVENTS = 10_000;

const rows: unknown[][] = [];
for (const size of SIZES) {
  const costs: any = {};
  for (const side of SIDES.filter((each) => each !== 'bash' || size <= MOST_FOR_BASH))
    costs[side] = await withCrew(side, (crew) => measureCycles(crew, size, 'busy'));
  const { ours, shims, bash } = costs;
  const times = [ours.cpu, shims?.cpu, bash?.cpu].map(ms);
  const ratios = [ours, shims].map((side) => ratio(bash?.cpu, side?.cpu));
  rows.push([size, ...times, ...ratios, ms(ours.tmux), mb(ours.memory), mb(bash?.memory)]);
}
const sides = ['Ours', 'Through a shim', 'Bash', 'Bash / ours', 'Bash / shim'];
printTable(
  'Watcher: CPU for a quiet cycle, its children included',
  ['Tasks', ...sides, "tmux's server, for ours", 'Our memory', "The bash's"],
  rows,
);
const idleRows: unknown[][] = [];
for (const size of SIZES) {
  const { cpu, tmux } = await withCrew('ours', (crew) => measureCycles(crew, size, 'idle'));
  const logged = await withCrew('ours', (crew) => measureCycles(crew, size, 'logged'));
  idleRows.push([size, ms(cpu), ms(tmux), ms(logged.cpu)]);
}
printTable(
  'Watcher: the same when every worker is idle, so that each pane is read, and when each is read from its log',
  ['Tasks', 'Idle', "tmux's server", 'Busy, by its log'],
  idleRows,
);
printTable('Watcher: memory with 200 tasks', ['When', 'Resident'], await withCrew('ours', measureMemory));

async function measureCycles(crew: Crew, size, state) {
  for (const id of addBusyTasks(crew, size)) {
    const record = `home/state/${id}.busy-state`;
    if (state === 'logged') logInstead(crew, id);
    else fs.writeFileSync(crew.path(record), crew.read(record).replace('=busy', `=${state}`));
  }
  // With long sleeps between cycles, the code and the caches stay as cold as they really are.
  const watcher = crew.start('fm-watch', state === 'idle' ? ['--follow'] : [], { FM_POLL: POLL }, [0, 1]);
  const pids = [watcher.child.pid, Number(crew.sh("tmux display-message -p '#{pid}'"))];
  const cycles = crew.side === 'bash' ? 3 : 8;
  // The first cycles write each pane's markers.
  await beats(crew, watcher, crew.side === 'bash' ? 2 : 6);
  const before = pids.map(cpuMs);
  await beats(crew, watcher, cycles);
  const [cpu, tmux] = pids.map((pid, index) => (cpuMs(pid) - before[index]) / cycles);
  return { cpu, tmux, memory: residentMb(watcher.child.pid) };
}

async function beats(crew: Crew, watcher, count) {
  const lastBeat = () => fs.statSync(`${crew.state}/.last-watcher-beat`, { throwIfNoEntry: false })?.mtimeMs;
  for (let beat = 0; beat < count; beat++) {
    const seen = lastBeat();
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
  return value === undefined ? '' : `${value.toFixed(0)} MB`;
}
