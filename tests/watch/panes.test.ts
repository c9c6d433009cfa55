import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TransitionObserver } from '../../lib/firstmate/watch/backends.ts';
import { observePanes } from '../../lib/watch/panes/observe.ts';
import { epochAgo, scratchWatch } from '../support/watch.ts';

const KEY = 'crew_fm-a';

async function homeWithTask(t, options = {}, meta = {}) {
  const home = await scratchWatch(t, options);
  home.addTask('a', meta);
  return home;
}

const look = (home, gone = []) =>
  home.reasons(observePanes(home.watch, { tasks: [...home.fleet().tasks.values()], gone: new Set(gone) }));

/** Three polls of an unchanged screen, with time passing between them. */
async function settle(home) {
  const reasons = await look(home);
  for (let poll = 0; poll < 2; poll++) {
    if (home.has(`.hash-${KEY}`)) home.backdate(60, `.hash-${KEY}`);
    reasons.push(...(await look(home)));
  }
  return reasons;
}

async function runOutTimer(home) {
  home.write(`.stale-since-${KEY}`, `${epochAgo(300)}\n`);
  home.backdate(300, `.stale-since-${KEY}`);
  return (await look(home)).join('\n');
}

test('a screen that stands still is surfaced once, then escalates ever more plainly', async (t) => {
  const home = await homeWithTask(t);
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
  assert.match(home.read(`.hash-${KEY}`), /^[0-9a-f]{32}$/);
  assert.deepEqual(await look(home), []);
  assert.match(await runOutTimer(home), /^stale: crew:fm-a \(idle 30\ds, possible wedge, escalation 1\)$/);
  await runOutTimer(home);
  assert.match(
    await runOutTimer(home),
    /escalation 3, demand-deep-inspection: same pane has wedge-escalated 3 times/,
  );
  home.screens.set('a', 'moving again');
  assert.deepEqual(await look(home), []);
  assert.ok(!home.has(`.wedge-escalations-${KEY}`));
});

test('alone, a worker whose hooks say idle is stale once, and never a possible wedge', async (t) => {
  const home = await homeWithTask(t);
  home.turn('a', 'idle');
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
  assert.equal(await runOutTimer(home), '');
});

test('watchers started in quick succession do not make a pane stale', async (t) => {
  const home = await homeWithTask(t, { env: { FM_POLL: '3600' } });
  for (let run = 0; run < 5; run++) assert.deepEqual(await look(home), []);
});

test('a busy worker with a frozen screen is left alone until its turn is overlong', async (t) => {
  const home = await homeWithTask(t);
  home.turn('a', 'busy');
  assert.deepEqual(await settle(home), []);
  assert.equal(await runOutTimer(home), '');
  home.backdate(3700, 'a.meta');
  assert.match(await runOutTimer(home), /possible wedge, escalation 1/);
});

test('a finished worker never escalates, and alone it is not even reported twice', async (t) => {
  for (const [lineage, expected] of [
    ['alone', []],
    ['upstream', ['stale: crew:fm-a']],
  ]) {
    const home = await homeWithTask(t, { lineage });
    home.say('a', 'done: x');
    home.write('.hb-surfaced-a', 'done: x');
    assert.deepEqual(await settle(home), expected);
    await look(home);
    assert.ok(!home.has(`.stale-since-${KEY}`));
  }
});

test('a running pipeline outranks an old done line, under the wedge timer', async (t) => {
  const home = await homeWithTask(t, { lineage: 'upstream' });
  home.say('a', 'done: x');
  home.crew('a', 'working', 'run-step');
  assert.deepEqual(await settle(home), []);
  assert.match(await runOutTimer(home), /escalation 1/);
});

test('a declared wait gets one look, and then only the long cadence', async (t) => {
  const home = await homeWithTask(t);
  home.say('a', 'paused: waiting for quota');
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
  assert.equal(await runOutTimer(home), '');
  home.backdate(3700, 'a.status', `.paused-resurfaced-${KEY}`);
  assert.match(
    (await look(home))[0],
    /\(paused 370\ds, awaiting external - declared pause, rechecked on a long cadence/,
  );
  assert.deepEqual(await look(home), []);
  home.say('a', 'working: quota is back');
  await look(home);
  assert.ok(!home.has(`.paused-${KEY}`));
});

test('dnth reports one declaration once, however its screen ticks', async (t) => {
  const home = await homeWithTask(t, { lineage: 'dnth' });
  home.say('a', 'paused: x');
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
  home.screens.set('a', 'tick');
  assert.deepEqual(await settle(home), []);
  home.say('a', 'paused: something else');
  assert.match((await look(home))[0], /declared pause/);
});

test('an empty pane says nothing more, unless a wait was declared in it', async (t) => {
  const home = await homeWithTask(t);
  assert.deepEqual(await look(home, ['a']), []);
  home.say('a', 'paused: x');
  home.backdate(3700, 'a.status');
  assert.match((await look(home, ['a']))[0], /declared pause/);
});

test('away mode gets each stale screen once, with no triage', async (t) => {
  const home = await homeWithTask(t, { lineage: 'upstream' });
  home.write('.afk');
  home.crew('a', 'working', 'run-step');
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
  assert.equal(await runOutTimer(home), '');
});

test("other terminals and busy footers are read by the checkout's bash", async (t) => {
  const siblings = {
    'fm-backend.sh': 'fm_backend_capture() { cat >/dev/null; echo "$2 on $1"; }',
    'fm-busy-lib.sh':
      'fm_busy_classify_meta() { case $4 in *esc*) echo busy footer ;; *) echo idle ;; esac; }',
  };
  const home = await homeWithTask(t, { lineage: 'upstream', siblings }, { backend: 'zellij' });
  home.addTask('b', { harness: 'grok' });
  home.screens.set('b', 'esc to interrupt');
  await look(home);
  home.backdate(60, '.hash-crew_fm-b');
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
  assert.equal(home.read('.count-crew_fm-b'), '2\n');
});

test('dnth does not call a finished run a wedge', async (t) => {
  const home = await homeWithTask(t, { lineage: 'dnth' });
  home.crew('a', 'done', 'run-step');
  assert.deepEqual(await settle(home), []);
  assert.equal(await runOutTimer(home), '');
});

test('writes to the worktree put off the alarm, with a reminder now and then', async (t) => {
  const home = await homeWithTask(t, { lineage: 'dnth' });
  await settle(home);
  home.write('../a/node_modules/cache');
  assert.match(await runOutTimer(home), /escalation 1/);
  home.write('../a/src/new.ts');
  assert.equal(await runOutTimer(home), '');
  home.backdate(2800, `.writing-since-${KEY}`);
  assert.match(await runOutTimer(home), /writing its worktree for 280\ds, rechecked on a long cadence/);
});

test("a captain's hold puts off the alarm", async (t) => {
  const home = await homeWithTask(t, {
    lineage: 'dnth',
    siblings: { 'fm-captain-hold.sh': '[ "$*" = "open a" ]' },
  });
  await settle(home);
  assert.equal(await runOutTimer(home), '');
  home.backdate(2800, `.wait-since-${KEY}`);
  assert.match(
    await runOutTimer(home),
    /\(idle 30\ds - backlog captain hold, awaiting the captain, rechecked/,
  );
});

test('an unanswered question puts off the alarm where the home asks for that', async (t) => {
  const home = await homeWithTask(t, { lineage: 'dnth' });
  home.say('a', 'needs-decision [key=nm-7-review]: fix?');
  home.backdate(2800, 'a.status');
  home.crew('a', 'working', 'run-step');
  await settle(home);
  home.switchOn('wedge-defer-worker-wait');
  assert.match(await runOutTimer(home), /, waiting 280\ds - worker decision, awaiting the supervisor/);
  home.write('a.inbox/handled/001.msg');
  assert.match(await runOutTimer(home), /escalation 1/);
  home.switchOn('wedge-defer-parked-gate');
  home.crew('a', 'parked', 'run-step', 'parked at review · ask-user: authority decision · run: 7');
  assert.match(await runOutTimer(home), /verified wait at a parked gate/);
});

test('dnth reports open work behind a screen that keeps ticking', async (t) => {
  const home = await homeWithTask(t, { lineage: 'dnth' });
  home.backdate(700, 'a.meta');
  home.write('../data/backlog.md', '## In flight\r\n- [ ] ab x\r\n## Queued\r\n- [ ] a - later\r\n');
  assert.deepEqual(await look(home), []);
  home.write('../data/backlog.md', '## In flight\r\n- [ ] a - now\r\n');
  assert.match((await look(home))[0], /idle-with-open-work: .* within 600s of turn-end/);
  assert.deepEqual(await look(home), []);
});

test('an idle secondmate is healthy, in dnth for as long as its watcher beats', async (t) => {
  assert.deepEqual(await settle(await homeWithTask(t, { lineage: 'upstream' }, { kind: 'secondmate' })), []);
  const home = await scratchWatch(t, { lineage: 'dnth' });
  home.addTask('a', { kind: 'secondmate', home: home.path('../mate') });
  home.write('../mate/state/.last-watcher-beat');
  assert.deepEqual(await settle(home), []);
  home.backdate(300, '../mate/state/.last-watcher-beat');
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
});

test('a remote secondmate is stale only after several failed probes, and never while dormant', async (t) => {
  const compute = `fm_compute_is_dormant() { [ -e "$1/asleep" ]; }
    fm_compute_lifecycle() { echo stopped; }; fm_compute_meta_path() { echo "$1/asleep"; }`;
  const siblings = { 'fm-on.sh': 'exit 255', 'fm-compute-lib.sh': compute };
  const home = await homeWithTask(
    t,
    { lineage: 'dnth', siblings },
    { kind: 'secondmate', remote_host: 'far' },
  );
  assert.deepEqual(await settle(home), []);
  assert.deepEqual(await settle(home), ['stale: crew:fm-a']);
  home.write('../data/asleep');
  assert.equal(await runOutTimer(home), '');
  home.backdate(2800, '../data/asleep');
  assert.match((await look(home))[0], /compute lifecycle=stopped dormant 280\ds/);
});

test('a herdr agent that waits for a person is reported as it happens', async (t) => {
  const siblings = {
    'fm-backend.sh': `fm_backend_events_capable() { :; }
      fm_backend_wait_transition() { echo "\${5#*:} blocked"; }
      fm_backend_commit_transition() { echo "$4" >"$2/.committed"; }`,
    'fm-transition-lib.sh': `fm_transition_pane_id() { echo "\${1% *}"; }; fm_transition_to_status() { echo "\${1#* }"; }`,
  };
  const home = await homeWithTask(
    t,
    { lineage: 'upstream', siblings },
    { backend: 'herdr', window: 's:w1:p2' },
  );
  const transitions = new TransitionObserver(home.watch);
  home.watch.agenda.add('poll', '', 60_000);
  transitions.afterPoll(home.fleet());
  await home.watch.agenda.wait();
  assert.match(
    (await home.reasons(transitions.attend()))[0],
    /^stale: s:w1:p2 \(herdr: agent blocked - waiting on human/,
  );
  assert.equal(home.read('.committed'), 'w1:p2 blocked\n');
});
