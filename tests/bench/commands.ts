// Wall time of each command beside the bash's, and of the read-only ones beside an empty Node script.
// The argument `claude` leaves out the other agents.
import fs from 'node:fs';
import { type Crew, SIDES, until, withCrew } from './crew.ts';
import { median, ms, printTable, ratio, roundsOr } from './figures.ts';

const ROUNDS = roundsOr(5);
// One has its brief typed, and the other has its input box cleared after an interrupt.
const LOGGED = process.argv[2] === 'claude' ? [] : ['kimi', 'muse'];

const timings = {};
for (const side of SIDES) timings[side] = await withCrew(side, timeLifecycle);
const { ours, shims = {}, bash = {} } = timings as any;
printTable(
  `Commands: median wall time of ${ROUNDS}`,
  ['Command', 'Ours', 'Through a shim', 'Bash', 'Bash / ours', 'Bash / shim'],
  Object.keys(ours).map((name) => [
    name,
    ms(ours[name]),
    ms(shims[name]),
    ms(bash[name]),
    ratio(bash[name], ours[name]),
    ratio(bash[name], shims[name]),
  ]),
);

const quick = await withCrew('ours', timeQuickCommands);
printTable(
  `Start-up: median wall time of ${ROUNDS * 3}`,
  ['Command', 'Time', 'Against an empty script'],
  Object.entries(quick).map(([name, took]) => [name, ms(took), ratio(took, quick['an empty Node script'])]),
);

async function timeLifecycle(crew: Crew) {
  for (const agent of LOGGED) crew.addLookalike(agent);
  return medians(ROUNDS, async (round, note) => {
    const id = `bench${process.pid}-${round}`;
    note('`fm-spawn`', await crew.spawn(id));
    const turns = crew.read(`home/state/${id}.busy-state`);
    note('`fm-task-inbox send` (bash: `fm-send`)', await crew.send(id, 'Say hello.'));
    await until(() => crew.read(`home/state/${id}.busy-state`) !== turns);
    await crew.idle(id);
    note('`fm-control interrupt`', await crew.time('fm-control', id, 'interrupt'));
    note('`fm-control relaunch`', await crew.time('fm-control', id, 'relaunch', '--note', 'Carry on.'));
    await crew.idle(id);
    note('`fm-control exit`', await crew.time('fm-control', id, 'exit'));
    for (const agent of LOGGED) await timeLoggedAgent(crew, `${id}-${agent}`, agent, note);
  });
}

async function timeLoggedAgent(crew: Crew, id, agent, note) {
  const hasLogged = (word) => until(() => crew.read(`${id}.log`).endsWith(`${word}\n`));
  fs.writeFileSync(crew.path(`${id}.next-mood`), 'hold-turn');
  note(`\`fm-spawn\`, ${agent}`, await crew.launch(id, agent));
  await until(() => crew.read(`${id}.log`).includes('\ninput '));
  fs.rmSync(crew.path(`${id}.next-mood`));
  note(`\`interrupt\`, ${agent}`, await crew.time('fm-control', id, 'interrupt'));
  await hasLogged('cancelled');
  note(`\`relaunch\`, ${agent}`, await crew.time('fm-control', id, 'relaunch', '--note', 'Carry on.'));
  await hasLogged('completed');
  await crew.time('fm-control', id, 'exit');
}

async function timeQuickCommands(crew: Crew) {
  await crew.spawn('a');
  await crew.time('fm-task-inbox', 'send', 'a', '--no-ring', 'Say hello.');
  fs.writeFileSync(crew.path('empty'), '#!/usr/bin/env node\n', { mode: 0o755 });
  return medians(ROUNDS * 3, async (_round, note) => {
    note('an empty Node script', await crew.time(crew.path('empty')));
    for (const command of ['fm-control --help', 'fm-control a status', 'fm-task-inbox list a']) {
      const [name, ...args] = command.split(' ');
      note(`\`${command}\``, await crew.time(name, ...args));
    }
  });
}

async function medians(rounds, measure): Promise<Record<string, number>> {
  const samples = new Map();
  for (let round = 0; round < rounds; round++) {
    await measure(round, (name, took) => samples.set(name, [...(samples.get(name) ?? []), took]));
  }
  return Object.fromEntries([...samples].map(([name, list]) => [name, median(list)]));
}
