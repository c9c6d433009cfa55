import assert from 'node:assert/strict';
import { appendFileSync, chmodSync, linkSync, readdirSync } from 'node:fs';
import { test } from 'node:test';
import { observeRetirements } from '../../lib/firstmate/watch/merge-polls.ts';
import { waitFor } from '../../lib/system/clock.ts';
import { sha256 } from '../../lib/system/text.ts';
import { readWakes } from '../../lib/task/wake-queue.ts';
import { observeChecks } from '../../lib/watch/checks.ts';
import { scratchWatch } from '../support/watch.ts';

const env = { FM_CHECK_INTERVAL: '0' };
const sweep = (home) => home.reasons(observeChecks(home.watch, home.fleet()));

function register(home, id, script) {
  home.write(`${id}.check.sh`, script, 0o700);
  home.write(`${id}.check-trust`, `fm-custom-check-v1\n${sha256(script)}\n`);
}

const PR_LIBRARY = `
fm_pr_poll_snapshot_capture() { FM_PR_POLL_SNAPSHOT_URL=https://forge.invalid/1 FM_PR_POLL_SNAPSHOT_HASH='a $b'; }
fm_pr_poll_retirement_publish() { [ "$FM_PR_POLL_SNAPSHOT_HASH" = 'a $b' ]; }
fm_pr_poll_retirement_recover_one() { rm "$1/$2.check.sh"; }
fm_pr_poll_retirement_recover_all() { FM_PR_POLL_RETIREMENT_REJECTED=" $1/a.pr-poll-retirement"; false; }
fm_pr_poll_review_notified() { [ "$(cat "$1/.notice")" = "$3" ]; }
fm_pr_poll_review_mark() { echo "$3" >"$1/.notice"; }
fm_pr_poll_review_notified_remove() { rm "$1/.notice"; }`;

async function homeWithPoll(t, lineage) {
  const siblings = {
    'fm-pr-lib.sh': PR_LIBRARY,
    'fm-pr-poll.sh': '[ "$1 $3" = "--validated https://forge.invalid/1" ] && cat "$FM_HOME/state/.answer"',
    'fm-merge-outcome-lib.sh': 'fm_merge_outcome_report() { echo "$3 $4 $5" >"$2/.outcome"; }',
  };
  const home = await scratchWatch(t, { lineage, siblings, env });
  home.write('a.check.sh', 'echo this file is never run');
  home.write('a.pr-poll-registration');
  return home;
}

test('a registered check wakes with what it prints, once an interval', async (t) => {
  const home = await scratchWatch(t, { lineage: 'upstream' });
  register(home, 'a', 'echo noise >&2; exit 3');
  register(home, 'b', 'printf "two\\nlines\\n\\n"; exit 1');
  assert.deepEqual(await sweep(home), ['check: b.check.sh: two\nlines']);
  assert.deepEqual(await sweep(home), []);
  assert.ok(!readdirSync(home.path('.')).some((name) => name.includes('custom-check')));
});

test('a check that was changed, opened up, linked or never registered is not run', async (t) => {
  const home = await scratchWatch(t, { env });
  for (const id of ['changed', 'linked', 'open']) register(home, id, 'touch "$FM_HOME/state/ran"\n');
  appendFileSync(home.path('changed.check.sh'), '\n');
  linkSync(home.path('linked.check.sh'), home.path('other'));
  chmodSync(home.path('open.check.sh'), 0o755);
  home.write('stray.check.sh', 'touch "$FM_HOME/state/ran"', 0o700);
  const names = 'changed.check.sh linked.check.sh open.check.sh stray.check.sh';
  assert.deepEqual(await sweep(home), [`check: rejected unauthenticated state checks: ${names}`]);
  assert.ok(!home.has('ran'));
});

test('a check that hangs is ended, and so is what a check leaves running', async (t) => {
  const hanging = await scratchWatch(t, { env: { FM_CHECK_TIMEOUT: '0.1' } });
  register(hanging, 'a', 'sleep 600');
  assert.deepEqual(await sweep(hanging), []);
  const home = await scratchWatch(t);
  register(home, 'a', 'sleep 600 & echo $!');
  const pid = Number((await sweep(home))[0].split(' ').at(-1));
  const { clock, processes } = home.watch;
  assert.ok(await waitFor(clock, 30_000, () => (processes.get(pid)?.state ?? 'zombie') === 'zombie'));
});

test('a check that always prints does not starve the next', async (t) => {
  const home = await scratchWatch(t, { env });
  for (const id of ['a', 'b']) register(home, id, `echo from ${id}`);
  for (const id of ['a', 'b', 'a']) {
    const { value } = await observeChecks(home.watch, home.fleet()).next();
    assert.match(value.reason, new RegExp(`from ${id}$`));
  }
});

test('upstream queues a merge and retires its poll', async (t) => {
  const home = await homeWithPoll(t, 'upstream');
  assert.deepEqual(await sweep(home), []);
  home.write('.answer', 'merged\n');
  assert.deepEqual(await sweep(home), ['check: a.check.sh: merged']);
  assert.equal(readWakes(home.watch)[0].key, home.path('a.check.sh'));
  assert.ok(!home.has('a.check.sh'));
});

test('dnth reports a review once, and leaves the row of a merge to its own library', async (t) => {
  const home = await homeWithPoll(t, 'dnth');
  home.write('.answer', 'review https://forge.invalid/1 2 threads');
  assert.equal((await sweep(home)).length, 1);
  assert.deepEqual(await sweep(home), []);
  home.write('.answer', 'review https://forge.invalid/1 clear');
  assert.deepEqual(await sweep(home), []);
  assert.ok(!home.has('.notice'));
  home.write('.answer', 'merged');
  assert.deepEqual(await sweep(home), ['check: a.check.sh: merged']);
  assert.equal(home.read('.outcome'), 'a https://forge.invalid/1 poll\n');
  assert.equal(readWakes(home.watch).length, 1);
});

test('a retirement receipt that the library refuses is reported', async (t) => {
  const home = await homeWithPoll(t, 'upstream');
  home.write('a.pr-poll-retirement');
  assert.deepEqual(await home.reasons(observeRetirements(home.watch, home.fleet())), [
    'check: rejected unauthenticated PR poll retirement receipts: a.pr-poll-retirement',
  ]);
});

test("a relay's shim stands for the checkout's poller only while it is valid", async (t) => {
  const siblings = {
    'fm-x-lib.sh': 'fmx_poll_shim_valid() { grep -q sound "$1"; }',
    'fm-x-poll.sh': 'echo mention',
  };
  const home = await scratchWatch(t, { lineage: 'upstream', siblings, env });
  home.write('x-watch.check.sh', 'sound');
  assert.deepEqual(await sweep(home), ['check: x-watch.check.sh: mention']);
  home.write('x-watch.check.sh', 'tampered');
  assert.match((await sweep(home))[0], /rejected unauthenticated/);
});
