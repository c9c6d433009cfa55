import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readComposer } from '../../lib/agents/screen.ts';
import { ROWS } from '../../lib/agents/table.ts';
import {
  assertAnswers,
  assertSpared,
  inCheckout,
  OPTIONS,
  QUESTION,
  SHIP,
  suspend,
  testActivity,
  testDialog,
  testDraft,
  testLife,
} from './common.ts';
import { assemble, ID } from './crew.ts';
import { hold } from './model.ts';

testLife('claude', {
  flags: ['--model', 'm2', '--effort', 'high'],
  chosen: /"model":"m2".*"effort":"high"/,
  receipt: [undefined],
  wedge: (crew) => suspend(crew.pid),
});
testDialog('claude', /trust this/i);
testDraft('claude');
testActivity('claude', {
  error: { code: 'unknown' },
  ask: [
    'AskUserQuestion',
    { questions: [{ question: QUESTION, header: 'Colour', options: OPTIONS, multiSelect: false }] },
  ],
});

const WAIT = 'echo >~/begun; until test -e ~/go; do sleep 0.1; done';

function addSettings(crew, settings) {
  const path = `${crew.env.HOME}/.claude/settings.json`;
  crew.write(path, { ...JSON.parse(crew.read(path)), ...settings });
}

/** A user's hook that runs `first`, and then refuses the first end of a turn. */
function blockingStop(first) {
  const command = `test -e ~/blocked && exit 0; touch ~/blocked; ${first}; echo 'Check it again.' >&2; exit 2`;
  return { hooks: { Stop: [{ hooks: [{ type: 'command', command }] }] } };
}

const hasToolResult = ({ body }) => JSON.stringify(body.messages).includes('"tool_result"');

test("claude stays in its turn when its subagent's model is overloaded", async (t) => {
  const crew = await assemble(t, ['claude']);
  addSettings(crew, {
    hooks: { StopFailure: [{ hooks: [{ type: 'command', command: 'cat >~/failure' }] }] },
  });
  // In a sandbox it would go on trying for minutes.
  crew.env.CLAUDE_CODE_MAX_RETRIES = '2';
  const isSubagents = ({ text }) => text.includes('Look around.') && !text.includes('call: ');
  crew.model.before = (request) => isSubagents(request) && 529;
  const gate = hold(crew.model, hasToolResult);
  const input = { description: 'look', prompt: 'Look around.' };
  await crew.spawn('claude', `call: Agent ${JSON.stringify(input)}`);
  await crew.until(() => gate.count > 0 && crew.read(`${crew.env.HOME}/failure`).includes('"agent_id"'));
  await assertSpared(crew);
  assert.ok(crew.isBusy);
  await assert.rejects(crew.run('fm-custody', ['retire', ID]), /in a turn/);
  gate.release();
  await assertAnswers(crew);
});

test("claude is kept while a user's Stop hook runs, and in the turn that the hook carries on", async (t) => {
  const crew = await assemble(t, ['claude']);
  addSettings(crew, blockingStop(WAIT));
  const gate = hold(crew.model, ({ text }) => text.includes('Check it again.'));
  await crew.spawn('claude', '');
  await crew.until(() => crew.read(`${crew.env.HOME}/begun`));
  await assertSpared(crew);
  crew.write(`${crew.env.HOME}/go`, '');
  await crew.until(() => gate.count > 0);
  await crew.untilActivity(({ turn }) => turn === 'busy');
  await assertSpared(crew);
  gate.release();
  await assertAnswers(crew);
});

test('claude is kept while it compacts its conversation', async (t) => {
  const crew = await assemble(t, ['claude']);
  await crew.spawn('claude', 'run: true');
  await crew.untilTurnEnds();
  const gate = hold(crew.model, () => true);
  await crew.keys('-l', '/compact');
  await crew.until(async () => /❯.\/compact/.test(await crew.screen()));
  await crew.keys('Enter');
  await crew.until(() => gate.count > 0);
  assert.equal((await crew.status()).activity.side_work, 'compaction');
  await assertSpared(crew);
  gate.release();
  await assertAnswers(crew);
});

test('claude shows its turn under a custom status line and above a task list, and is kept', async (t) => {
  const crew = await assemble(t, ['claude']);
  addSettings(crew, {
    statusLine: { type: 'command', command: 'echo my own status' },
    ...blockingStop('true'),
  });
  crew.env.CLAUDE_CODE_ENABLE_TODO_TOOLS = '1';
  for (const step of ['one', 'two', 'three', 'four', 'five']) {
    const input = { subject: `Do step ${step}`, description: step, activeForm: `Working on step ${step}` };
    crew.model.calls.push({ name: 'TaskCreate', input });
  }
  crew.model.calls.push({ name: 'TaskUpdate', input: { taskId: '1', status: 'in_progress' } });
  const gate = hold(crew.model, ({ text }) => text.includes('Check it again.'));
  await crew.spawn('claude', '');
  await crew.until(
    async () =>
      gate.count > 0 && /Working on step one….*Do step five.*my own status/s.test(await crew.screen()),
  );
  assert.deepEqual(readComposer(ROWS.claude, await crew.screen('-e')), { state: 'empty', working: true });
  await assertSpared(crew);
  gate.release();
  await assertAnswers(crew);
});

test("claude is out of its turn after a person's Escape, and the watcher rings it", async (t) => {
  const crew = await assemble(t, ['claude']);
  await crew.spawn('claude', `run: ${WAIT}`);
  await crew.until(() => crew.read(`${crew.env.HOME}/begun`));
  await crew.keys('Escape');
  const { last_turn } = await crew.untilActivity(({ turn }) => turn === 'idle');
  assert.equal(last_turn.why, 'interrupted');
  await crew.send('--no-ring', 'run: true');
  crew.watch();
  await assertAnswers(crew);
});

test('claude is rung when an early Escape has put a prompt of ours back into its input box', async (t) => {
  const crew = await assemble(t, ['claude']);
  const cancel = async (held, shown) => {
    await crew.until(() => crew.model.held > held);
    await crew.keys('Escape');
    await crew.until(async () => shown.test(readComposer(ROWS.claude, await crew.screen('-e')).text));
  };
  crew.model.silent = true;
  await crew.spawn('claude', '');
  await cancel(0, /./);
  const { held } = crew.model;
  const { ring } = await crew.send('run: true');
  assert.notEqual(ring.outcome, 'skipped', ring.detail);
  await cancel(held, /instruction waiting/);
  crew.model.silent = false;
  crew.watch();
  await assertAnswers(crew);
});

test('claude from a raw command is not reported idle by a claude -p that it runs', async (t) => {
  const crew = await assemble(t, ['claude']);
  inCheckout(t, crew);
  crew.write(`${crew.env.FM_HOME}/data/${ID}/brief.md`, 'A task for a test.\n');
  crew.model.calls.push({
    name: 'Bash',
    input: { command: `claude -p hello </dev/null >~/nested; ${WAIT}` },
  });
  const command = 'claude --dangerously-skip-permissions begin';
  await crew.run('fm-spawn', [ID, crew.project, command, ...SHIP]);
  await crew.until(() => crew.read(`${crew.env.HOME}/begun`));
  assert.equal(crew.read(`${crew.env.HOME}/nested`), 'Finished.\n');
  assert.ok(crew.isBusy);
  await assertSpared(crew);
  crew.write(`${crew.env.HOME}/go`, '');
  await assertAnswers(crew);
});
