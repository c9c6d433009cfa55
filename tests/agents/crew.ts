// One task with a real agent in a scratch home, driven through the executables as a user would.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { BIN, scratchEnvironment } from '../support/scratch.ts';
import { startModel } from './model.ts';
import { SETUPS } from './setups.ts';

// In a checkout the id names a directory in /tmp, which two runs must not share.
export const ID = `job-${randomUUID().slice(0, 8)}`;
const PATIENCE_MS = 180_000;

/** Only the named agents answer to their names. `trust: false` leaves the project unknown to them. */
export async function assemble(t, agents, { trust = true } = {}) {
  assert.deepEqual(Object.keys(networkInterfaces()), ['lo'], 'run these tests with `make test-agents`');
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'fm-agents-')));
  t.after(() => disband(root));
  const crew = new Crew(root, await startModel(t));
  const trusted = trust ? crew.project : join(root, 'elsewhere');
  for (const agent of agents) crew.install(agent, SETUPS[agent]({ url: crew.model.url, trusted }));
  crew.env.PATH += ['', join(root, 'bin'), BIN, '/usr/bin', '/bin'].join(':');
  fs.mkdirSync(join(root, 'bin'));
  fs.symlinkSync(process.execPath, join(root, 'bin/node'));
  crew.write(join(crew.env.HOME, '.tmux.conf'), 'set -g default-command "exec bash --noprofile --norc"\n');
  crew.write(join(crew.project, 'tracked.txt'), 'one\n');
  await crew.sh('git init -qb main && git add . && git commit -qm first', crew.project);
  return crew;
}

class Crew {
  id = ID;
  /** The command that leads into the machine's present boot, if it has been restarted. */
  entry = [];

  constructor(root, model) {
    this.model = model;
    this.root = root;
    this.project = join(root, 'project');
    this.env = scratchEnvironment(root, {
      PATH: join(root, 'nothing'),
      SHELL: '/bin/bash',
      LANG: 'C.UTF-8',
      TMPDIR: root,
      DO_NOT_TRACK: '1',
      FM_POLL: '1',
      FM_TASK_INBOX_GRACE_SECS: '1',
      FM_RECOVERY_STOP_GRACE_SECS: '0.5',
      FM_CONTROL_SETTLE_WAIT: '120',
      // Past our patience, so that an exit command that does not work fails its test.
      FM_CONTROL_EXIT_WAIT: '600',
    });
  }

  /** The same crew, with another of its tasks in view. */
  task(id) {
    return Object.assign(Object.create(this), { id });
  }

  /** Cuts the power. What is run afterwards is in a fresh namespace, with another boot id. */
  async reboot() {
    await killAll(this.root);
    const bootId = join(this.root, 'boot-id');
    fs.rmSync(bootId, { force: true });
    this.write(bootId, `${randomUUID()}\n`);
    const init = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && echo up && sleep infinity; exit';
    const spaces = ['--map-current-user', '--keep-caps', '--pid', '--mount-proc', '--kill-child'];
    Object.assign(this, { entry: [], isWatched: false });
    const machine = this.run('unshare', [...spaces, 'bash', '-c', init, bootId], { reject: false });
    assert.ok(
      Array.isArray(await Promise.race([once(machine.stdout, 'data'), machine])),
      'the machine starts',
    );
    const first = (await this.sh(`ps -o pid= --ppid ${machine.pid}`, this.root)).trim();
    this.entry = ['nsenter', '--target', first, '--user', '--mount', '--pid', '--preserve-credentials'];
  }

  /** Signals the process that does the agent's work, which may be the child of a launcher. */
  signal(name) {
    return this.sh(
      `kill -${name} $(pgrep -x -P ${this.pid} 'codex|grok.*|.?opencode.*' || echo ${this.pid})`,
      this.root,
    );
  }

  install(agent, { files, env, needs = [] }) {
    for (const [name, content] of Object.entries(files)) this.write(join(this.env.HOME, name), content);
    Object.assign(this.env, env);
    for (const name of [agent, ...needs])
      this.env.PATH += `:${join(process.env.AGENTS_DIR, name, 'node_modules/.bin')}`;
  }

  write(path, content) {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  }

  read(path) {
    return fs.existsSync(path) ? fs.readFileSync(path, 'utf8') : '';
  }

  run(program, args, options = {}) {
    const input = options.input === undefined ? { stdin: 'ignore' } : {};
    const inside = this.entry.length > 0 ? [...this.entry, 'env', `--chdir=${options.cwd ?? this.root}`] : [];
    const [first, ...rest] = [...inside, program, ...args];
    return execa(first, rest, { env: this.env, extendEnv: false, cwd: this.root, ...input, ...options });
  }

  async sh(text, cwd = this.worktree) {
    return (await this.run('sh', ['-ec', text], { cwd })).stdout;
  }

  state(suffix) {
    return join(this.env.FM_HOME, 'state', `${this.id}.${suffix}`);
  }

  meta(key) {
    return new RegExp(`^${key}=(.*)$`, 'm').exec(this.read(this.state('meta')))?.[1];
  }

  get worktree() {
    return this.meta('worktree');
  }

  get pid() {
    return JSON.parse(this.read(this.state('launch/worker.json'))).agent.pid;
  }

  configure(name, content) {
    this.write(join(this.env.FM_HOME, 'config', name), content);
  }

  spawn(harness, brief, ...flags) {
    const args = [this.id, this.project, harness, '--brief', '-', ...flags];
    return this.run('fm-spawn', args, { input: `A task for a test.\n${brief}\n` });
  }

  async send(...args) {
    return JSON.parse((await this.run('fm-task-inbox', ['send', this.id, '--json', ...args])).stdout);
  }

  control(...args) {
    return this.run('fm-control', [this.id, ...args], { timeout: PATIENCE_MS });
  }

  async status() {
    return JSON.parse((await this.control('status', '--json')).stdout);
  }

  watch() {
    if (this.isWatched) return;
    this.isWatched = true;
    const log = fs.openSync(join(this.root, 'watch.log'), 'a');
    this.run('fm-watch', ['--follow'], { stdout: log, stderr: log, reject: false });
  }

  keys(...keys) {
    return this.run('tmux', ['send-keys', '-t', this.meta('window'), ...keys]);
  }

  async screen(...flags) {
    const args = ['capture-pane', '-p', '-t', this.meta('window'), ...flags];
    return (await this.run('tmux', args, { reject: false })).stdout;
  }

  /** Waits for a condition, and shows what the agent and the watcher were doing if it never holds. */
  async until(look) {
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await setTimeout(100)) {
      const answer = await look();
      if (answer) return answer;
    }
    const logs = [this.state('busy-state'), join(this.root, 'watch.log')].map((path) => this.read(path));
    logs.push(JSON.stringify(await this.status().catch(String)));
    assert.fail([`never happened: ${look}`, await this.screen(), ...logs].join('\n'));
  }

  get isBusy() {
    return /state=busy (?!source=fm-spawn)/.test(this.read(this.state('busy-state')));
  }

  /** An agent that is read from its log has no busy record. */
  async logShows(turn) {
    return !fs.existsSync(this.state('busy-gen')) && (await this.status()).turn === turn;
  }

  /** Gives the worker an instruction for which the model never answers. */
  async holdTurn(text) {
    const { held } = this.model;
    this.model.silent = true;
    await this.send(text);
    await this.until(() => this.model.held > held && (this.isBusy || this.logShows('busy')));
  }

  untilTurnEnds() {
    const isIdle = () => /state=idle (?!.* event=session-)/.test(this.read(this.state('busy-state')));
    return this.until(() => isIdle() || this.logShows('idle'));
  }

  async untilHandled(name = '001.msg') {
    await this.until(() => fs.existsSync(this.state(`inbox/handled/${name}`)));
    await this.untilTurnEnds();
  }

  untilActivity(holds) {
    return this.until(async () => {
      const { activity } = await this.status();
      return holds(activity) && activity;
    });
  }

  untilDisposition(...dispositions) {
    return this.until(async () => {
      const status = await this.status();
      return dispositions.includes(status.disposition) ? status : setTimeout(400);
    });
  }

  /** Gives wedge.mjs its order; an empty one lifts the wedge. */
  async wedge(way) {
    const order = join(this.env.HOME, `wedge.${this.pid}`);
    this.write(order, way);
    if (way === 'block') await this.until(() => fs.existsSync(`${order}.blocked`));
  }
}

export function isRunning(pid) {
  return /\) [^ZX]/.test(readProc(pid, 'stat'));
}

async function disband(root) {
  await killAll(root);
  fs.rmSync(root, { recursive: true, force: true, maxRetries: 5 });
}

/** Ends every process that carries this test's own scratch path in its environment. */
async function killAll(root) {
  const isOurs = (pid) => readProc(pid, 'environ').split('\0').includes(`HOME=${root}/user`);
  for (let pids = [0]; pids.length > 0; await setTimeout(50)) {
    pids = fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name) && isOurs(name));
    if (pids.length > 0) await execa('sh', ['-c', 'kill -KILL "$@"', '-', ...pids], { reject: false });
  }
}

function readProc(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}
