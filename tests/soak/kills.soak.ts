// Real SIGKILLs at random moments of `recover` and `relaunch`, each followed by one more pass.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { readBacklog, tendLadder } from '../../lib/inbox/backlog.ts';
import { sendInstruction } from '../../lib/inbox/send.ts';
import { findOpenTransaction } from '../../lib/lifecycle/relaunch/transaction.ts';
import { unless } from '../../lib/system/errors.ts';
import { loadTask } from '../../lib/task/task.ts';
import { readWakes } from '../../lib/task/wake-queue.ts';
import { lookAtAgent } from '../../lib/worker/agent.ts';
import { startCrew } from '../support/crew.ts';
import { until } from '../support/processes.ts';

const KILLS = Number(process.env.KILLS ?? 1000);
const SETTINGS = {
  FM_TASK_INBOX_GRACE_SECS: '0',
  FM_TASK_INBOX_RING_MAX: '1',
  FM_RECOVERY_STOP_GRACE_SECS: '0.05',
  FM_CONTROL_SETTLE_WAIT: '60',
};
const RECOVER = ['fm-control', 'a', 'recover', '--wait', '--json'];
const RELAUNCH = ['fm-control', 'a', 'relaunch', '--note', 'Carry on.'];
// What is killed, and the pass that follows.
const ROUNDS = [
  [RECOVER, RECOVER],
  [RELAUNCH, RELAUNCH],
  [RECOVER, RECOVER],
  [RELAUNCH, RECOVER],
];

test(`${KILLS} kills leave one worker, one note and all of the work`, async (t) => {
  const tally = { kills: 0, phases: {}, violations: [] };
  await Promise.all(Array.from({ length: 2 * availableParallelism() }, () => runLane(t, tally)));
  t.diagnostic(`${tally.kills} kills, by what was open: ${JSON.stringify(tally.phases)}`);
  assert.deepEqual(tally.violations, []);
});

async function runLane(t, tally) {
  let crew = await startCrew(t, SETTINGS);
  // Follows how long a command takes here, so that about one in twenty ends before its kill.
  let spanMs = 3000;
  for (let round = 0; tally.kills < KILLS && tally.violations.length < 5; round++) {
    try {
      const wholeGroup = Math.random() < 0.5;
      const phase = await playRound(crew, ROUNDS[round % ROUNDS.length], Math.random() * spanMs, wholeGroup);
      spanMs *= phase ? 1.01 : 0.83;
      if (phase === undefined) continue;
      tally.phases[phase] = (tally.phases[phase] ?? 0) + 1;
      if (++tally.kills % 100 === 0)
        console.log(`${tally.kills} kills, ${tally.violations.length} violations`);
    } catch (error) {
      tally.violations.push(
        `${error.message}\n${crew.read('home/state/a.recovery/timeline.jsonl').slice(-3000)}`,
      );
      console.log(tally.violations.at(-1));
      crew = await startCrew(t, SETTINGS);
    }
  }
}

/** The phase in which the command was killed. Undefined if it had ended by itself. */
async function playRound(crew, [first, second], delayMs, wholeGroup) {
  const { context, read, run } = crew;
  const { worktree, generation } = loadTask(context, 'a');
  const work = await context.git.fingerprint(worktree);
  await beginAfresh(crew, first === RECOVER);

  const victim = run(...first);
  // Most of a short run is Node starting, so the delay counts from the first lock.
  await until(
    () => victim.exitCode !== null || context.disk.stat(join(context.home.state, '.control-a.lock')),
  );
  await Promise.race([victim.ended, setTimeout(delayMs)]);
  if (victim.exitCode === null)
    unless(['ESRCH'], () => process.kill(wholeGroup ? -victim.pid : victim.pid, 'SIGKILL'));
  const end = await victim.ended;
  assert.ok(end === 'SIGKILL' || end === 0, victim.text());
  const open = findOpenTransaction(context, 'a');
  const wasFinished = open === undefined && loadTask(context, 'a').generation !== generation;

  if (end === 'SIGKILL') {
    const pass = run(...second);
    assert.equal(await pass.ended, 0, pass.text());
  }
  await crew.untilIdle();
  const isAskedAgain = end === 'SIGKILL' && second === RELAUNCH && open === undefined;
  const successors = first === RECOVER ? 1 : Number(open !== undefined || wasFinished) + Number(isAskedAgain);
  const count = (text, pattern) => text.match(pattern)?.length ?? 0;
  const attempts = JSON.parse(read('home/state/a.recovery/ledger.json') || '{"attempts":[]}').attempts;
  assert.deepEqual(
    {
      agent: (await lookAtAgent(context, loadTask(context, 'a'))).reason.replace(/\d+/, 'N'),
      overlaps: read('user/overlaps'),
      successors: count(read('a.log'), /^start /gm),
      notes: count(read('home/data/a/brief.md'), /^## Progress note/gm),
      garbled: count(read('a.log'), /^input "(?!: Firstmate|\u2063FIRSTMATE|\/exit")/gm),
      work: await context.git.fingerprint(worktree),
      open: findOpenTransaction(context, 'a'),
      attempts: attempts.map(({ outcome }) => outcome),
      wakes: readWakes(context).length,
    },
    {
      agent: 'pid N is running',
      overlaps: '',
      successors,
      notes: successors,
      garbled: 0,
      work,
      open: undefined,
      attempts: first === RECOVER ? ['recovered'] : [],
      wakes: Number(first === RECOVER),
    },
  );
  return end === 'SIGKILL'
    ? `${first[2]} ${open?.phase ?? (wasFinished ? 'finished' : 'nothing')}`
    : undefined;
}

/** Gives the task a new budget and an empty history, and if asked a wedged worker whose ladder is spent. */
async function beginAfresh({ context, directory }, isWedged) {
  for (const path of ['a.log', 'home/state/a.recovery', 'home/state/a.inbox', 'home/state/.wake-queue'])
    context.disk.remove(join(directory, path));
  fs.copyFileSync(join(directory, 'brief'), join(directory, 'home/data/a/brief.md'));
  if (!isWedged) return;
  fs.writeFileSync(join(directory, 'a.mood'), 'swallow');
  const task = loadTask(context, 'a');
  const body = `run: echo working: on it >>${context.home.state}/a.status`;
  await sendInstruction(context, task, { body, quiet: true });
  const agent = await lookAtAgent(context, task);
  while (readBacklog(context, task, agent).step !== 'unanswered')
    await setTimeout((await tendLadder(context, task, agent)).dueInMs ?? 0);
}
