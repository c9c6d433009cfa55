// From a fault until the work goes on, with real agents on the scripted model, and default settings.
// Usage: tests/agents/run.sh AGENTS_DIR bench tests/bench/faults.ts [crash|wedge|reboot]
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ROWS } from '../../lib/agents/table.ts';
import { assemble } from '../agents/crew.ts';
import { never } from '../agents/jobs.ts';
import { until } from './crew.ts';
import { median, ms, printTable, ratio, roundsOr, selected, startedMs, uptimeMs } from './figures.ts';

const WORKERS = Number(process.env.WORKERS || 20);
const AT_ONCE = 4;
const OMP_LIFE_S = 15;

for (const [, measure] of selected({ crash, wedge, reboot })) await measure();

async function withAgent(agent, work) {
  const cleanUps: (() => unknown)[] = [];
  try {
    const crew = await assemble({ after: (cleanUp) => cleanUps.push(cleanUp) }, [agent]);
    for (const name of Object.keys(crew.env))
      if (/^FM_(POLL|.*_SECS|.*_WAIT)$/.test(name)) delete crew.env[name];
    return await work(crew);
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

async function crash() {
  const rounds = roundsOr(3);
  const [ours, peer]: any[][] = [[], []];
  for (let round = 0; round < rounds; round++) {
    ours.push(await withAgent('claude', (crew) => timeCrash(crew, startOurs)));
    peer.push(await withAgent('claude', (crew) => timeCrash(crew, startPeer)));
  }
  const row = (label, key) => {
    const [one, other] = [ours, peer].map((side) => median(side.map((each) => each[key])));
    return [label, ms(one), ms(other), ratio(other, one)];
  };
  printTable(
    `A killed Claude Code: median of ${rounds}`,
    ['From the kill until', 'Ours', '`claude --bg`', 'Times sooner'],
    [row("the successor's process starts", 'started'), row('its next step is done', 'done')],
  );
}

async function startOurs(crew) {
  await crew.spawn('claude', '');
  crew.watch();
  await until(() => fs.existsSync(join(crew.env.FM_HOME, 'state/.last-watcher-beat')));
}

function startPeer(crew) {
  const args = ['--bg', ...ROWS.claude.args, 'A task for a test.'];
  return crew.run('claude', args, { cwd: crew.project });
}

/** The agent is killed while it waits for its second step. Only the same conversation is given that step. */
async function timeCrash(crew, start) {
  const [begun, done] = ['begun', 'done'].map((name) => join(crew.root, name));
  let phase = 'starting';
  crew.model.before = ({ isTurn, body }) => {
    if (!isTurn || fs.existsSync(done)) return undefined;
    if (!fs.existsSync(begun)) return { run: `touch ${begun}` };
    if (phase === 'killed') return JSON.stringify(body).includes(begun) && { run: `echo $PPID >${done}` };
    phase = 'waiting';
    return never();
  };
  await start(crew);
  await until(() => phase === 'waiting', 50);
  // An agent writes its transcript a moment after it has sent its request.
  await sleep(1500);
  const pid = sessionPid(crew);
  phase = 'killed';
  const killedMs = uptimeMs();
  process.kill(pid, 'SIGKILL');
  await until(() => crew.read(done).endsWith('\n'));
  return { done: uptimeMs() - killedMs, started: startedMs(Number(crew.read(done))) - killedMs };
}

function sessionPid(crew) {
  const folder = join(crew.env.HOME, '.claude/sessions');
  const busy = fs
    .readdirSync(folder)
    .filter(
      (name) => /^\d+\.json$/.test(name) && JSON.parse(crew.read(join(folder, name))).status === 'busy',
    );
  assert.equal(busy.length, 1, 'one session is in a turn');
  return Number.parseInt(busy[0], 10);
}

/** Past its --max-time, OMP takes every doorbell and calls no model. */
async function wedge() {
  const took = await withAgent('omp', async (crew) => {
    const done = join(crew.root, 'done');
    crew.configure('harnesses/omp.json', {
      ...ROWS.omp,
      args: [...ROWS.omp.args, '--max-time', `${OMP_LIFE_S}`],
    });
    await crew.spawn('omp', 'run: true');
    crew.watch();
    await crew.untilTurnEnds();
    fs.rmSync(join(crew.env.FM_HOME, 'config/harnesses'), { recursive: true });
    await sleep(crew.model.requests[0].at + OMP_LIFE_S * 1000 - Date.now());
    const [wedged, sentMs] = [crew.pid, uptimeMs()];
    await crew.send(`run: touch ${done}`);
    await until(() => fs.existsSync(done), 20);
    assert.notEqual(crew.pid, wedged, 'a successor carried it out');
    return [startedMs(crew.pid) - sentMs, uptimeMs() - sentMs];
  });
  printTable(
    'A wedged OMP: one run',
    ['From the instruction until', 'Ours'],
    ["the successor's process starts", 'it is carried out'].map((label, index) => [label, ms(took[index])]),
  );
}

/** A worker runs again once its conversation has reached the model. */
async function reboot() {
  const rounds = roundsOr(3);
  const runs: any[] = [];
  for (let round = 0; round < rounds; round++) runs.push(await timeReboot());
  const [ours, byHand] = ['ours', 'byHand'].map((side) => median(runs.map((run) => run[side])));
  printTable(
    `A reboot until ${WORKERS} pi workers have called their model again: median of ${rounds}`,
    ['Ours', `By hand, ${AT_ONCE} at a time`, 'Ours / by hand'],
    [[ms(ours), ms(byHand), ratio(ours, byHand)]],
  );
}

function timeReboot() {
  return withAgent('pi', async (crew) => {
    const tasks = Array.from({ length: WORKERS }, (_, index) => crew.task(`w${index}`));
    const waiting = new Set();
    const isWaiting = ({ id }) => waiting.has(id);
    crew.model.before = ({ isTurn, body }) => {
      const said = JSON.stringify(body);
      if (!isTurn) return undefined;
      if (!said.includes(': begun')) return { run: ': begun' };
      waiting.add(/\/data\/(w\d+)\/brief\.md/.exec(said)![1]);
      return never();
    };
    const startEach = async (start) => {
      const queue = [...tasks];
      const work = async () => {
        for (let task = queue.shift(); task; task = queue.shift()) {
          await start(task);
          await until(() => isWaiting(task), 20);
        }
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
    };
    const timeReturn = async (bringBack) => {
      await sleep(500);
      await crew.reboot();
      waiting.clear();
      const began = performance.now();
      await bringBack();
      await until(() => tasks.every(isWaiting), 20);
      return performance.now() - began;
    };

    await startEach((task) => task.spawn('pi', ''));
    const logs = new Map();
    for (const task of tasks) logs.set(task, (await task.status()).activity.session.log);
    const resumeByHand = (task) =>
      task.run('tmux', [
        'new-session',
        '-d',
        '-c',
        task.worktree,
        'pi',
        '--session',
        logs.get(task),
        'Go on.',
      ]);
    return {
      ours: await timeReturn(() => crew.watch()),
      byHand: await timeReturn(() => startEach(resumeByHand)),
    };
  });
}
