// How long the supervisor waits to hear of something, with default settings.
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Crew, SIDES, until, withCrew } from './crew.ts';
import { medianOf, ms, printTable, ratio, roundsOr } from './figures.ts';

const ID = `bench${process.pid}`;
const ROUNDS = roundsOr(3);
const POLL_MS = 15_000;

const EVENTS = {
  "a `done:` line and its turn's end": (crew: Crew) => {
    fs.appendFileSync(`${crew.state}/${ID}.status`, 'done: finished\n');
    crew.mood(ID, '');
  },
  'a killed worker': (crew: Crew) => process.kill(crew.workerPids(ID)[0], 'SIGKILL'),
  'a closed window': (crew: Crew) => crew.sh(`tmux kill-window -t =firstmate:=fm-${ID}`),
};

const rows: unknown[][] = [];
for (const [name, cause] of Object.entries(EVENTS)) {
  const delays: any = {};
  // The bash notices neither a killed busy worker nor a closed window within an hour.
  for (const side of SIDES.filter((each) => each !== 'bash' || name.includes('done'))) {
    // The bash's delay depends on where in its sleep the event falls.
    const offset = (round) => (side === 'bash' ? ((round + 0.5) / ROUNDS) * POLL_MS : 700);
    delays[side] = await medianOf(ROUNDS, (round) =>
      withCrew(side, (crew) => timeWake(crew, cause, offset(round))),
    );
  }
  rows.push([
    name,
    ms(delays.ours),
    ms(delays.shims),
    ms(delays.bash),
    ratio(delays.bash, delays.ours),
    ratio(delays.bash, delays.shims),
  ]);
}
printTable(
  'From an event until the watcher prints its wake: median',
  ['Event', 'Ours', 'Through a shim', 'Bash', 'Bash / ours', 'Bash / shim'],
  rows,
);

const manual = await medianOf(ROUNDS, () => withCrew('ours', timeRelaunch));
const recoveries = [['`fm-control relaunch`, start to end', ms(manual), '']];
for (const moods of ['swallow', 'swallow ignore-term']) {
  const took = await medianOf(ROUNDS, () => withCrew('ours', (crew) => timeRecovery(crew, moods)));
  recoveries.push([
    `spent ladder until the successor runs${moods.includes('term') ? ', TERM ignored (2 s grace)' : ''}`,
    ms(took),
    ratio(took, manual),
  ]);
}
printTable(`Recovery: median of ${ROUNDS}`, ['Measure', 'Time', 'Against a manual relaunch'], recoveries);

async function timeWake(crew: Crew, cause, offsetMs) {
  fs.writeFileSync(crew.path(`${ID}.next-mood`), 'hold-turn');
  await crew.launch(ID);
  await until(() => crew.read(`home/state/${ID}.busy-state`).includes('event=user-prompt-submit'));
  const watcher = crew.start('fm-watch');
  await until(() => fs.existsSync(`${crew.state}/.last-watcher-beat`));
  await sleep(offsetMs);
  if (watcher.output() !== '') throw new Error(`the watcher woke early: ${watcher.output()}`);
  const woken = new Promise((resolve) => watcher.child.stdout.once('data', resolve));
  const began = performance.now();
  cause(crew);
  await woken;
  return performance.now() - began;
}

async function timeRelaunch(crew: Crew) {
  await crew.spawn(ID);
  return crew.time('fm-control', ID, 'relaunch', '--note', 'Carry on.');
}

async function timeRecovery(crew: Crew, moods) {
  await crew.spawn(ID);
  crew.mood(ID, moods);
  await crew.send(ID, 'run: echo done >result');
  crew.start('fm-watch', ['--follow'], { FM_TASK_INBOX_GRACE_SECS: '0.5' });
  const ladder = () => JSON.parse(crew.read(`home/state/${ID}.inbox/.ladder.json`) || '{}');
  await until(() => ladder().unanswered === 3);
  const { since, waitMs } = ladder();
  await until(() => crew.workerPids(ID).length === 2);
  return Number(process.hrtime.bigint() / 1_000_000n) - since.awake - waitMs;
}
