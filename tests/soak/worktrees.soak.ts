// Real SIGKILLs at random moments of `fm-spawn` and `retire`, each followed by the same command; and many mixtures of work.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { unless } from '../../lib/system/errors.ts';
import { findTask, loadTask } from '../../lib/task/task.ts';
import { lookAtAgent } from '../../lib/worker/agent.ts';
import { startCrew } from '../support/crew.ts';
import { checkMixtures } from '../support/mixtures.ts';
import { until } from '../support/processes.ts';

const KILLS = Number(process.env.KILLS ?? 300);
const MIXTURES = Number(process.env.MIXTURES ?? 200);
const SPAWN = ['fm-spawn', 'b', 'project', 'claude', '--brief', 'brief'];
const RETIRE = ['fm-custody', 'retire', 'b', '--keep-unlanded'];
const PROJECT = `
git init -q library; git -C library commit -qm first --allow-empty; cd project
git -c protocol.file.allow=always submodule -q add ../library
printf '%s\\n' .env '*.log' node_modules >.gitignore; echo .env >.worktreeinclude; git add .; git commit -qm ready
echo secret >.env; git config fm-spawn.setup 'mkdir node_modules'`;
const WORK = `
test -f .env; test -d node_modules; test -f library/.git; test ! -e notes.log
echo "$0" >notes.log; git commit -qm "$0 amended" --allow-empty; git commit -qm "$0 kept" --allow-empty --amend`;

test(`${KILLS} kills of spawn and retire leave no dead end, and lose nothing`, async (t) => {
  const tally = { kills: 0, moments: {}, violations: [] };
  await Promise.all(Array.from({ length: 2 * availableParallelism() }, () => runLane(t, tally)));
  t.diagnostic(`${tally.kills} kills, by what was there: ${JSON.stringify(tally.moments)}`);
  assert.deepEqual(tally.violations, []);
});

test(`${MIXTURES} mixtures of work are retired whole`, (t) => checkMixtures(t, 2, MIXTURES));

async function runLane(t, tally) {
  while (tally.kills < KILLS && tally.violations.length < 5) {
    const crew = await startCrew(t, { FM_RECOVERY_STOP_GRACE_SECS: '0.05', FM_CONTROL_SETTLE_WAIT: '60' });
    const sh = (cwd, text, word = 'sh') =>
      execFileSync('sh', ['-ec', text, word], {
        cwd: join(crew.directory, cwd),
        env: crew.context.env,
        encoding: 'utf8',
      });
    // Each follows how long its command takes here, so that about one in twenty ends before its kill.
    const lane = { ...crew, sh, tally, spansMs: { 'fm-spawn': 2000, 'fm-custody': 2000 } };
    try {
      sh('.', PROJECT);
      for (let round = 0; tally.kills < KILLS; round++) await playRound(lane, `round-${round}`);
    } catch (error) {
      tally.violations.push(error.stack);
      console.log(error.stack);
    }
  }
}

async function playRound(lane, word) {
  const { context, read, sh } = lane;
  const has = (entry) => context.disk.stat(join(context.home.state, `b.${entry}`)) !== undefined;
  await killAndRepeat(lane, SPAWN, '.spawn-b.lock', () => has('meta') && !has('spawn/journal.json'));
  await until(() => /state=idle .* event=stop /.test(read('home/state/b.busy-state')));
  assert.equal((await lookAtAgent(context, loadTask(context, 'b'))).state, 'alive');
  assert.equal(read('home/state/b.setup-log'), '$ mkdir node_modules\n');
  sh('home/worktrees/b', WORK, word);

  await killAndRepeat(lane, RETIRE, '.control-b.lock', () => findTask(context, 'b') === undefined);
  const workers = [...read('b.log').matchAll(/^start (\d+)/gm)].map(([, pid]) =>
    context.processes.get(Number(pid)),
  );
  fs.rmSync(join(lane.directory, 'b.log'));
  assert.deepEqual(
    {
      workers: workers.filter((worker) => worker && worker.state !== 'zombie'),
      left: sh(
        '.',
        'ls home/worktrees project/.git/worktrees; ls home/state | sed -n "/^b\\./p"; git -C project branch --list fm/b',
      ),
      commits: sh('project', 'git log --all --format=%s --grep "^$0 " | sort', word),
      notes: sh('home', 'grep -rlx "$0" . | sed "s,.*/ignored/,,"', word),
      secrets: sh('home', 'find . -name .env'),
    },
    {
      workers: [],
      left: 'home/worktrees:\na\n\nproject/.git/worktrees:\na\n',
      commits: `${word} amended\n${word} kept\n`,
      notes: 'notes.log\n',
      secrets: '',
    },
  );
}

/** A command that is killed after its last effect has nothing to repeat. */
async function killAndRepeat({ context, run, spansMs, tally }, command, lock, isDone) {
  const [name] = command;
  const victim = run(...command);
  // Most of a short run is Node starting, so the delay counts from the first lock.
  await until(
    () => victim.exitCode !== null || context.locks.isHeld({ path: join(context.home.state, lock) }),
  );
  const isRemoving = () => findTask(context, 'b')?.meta.some(({ key }) => key === 'retiring');
  // Most of a retirement only looks, so every other kill waits for the removal.
  const isLate = command === RETIRE && Math.random() < 0.5;
  if (isLate) await until(() => victim.exitCode !== null || isRemoving());
  await Promise.race([victim.ended, setTimeout((Math.random() * spansMs[name]) / (isLate ? 5 : 1))]);
  if (victim.exitCode === null)
    unless(['ESRCH'], () => process.kill(Math.random() < 0.5 ? -victim.pid : victim.pid, 'SIGKILL'));
  const end = await victim.ended;
  spansMs[name] *= end === 0 ? 0.75 : 1.04;
  if (end === 0) return;
  assert.equal(end, 'SIGKILL', victim.text());
  const there = ['worktrees/b', 'state/b.meta'].filter((path) =>
    context.disk.stat(join(context.home.directory, path)),
  );
  const moment = [name, ...there, ...(isRemoving() ? ['removing'] : [])].join(' ');
  tally.moments[moment] = (tally.moments[moment] ?? 0) + 1;
  if (++tally.kills % 20 === 0) console.log(`${tally.kills} kills, ${tally.violations.length} violations`);
  if (isDone()) return;
  const again = run(...command);
  assert.equal(await again.ended, 0, `${moment}: ${again.text()}`);
}
