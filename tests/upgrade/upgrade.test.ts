// A home that release 0.1.0 wrote, with its workers still running, carries on.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { until } from '../support/processes.ts';
import { restoreHome } from './home.ts';

/** As much of today's answer as the release's had: fields may be added, and none may go or change. */
function cutTo(then, now) {
  if (Array.isArray(then) && Array.isArray(now)) return now.map((each, index) => cutTo(then[index], each));
  if (!then || !now || typeof then !== 'object') return now;
  // Advice is for people, and may be put in other words.
  const cut = (key) =>
    key === 'next_action' && then[key] && now[key] ? then[key] : cutTo(then[key], now[key]);
  return Object.fromEntries(Object.keys(then).map((key) => [key, cut(key)]));
}

async function succeeds(home, ...words) {
  const { code, text } = await home.run(...words);
  assert.equal(code, 0, text);
}

test('every record opens whole', async (t) => {
  const home = await restoreHome(t);
  for (const [command, then] of home.printed)
    await t.test(command, async () =>
      assert.deepEqual(cutTo(then, await home.json(...command.split(' '))), then),
    );

  const { findings } = await home.json('fm-custody', 'doctor');
  const about = (subject) => findings.filter((each) => each.subject === subject).map(({ detail }) => detail);
  assert.deepEqual(about('hooks'), []);
  assert.deepEqual(about('records'), ['6 tasks, none damaged']);
  assert.deepEqual(about('relaunch'), ['the relaunch of interrupted was interrupted in the phase stopping']);
  assert.match(about('notify').join(), /^the escalation of escalated has not been delivered/);

  const { incidents } = await home.json('fm-custody', 'report');
  const outcomes = Object.fromEntries(incidents.map(({ task, outcome }) => [task, outcome]));
  assert.deepEqual(outcomes, { recovered: 'recovered', escalated: 'escalated', interrupted: 'open' });
  const { events } = incidents.find(({ task }) => task === 'recovered');
  const resultsOf = (kind) => [
    ...new Set(events.filter((each) => each.kind === kind).map(({ result }) => result)),
  ];
  assert.equal(events[0].record, '001.msg');
  assert.deepEqual([resultsOf('ring'), resultsOf('check')], [['rang'], ['yes']]);
  assert.equal(resultsOf('phase').join(' '), 'reserved quiesced stopping stopped published launched bound');
});

test('the work goes on', async (t) => {
  const home = await restoreHome(t);
  const status = (id) => home.json('fm-control', id, 'status');
  const untilRecovered = (id) => until(async () => (await status(id)).disposition === 'recovered');

  await t.test('a hold keeps others out until its last process ends', async () => {
    const hold = ['fm-custody', 'hold', 'tools', '--wait', '0', '--', 'true'];
    assert.equal((await home.run(...hold)).code, 75);
    home.holder.kill();
    await home.holder.ended;
    await succeeds(home, ...hold);
  });

  await t.test('a relaunch whose worker has ended is finished, as the attempt that it was', async () => {
    const [stopped] = home.pidsOf('interrupted');
    process.kill(stopped, 'SIGTERM');
    await until(() => !home.isRunning(stopped));
    await succeeds(home, 'fm-control', 'interrupted', 'recover', '--wait');
    const { disposition, detail, budget } = await status('interrupted');
    assert.deepEqual([disposition, budget.used], ['recovered', 1], detail);
    assert.deepEqual(home.pidsOf('interrupted').map(home.isRunning), [false, true]);
    assert.equal(home.read('home/worktrees/interrupted/result.txt'), 'done\n');
  });

  await t.test('an escalation is delivered', async () => {
    home.write('home/config/notify', 'cat >../told\n');
    await succeeds(home, 'fm-custody', 'notify', 'retry');
    assert.equal(JSON.parse(home.read('told')).task, 'escalated');
  });

  const answers = async (word) => {
    const turnEnds = () => /seq=(\d+) state=idle/.exec(home.read('home/state/running.busy-state'))?.[1];
    const before = turnEnds();
    await succeeds(home, 'fm-task-inbox', 'send', 'running', `run: echo ${word} >../../../answer`);
    await until(() => Number(turnEnds()) > Number(before));
    assert.deepEqual([home.read('answer'), (await status('running')).turn], [`${word}\n`, 'idle']);
    assert.deepEqual(home.pidsOf('running').map(home.isRunning), [true]);
  };
  home.write('running.mood', '');
  await t.test("a worker is rung, and the release's hooks report its turn", () => answers('old'));

  home.begin('fm-watch', '--follow');

  await t.test("a watcher gives it today's hooks", async () => {
    await until(() => !home.read('home/state/running.launch/report-turn').includes('fm-hook'));
    await answers('new');
  });

  await t.test('it is retired', async () => {
    await succeeds(home, 'fm-custody', 'retire', 'running');
    assert.deepEqual(home.pidsOf('running').map(home.isRunning), [false]);
    assert.ok(!existsSync(`${home.root}/home/worktrees/running`));
    assert.equal((await home.json('fm-custody', 'log', 'running')).retired, true);
  });

  await t.test('a worker that wedges is recovered, on the budget that it had left', async () => {
    home.write('home/worktrees/recovered/draft', 'unsaved\n');
    await succeeds(home, 'fm-task-inbox', 'send', 'recovered', '--expect', 'file:two', 'run: echo 2 >two');
    await until(() => home.read('home/worktrees/recovered/two') === '2\n');
    await untilRecovered('recovered');
    assert.equal((await status('recovered')).budget.used, 2);
    assert.deepEqual(home.pidsOf('recovered').map(home.isRunning), [false, true]);
    assert.equal(home.read('home/worktrees/recovered/draft'), 'unsaved\n');
  });
});

test("a worker that outlived an interrupted stop is judged afresh, not on the release's evidence", async (t) => {
  const home = await restoreHome(t);
  const status = () => home.json('fm-control', 'interrupted', 'status');
  await succeeds(home, 'fm-control', 'interrupted', 'recover');
  assert.equal((await status()).disposition, 'cancelled');
  assert.deepEqual(home.pidsOf('interrupted').map(home.isRunning), [true]);

  home.begin('fm-watch', '--follow');
  await until(async () => (await status()).disposition === 'recovered');
  assert.deepEqual(home.pidsOf('interrupted').map(home.isRunning), [false, true]);
  assert.equal(home.read('home/worktrees/interrupted/result.txt'), 'done\n');
});
