// A script that fails must not pass for one that had nothing to say.
import assert from 'node:assert/strict';
import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { bridgeOf } from '../../lib/firstmate/agent-hooks.ts';
import { requireDispatchable } from '../../lib/firstmate/backlog.ts';
import { observeChores } from '../../lib/firstmate/watch/chores.ts';
import { dutiesOf } from '../../lib/firstmate/watch/duties.ts';
import { renewWorktreeHooks } from '../../lib/firstmate/worktree-hooks.ts';
import { findBase } from '../../lib/lifecycle/spawn/worktree.ts';
import { observePanes } from '../../lib/watch/panes/observe.ts';
import { openWatch } from '../../lib/watch/run.ts';
import { SignalObserver } from '../../lib/watch/signals.ts';
import { scratchCheckout } from '../support/checkout.ts';
import { scratchTask } from '../support/custody.ts';
import { epochAgo, scratchWatch } from '../support/watch.ts';

const KILLED = 'kill -KILL $$';

/** The same context, in which that git command does not answer. */
function withHungGit(context, command) {
  const run = async (directory, args, options) =>
    args[0] === command
      ? { end: 'timed-out', stdout: '', stderr: '' }
      : context.git.run(directory, args, options);
  return { ...context, git: { ...context.git, run } };
}

test('a crew state from a script that then fails absorbs no signal', async (t) => {
  const siblings = { 'fm-crew-state.sh': 'echo "state: working · source: pane"; exit 1' };
  const home = await scratchWatch(t, { lineage: 'upstream', siblings, env: { FM_SIGNAL_GRACE: '0' } });
  home.addTask('a');
  home.say('a', 'working: x');
  assert.deepEqual(await home.reasons(new SignalObserver(home.watch).observe(['a'])), ['signal: a.status']);
});

test('a chore that is cut short is trouble, and an alarm that was not sounded is tried again', async (t) => {
  const siblings = {
    'fm-busy-lib.sh': '',
    'fm-pending-reply-lib.sh': 'false',
    'fm-wedge-alarm-lib.sh': `wedge_alarm_notify() { echo >>"$FM_STATE_OVERRIDE/.tries"; ${KILLED}; }`,
    'fm-ext-lib.sh': '',
    'fm-ext-overdue-lib.sh': 'false',
    'fm-idle-sleep.sh': KILLED,
  };
  const home = await scratchWatch(t, { lineage: 'dnth', siblings });
  home.write('pending-replies/abc');
  home.write('.wake-queue', `${epochAgo(400)}\t7\tcheck\tk\tcheck: x\n`);
  for (const name of ['ext-bridge', 'idle-sleep']) home.switchOn(name);
  for (let poll = 0; poll < 2; poll++) await home.reasons(observeChores(home.watch, home.fleet()));
  assert.deepEqual(
    home.warnings.map((text) => text.split(':')[0]),
    ['pending replies', 'undelivered wakes', 'the bridge', 'idle sleep'].map(
      (subject) => `cannot watch ${subject}`,
    ),
  );
  assert.equal(home.read('.tries'), '\n\n');
});

test('a terminal that only a broken library can read is not passed over in silence', async (t) => {
  const siblings = { 'fm-backend.sh': 'false', 'fm-busy-lib.sh': '' };
  const home = await scratchWatch(t, { lineage: 'upstream', siblings });
  home.addTask('a', { backend: 'zellij' });
  const round = { tasks: [...home.fleet().tasks.values()], gone: new Set() };
  await assert.rejects(home.reasons(observePanes(home.watch, round)), /fm-backend.sh exited 125/);
});

test('a check migration that cannot be started blocks the watcher', async (t) => {
  const context = scratchCheckout(t, 'upstream', { 'fm-pr-check-migrate.sh': '' });
  chmodSync(join(context.home.checkout, 'bin/fm-pr-check-migrate.sh'), 0o644);
  writeFileSync(join(context.home.state, 'a.check.sh'), '');
  await assert.rejects(openWatch(context, { duties: dutiesOf(context) }), {
    code: 'check-migration-blocked',
  });
});

test('a backlog row that does not say whether it is held is not started', async (t) => {
  const library =
    'fm_backlog_transition_applies() { :; }; fm_backlog_row_probe() { FM_BACKLOG_ROW_STATE=queued; }';
  const context = scratchCheckout(t, 'dnth', {
    'fm-tasks-axi-lib.sh': '',
    'fm-backlog-transition-lib.sh': library,
  });
  await assert.rejects(requireDispatchable(context, 'a', 'ship'), { code: 'backlog-refused' });
});

test('devin is not started when the checkout cannot say which agent supervises', async (t) => {
  const context = scratchCheckout(t, 'dnth', { 'fm-devin-turnend-hook.sh': '', 'fm-harness.sh': 'exit 1' });
  await assert.rejects(
    bridgeOf(context, { harness: 'devin' }).identify(context, 'a', { env: {} }),
    /exited 1/,
  );
});

test("a git that does not answer leaves no earlier worker's hooks, and chooses no other base", async (t) => {
  const { context, task, project, worktree } = scratchTask(t, scratchCheckout(t, 'upstream'));
  mkdirSync(join(worktree, '.claude'));
  writeFileSync(join(worktree, '.claude/settings.local.json'), 'fm-busy-event.sh');
  await assert.rejects(renewWorktreeHooks(withHungGit(context, 'check-ignore'), task, {}), {
    code: 'git-failed',
  });
  for (const command of ['config', 'rev-parse'])
    await assert.rejects(findBase(withHungGit(context, command), project), { code: 'git-failed' });
});
