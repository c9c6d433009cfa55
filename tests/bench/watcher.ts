// What the watcher costs while every task is busy and has nothing to report.
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Crew, SIDES, until, withCrew } from './crew.ts';
import { cpuMs, ms, printTable, ratio, residentMb } from './figures.ts';
import { addBusyTasks } from './fleet.ts';

const SIZES = { ours: [1, 10, 200, 2000], shims: [1, 10, 200, 2000], bash: [1, 10] };
const EVENTS = 10_000;

const costs: any = { shims: {}, bash: {} };
for (const side of SIDES) {
  costs[side] = {};
  for (const size of SIZES[side])
    costs[side][size] = await withCrew(side, (crew) => measureCycles(crew, size));
}
printTable(
  'Watcher: CPU for a quiet cycle, its children included',
  ['Tasks', 'Ours', 'Through a shim', 'Bash', 'Bash / ours', 'Bash / shim', 'Our memory', "The bash's"],
  SIZES.ours.map((size) => {
    const [ours, shims, bash] = ['ours', 'shims', 'bash'].map((side) => costs[side][size]);
    const ratios = [ratio(bash?.cpu, ours.cpu), ratio(bash?.cpu, shims?.cpu)];
    return [size, ms(ours.cpu), ms(shims?.cpu), ms(bash?.cpu), ...ratios, mb(ours.memory), mb(bash?.memory)];
  }),
);
printTable('Watcher: memory with 200 tasks', ['When', 'Resident'], await withCrew('ours', measureMemory));

async function measureCycles(crew: Crew, size) {
  addBusyTasks(crew, size);
  // A shorter sleep between cycles changes nothing in a cycle.
  const watcher = crew.start('fm-watch', [], { FM_POLL: '0.2' }, [0, 1]);
  const cycles = crew.side === 'bash' ? 3 : size > 200 ? 10 : 40;
  await beats(crew, watcher, 3);
  const before = cpuMs(watcher.child.pid);
  await beats(crew, watcher, cycles);
  return { cpu: (cpuMs(watcher.child.pid) - before) / cycles, memory: residentMb(watcher.child.pid) };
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
  const rows = [['an empty Node process', mb(residentMb(empty.child.pid))]];
  const watcher = crew.start('fm-watch', ['--follow']);
  await beats(crew, watcher, 2);
  for (let event = 0; event <= EVENTS; event++) {
    if (event % 2500 === 0) rows.push([`after ${event} status lines`, mb(residentMb(watcher.child.pid))]);
    fs.appendFileSync(`${crew.state}/${ids[event % ids.length]}.status`, `working: step ${event}\n`);
    await sleep(4);
  }
  return rows;
}

function mb(value) {
  return value === undefined ? '' : `${value.toFixed(0)} MB`;
}
