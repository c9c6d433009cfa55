// omp in the real herdr, which HERDR names, with herdr's own omp integration. FIRSTMATE names a checkout.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { assemble, ID, isRunning } from './crew.ts';
import { assertRecovers, digestOf, leaveWork, spawnWithWork } from './work.ts';

const { HERDR, FIRSTMATE } = process.env;
const REPO = join(import.meta.dirname, '../..');
const MAX_SECONDS = 30;

async function inHerdr(t) {
  const crew = await assemble(t, ['omp']);
  fs.symlinkSync(HERDR, join(crew.root, 'bin/herdr'));
  crew.write(join(crew.root, 'shell'), '#!/bin/sh\nexec bash --noprofile --norc\n');
  fs.chmodSync(join(crew.root, 'shell'), 0o755);
  await crew.run('herdr', ['integration', 'install', 'omp']);
  crew.configure('backend', 'herdr');
  const herdr = async (...args) => (await crew.run('herdr', args, { reject: false })).stdout;
  crew.screen = () => herdr('pane', 'read', `${crew.meta('herdr_pane_id')}`, '--source', 'visible');
  const start = () => {
    const env = { ...crew.env, SHELL: join(crew.root, 'shell') };
    crew.run('herdr', ['server'], { env, stdio: 'ignore', stdin: undefined, detached: true, reject: false });
    return crew.until(() => herdr('pane', 'list'));
  };
  await start();
  const restart = async () => {
    await herdr('server', 'stop');
    await crew.until(async () => !(await herdr('pane', 'list')));
    await start();
  };
  return { crew, herdr, restart };
}

/** A copy of FIRSTMATE that has a row for omp, after a plain `install`. Its own spawn starts the worker. */
async function spawnInCheckout(t, crew) {
  const checkout = join(crew.root, 'checkout');
  await crew.run(join(REPO, 'scripts/copy-checkout.sh'), [FIRSTMATE, checkout]);
  const edit = (name, pattern, text) => {
    const path = join(checkout, 'bin', name);
    assert.match(crew.read(path), pattern);
    crew.write(path, crew.read(path).replace(pattern, text));
  };
  const launch = `FM_TASK_INBOX=${crew.state('inbox')} omp --auto-approve -e ${crew.root}/turns.ts $(cat "$FM_HOME/config/omp-args") "$(cat __BRIEF__)"`;
  edit(
    'fm-spawn.sh',
    /^ {4}grok\) printf '%s' 'grok /m,
    (row) => `    omp) printf '%s' '${launch}' ;;\n${row}`,
  );
  edit('fm-spawn.sh', /\|pi\|pi-signed\|grok\|/g, '|omp$&');
  edit('fm-spawn.sh', /^ {4}claude\*\|opencode\*\|pi/m, '$&|omp');
  edit('fm-busy-lib.sh', /^ {4}pi\|pi-signed\) adapter=pi-ext ;;$/m, '$&\n    omp) adapter=omp-ext ;;');
  crew.write(join(crew.root, 'turns.ts'), turnReporter(checkout, crew));
  edit('fm-control-lib.sh', /(?<=\|)pi\|pi-signed(?=[|)])/g, 'omp|$&');
  edit('fm-control-lib.sh', /^ {4}pi\) printf 'pi' ;;$/m, "$&\n    omp) printf 'omp' ;;");
  edit('backends/herdr.sh', /\/tmp(?=\/firstmate-herdr-presentation)/g, crew.root);
  await crew.sh('git init -q && git add . && git commit -qm first', checkout);
  await crew.sh(
    'git clone -q --bare . ../origin.git && git remote add origin "$PWD/../origin.git"',
    crew.project,
  );
  fs.symlinkSync(join(REPO, 'tests/support/treehouse.mjs'), join(crew.root, 'bin/treehouse'));
  t.after(() => fs.rmSync(`/tmp/fm-${ID}`, { recursive: true, force: true }));
  assert.match((await crew.run('fm-custody', ['install', checkout])).stdout, /mode: beside/);
  Object.assign(crew.env, {
    PATH: `${checkout}/bin:${crew.env.PATH}`,
    FM_SPAWN_NO_GUARD: '1',
    FM_SPAWN_SKIP_PARLAY: '1',
    FM_CHECK_INTERVAL: '1',
    FM_SIGNAL_GRACE: '0.2',
  });
  crew.control = (...args) => crew.run('fm-custody.sh', ['control', ID, ...args]);
  // With this workspace there, their spawn gives the task one of its own.
  await crew.run('herdr', ['workspace', 'create', '--label', 'firstmate']);
  crew.configure('spawn-capacity', 'mode=off');
  const brief = `A task for a test.\n${leaveWork(crew)}\n\nDelivery contract: mode=local-only\n`;
  crew.write(join(crew.env.FM_HOME, 'data', ID, 'brief.md'), brief);
  await crew.run('fm-spawn.sh', [ID, crew.project, 'omp', '--mode', 'local-only', '--yolo', 'off']);
  return Number(await crew.until(() => crew.read(join(crew.env.HOME, 'job.pid'))));
}

/** An extension like the one that FirstMate writes for pi. */
function turnReporter(checkout, crew) {
  return `import { execFile } from 'node:child_process';
  import { readFileSync } from 'node:fs';
  const generation = readFileSync('${crew.state('busy-gen')}', 'utf8').trim();
  const report = (state, event) => new Promise((done) => execFile('${checkout}/bin/fm-busy-event.sh',
    ['apply', '${crew.env.FM_HOME}/state', '${ID}', state, '--gen', generation, '--source', 'omp-ext', '--event', event],
    () => done()));
  export default function (omp) {
    omp.on('agent_start', () => report('busy', 'agent-start'));
    omp.on('agent_end', () => report('idle', 'agent-end'));
  }`;
}

/** Arms their watcher again whenever it ends, and acknowledges its wakes, as a supervisor would. */
function supervise(crew) {
  const acknowledge = "sed -n 's/^WAKE_ACK_REQUIRED: .*fm-wake-drain.sh //p' | xargs -r fm-wake-drain.sh";
  const loop = `while :; do fm-watch.sh || sleep 0.5; fm-wake-drain.sh 2>&1 >>watch.log | ${acknowledge}; done`;
  crew.run('sh', ['-c', `exec >>watch.log 2>&1; ${loop}`], { reject: false });
}

const send = (crew) =>
  crew.run('fm-custody.sh', [
    'task-inbox',
    'send',
    ID,
    '--expect',
    'file:seen.log',
    'run: cp ticks.log seen.log',
  ]);
const agents = async (crew) =>
  (await crew.sh("pgrep -f -- '[o]mp --(auto-approve|resume)' || true")).match(/\d+/g) ?? [];
const options = { skip: !(HERDR && FIRSTMATE) && 'HERDR or FIRSTMATE is not set' };

test('in a home that stands alone omp is recovered, and herdr has nothing to resume', {
  skip: !HERDR,
}, async (t) => {
  const { crew, herdr, restart } = await inHerdr(t);
  const before = await spawnWithWork(crew, 'omp');
  await crew.wedge('block');
  await assertRecovers(crew, before);
  assert.match(await herdr('pane', 'list'), /"agent":"omp"/);
  await restart();
  assert.doesNotMatch(await herdr('pane', 'list'), /agent_session/);
});

test(
  "omp past its --max-time is recovered through a checkout's relaunch, with only its watcher running",
  options,
  async (t) => {
    const { crew } = await inHerdr(t);
    crew.configure('omp-args', `--max-time ${MAX_SECONDS}`);
    const job = await spawnInCheckout(t, crew);
    crew.configure('omp-args', '');
    const pane = crew.meta('window');
    await setTimeout(crew.model.requests[0].at + MAX_SECONDS * 1000 - Date.now());
    const [[agent], digest, asked] = [await agents(crew), await digestOf(crew), crew.model.requests.length];
    await send(crew);
    supervise(crew);
    await crew.until(() =>
      /recovery of \S+ (recovered|escalated|settled)/.test(crew.read(join(crew.root, 'watch.log'))),
    );
    const { disposition, budget, evidence } = await crew.status();
    assert.deepEqual(
      [disposition, budget.used],
      ['recovered', 1],
      crew.read(crew.state('recovery/timeline.jsonl')),
    );
    assert.deepEqual([isRunning(agent), isRunning(job), (await agents(crew)).length], [false, false, 1]);
    assert.deepEqual([await digestOf(crew), crew.meta('window')], [digest, pane]);
    assert.match(crew.model.requests[asked].text, /Progress note/, "the next request was the successor's");
    assert.ok(crew.read(evidence).includes(`its transaction ${crew.meta('control_relaunch_tx')}`));
    await crew.sh('cmp ticks.log seen.log');
  },
);

test("a checkout's omp that herdr has resumed gets no doorbell and no successor", options, async (t) => {
  const { crew, herdr, restart } = await inHerdr(t);
  crew.configure('omp-args', '');
  await spawnInCheckout(t, crew);
  await crew.until(async () =>
    /"agent_session".*"agent_status":"(idle|done)"|"agent_status":"(idle|done)".*"agent_session"/.test(
      await herdr('pane', 'get', crew.meta('herdr_pane_id')),
    ),
  );
  const [[first], generation] = [await agents(crew), crew.meta('spawn_gen')];
  await restart();
  await send(crew);
  await crew.until(async () => (await agents(crew)).some((pid) => pid !== first));
  const asked = crew.model.requests.length;
  await send(crew);
  await crew.control('recover');
  const { agent, agent_detail } = await crew.status();
  assert.equal(agent, 'unknown');
  assert.match(agent_detail, /holds the window, and is not the agent/);
  assert.doesNotMatch(await crew.screen(), /instruction waiting/);
  assert.deepEqual([(await agents(crew)).length, crew.meta('spawn_gen')], [1, generation]);
  assert.equal(crew.model.requests.length, asked);
});
