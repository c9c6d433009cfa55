// A relaunch on the inputs that make its proofs dear, and the programs that it starts through the macOS reader.
// An argument selects inputs by name. With BASELINE=<another build's bin directory>, that build takes turns with this one.
import fs from 'node:fs';
import { join } from 'node:path';
import { BIN } from '../support/scratch.ts';
import { Crew } from './crew.ts';
import { childrenCpuMs, median, ms, printTable, roundsOr } from './figures.ts';
import { INPUTS } from './inputs.ts';

const ID = `bench${process.pid}`;
const RUNS = roundsOr(3);
const WANTED = new RegExp(process.argv[2] ?? '');
const APPLE = join(import.meta.dirname, '../support/apple.cjs');
const { BASELINE } = process.env;
const BUILDS = BASELINE ? [BIN, BASELINE] : [BIN];
const HEADINGS = BASELINE ? ['This build', 'Baseline'] : ['This build'];

const rows: string[][] = [];
for (const name of ['small', '1 GB untracked', '5,000 processes'].filter((each) => WANTED.test(each)))
  rows.push([name, ...(await withCrews((crews) => timeRelaunches(crews, INPUTS[name])))]);
if (WANTED.test('macOS'))
  rows.push(['ps, lsof and sysctl runs as macOS', ...(await withCrews(countAppleTools))]);
printTable(`A relaunch: median of ${RUNS} (and its CPU)`, ['Input', ...HEADINGS], rows);

async function withCrews(work: (crews: Crew[]) => Promise<string[]>) {
  const crews = BUILDS.map((bin) => new Crew('ours', bin));
  try {
    return await work(crews);
  } finally {
    for (const crew of crews) await crew.close();
  }
}

async function timeRelaunches(crews: Crew[], { before, after }) {
  before?.(crews[0]);
  for (const crew of crews) {
    await crew.spawn(ID);
    after?.(crew, ID, crew.path('home/worktrees', ID));
  }
  crews[0].sh('sync');
  const figures = crews.map(() => ({ wall: [] as number[], cpu: [] as number[] }));
  for (let run = 0; run < RUNS; run++) {
    for (const [side, crew] of crews.entries()) {
      const cpuBefore = childrenCpuMs();
      figures[side].wall.push(await crew.time('fm-control', ID, 'relaunch', '--note', 'again'));
      figures[side].cpu.push(childrenCpuMs() - cpuBefore);
      await crew.idle(ID);
    }
  }
  return figures.map(({ wall, cpu }) => `${ms(median(wall))} (${ms(median(cpu))})`);
}

async function countAppleTools(crews: Crew[]) {
  const counts: string[] = [];
  for (const crew of crews) {
    const log = crew.path('apple.log');
    const asMac = (name, ...args) =>
      crew.start(process.execPath, ['-r', APPLE, join(crew.bin, name), ...args], { APPLE_LOG: log }).done;
    fs.writeFileSync(crew.path('brief'), 'Wait for instructions.\n');
    await asMac('fm-spawn', ID, crew.project, 'claude', '--brief', 'brief');
    await crew.idle(ID);
    fs.rmSync(log);
    await asMac('fm-control', ID, 'relaunch', '--note', 'again');
    counts.push(`${crew.read('apple.log').split('\n').length - 1}`);
  }
  return counts;
}
