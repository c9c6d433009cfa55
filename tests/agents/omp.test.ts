import assert from 'node:assert/strict';
import { once } from 'node:events';
import { realpathSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { ROWS } from '../../lib/agents/table.ts';
import { inCheckout, OPTIONS, QUESTION, SHIP, testActivity, testDialog } from './common.ts';
import { assemble, ID, isRunning } from './crew.ts';
import { testExtension, testHungHandler } from './extension.ts';
import { assertRecovers, spawnWithWork } from './work.ts';

testExtension('omp');
testHungHandler('omp', 'agent_end');
testDialog('omp', /No (model selected|API key)/, (crew) =>
  rmSync(`${crew.env.HOME}/.omp`, { recursive: true }),
);

testActivity('omp', {
  error: { code: '400' },
  ask: ['ask', { questions: [{ id: 'q', question: QUESTION, options: OPTIONS }] }],
});

test('omp past its --max-time takes every doorbell and calls no model, and is recovered', async (t) => {
  const crew = await assemble(t, ['omp']);
  const seconds = 30;
  crew.configure('harnesses/omp.json', { ...ROWS.omp, args: [...ROWS.omp.args, '--max-time', `${seconds}`] });
  const before = await spawnWithWork(crew, 'omp');
  // The successor is an ordinary one, which a slow machine cannot run out of time.
  rmSync(join(crew.env.FM_HOME, 'config/harnesses'), { recursive: true });
  await setTimeout(crew.model.requests[0].at + seconds * 1000 - Date.now());
  const asked = crew.model.requests.length;
  const ring = await assertRecovers(crew, before);
  assert.equal(ring.receipt, 'queued');
  assert.match(crew.model.requests[asked].text, /launch-brief: /, "the next request was the successor's");
});

test('omp hands its task on to pi, and the broker of its jobs ends with it', async (t) => {
  const crew = await assemble(t, ['omp', 'pi']);
  const job = {
    op: 'start',
    name: 'job',
    application: 'sh',
    args: ['-c', 'echo $$ $PPID >~/hub.pids; exec sleep 600'],
  };
  await crew.spawn('omp', `call: hub ${JSON.stringify(job)}`);
  const pids = await crew.until(() => crew.read(join(crew.env.HOME, 'hub.pids')).match(/\d+/g));
  await crew.untilTurnEnds();
  assert.notEqual(Number(pids[1]), crew.pid, 'the job runs under a broker');
  const entry = realpathSync(join(process.env.AGENTS_DIR, 'omp/node_modules/.bin/omp'));
  assert.equal(crew.meta('omp_bin'), entry);
  assert.match(crew.meta('omp_bun'), /\/bun(\.exe)?$/);

  // Once the agent is dead, no walk of its children finds the broker.
  process.kill(crew.pid, 'SIGKILL');
  await crew.send('--no-ring', 'run: echo $FM_PI_HARNESS >successor.txt');
  await crew.control('relaunch', '--harness', 'pi', '--note', 'Carry on.');
  assert.deepEqual(pids.map(isRunning), [false, false]);
  await crew.untilHandled();
  assert.equal(await crew.sh('cat successor.txt'), 'pi');
  assert.deepEqual([crew.meta('harness'), crew.meta('omp_bin')], ['pi', undefined]);
});

const argumentsOf = (crew) => crew.read(`/proc/${crew.pid}/cmdline`).split('\0');

test('omp gets a prewalk target that it lists, keeps it, and starts without one that it does not', async (t) => {
  const crew = await assemble(t, ['omp']);
  const { stderr } = await crew.spawn('omp', '', '--prewalk-into', 'scripted/m1:high');
  assert.match(stderr, /prewalk target 'scripted\/m1:high' will not be used/);
  assert.deepEqual(
    [argumentsOf(crew).includes('--no-prewalk'), crew.meta('prewalk_into')],
    [true, undefined],
  );
  await crew.untilTurnEnds();
  await crew.control('exit');
  const relaunch = (target) => crew.run('fm-spawn', [ID, '--relaunch', '--prewalk-into', target]);
  await assert.rejects(relaunch('scripted/absent'), /will not be used.*nothing was changed/);
  await relaunch('scripted/m2:high');
  await crew.untilTurnEnds();
  await crew.control('relaunch', '--note', 'Carry on.');
  await crew.untilTurnEnds();
  assert.ok(argumentsOf(crew).includes('--prewalk-into=scripted/m2:high'));
  assert.equal(crew.meta('prewalk_into'), 'scripted/m2:high');
});

test("omp shows an auth broker its token, which is in none of the home's files", async (t) => {
  const crew = await assemble(t, ['omp']);
  const shown = [];
  const broker = createServer((request, response) => {
    shown.push(request.headers.authorization);
    response.writeHead(401).end();
  });
  await once(broker.listen(0, '127.0.0.1'), 'listening');
  t.after(() => broker.close().closeAllConnections());
  await crew.sh('umask 077 && echo sesame >token', crew.root);
  crew.env.FM_OMP_AUTH_BROKER_URL = `http://127.0.0.1:${broker.address().port}`;
  crew.env.FM_OMP_AUTH_BROKER_TOKEN_FILE = join(crew.root, 'token');
  // Whether omp goes on after that refusal is its own affair.
  await crew.spawn('omp', '').catch(() => {});
  await crew.until(() => shown.includes('Bearer sesame'));
  assert.equal(await crew.sh('grep -rl sesame "$FM_HOME" || true', crew.root), '');
});

test('omp in the fork is told to orchestrate when its brief asks for that', async (t) => {
  const crew = await assemble(t, ['omp']);
  inCheckout(t, crew);
  crew.write(
    join(crew.env.FM_HOME, 'data', ID, 'brief.md'),
    '---\r\norchestration: enabled\r\n---\r\nDo it.\r\n',
  );
  await crew.run('fm-spawn', [ID, crew.project, 'omp', ...SHIP]);
  await crew.untilTurnEnds();
  assert.match(crew.model.requests[0].text, /launch-brief: orchestrate\n\nRead the brief at /);
});

test("omp in a FirstMate checkout leads its foreground group, uses the checkout's doorbell, and is recovered", async (t) => {
  const crew = await assemble(t, ['omp']);
  const checkout = inCheckout(t, crew);
  crew.write(
    join(checkout, '.omp/extensions/lib/fm-task-inbox-doorbell.ts'),
    `import { writeFileSync } from 'node:fs';
    import { installDoorbell } from ${JSON.stringify(join(import.meta.dirname, '../../lib/agents/extension/doorbell.ts'))};
    export function installTaskInboxDoorbell(omp, options) {
      writeFileSync(process.env.HOME + '/options.json', JSON.stringify(options));
      return installDoorbell(omp, options);
    }`,
  );
  const before = await spawnWithWork(crew, 'omp', ...SHIP);
  assert.equal(Number(await crew.sh(`ps -o tpgid= -p ${crew.pid}`)), crew.pid);
  assert.equal(crew.read(crew.state('omp-doorbell-ready')), `${crew.pid}\n`);
  assert.deepEqual(JSON.parse(crew.read(join(crew.env.HOME, 'options.json'))), {
    inboxDir: crew.state('inbox'),
    readyMarker: crew.state('omp-doorbell-ready'),
    failureJournal: crew.state('omp-doorbell-failed'),
    observeTurns: false,
  });
  await crew.wedge('block');
  await assertRecovers(crew, before);
});
