// A person works at random around two homes whose tasks have one id, on one tmux server, while every verb is run.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSystem } from '../../lib/system/system.ts';
import { createChance } from '../simulation/time.ts';
import { endProcessesOf } from './crew.ts';
import { start, until } from './processes.ts';
import { BIN, scratchEnvironment } from './scratch.ts';

// It answers to the name of its file, and writes down every key and signal.
const WITNESS = `#!/bin/sh
exec 3<&0
stty raw
for signal in HUP INT QUIT TERM CONT USR2; do trap "echo $signal >>'$1'" $signal; done
cat <&3 >>"$1" &
echo $$ >"$1.pid"
while wait $!; [ $? -gt 128 ] && kill -0 $!; do :; done
echo ended >>"$1"
`;
const DRAFT = 'half-a-line';
const VERBS = [
  ['fm-task-inbox', 'send', 'a', 'run: true'],
  ['fm-control', 'a', 'interrupt'],
  ['fm-control', 'a', 'exit'],
  ['fm-control', 'a', 'relaunch', '--note', 'Again.'],
  ['fm-control', 'a', 'relaunch', '--note', 'Once more.'],
  ['fm-control', 'a', 'recover'],
  ['fm-custody', 'status'],
  ['fm-watch', '--once'],
];
const RETIRE = ['fm-custody', 'retire', 'a'];

/** Returns the words of each verb that succeeded. */
export async function workBeside(t, seed) {
  const scene = new Scene(t, seed);
  const { chance, homes } = scene;
  for (const home of homes) {
    assert.ok(await scene.run(home, ['fm-spawn', 'a', home.project, 'claude', '--brief', 'brief']));
    // The second spawn would be refused the name.
    if (home === homes[0]) scene.tmux('rename-window', '-t', home.pane(), 'first');
  }
  const shuffled = VERBS.map((verb) => [chance.next(), verb]).sort(([one], [other]) => one - other);
  const steps = [
    ...shuffled.map(([, verb]) => [chance.pick(homes), verb]),
    ...homes.map((home) => [home, RETIRE]),
  ];
  const succeeded = [];
  for (const [home, verb] of steps) {
    for (let moves = 0; moves < 2; moves++)
      await scene.move(chance.pick(homes.filter((each) => each.pane())));
    const other = homes.find((each) => each !== home);
    const before = [other.log(), scene.stateOf(other.pid())];
    const isDone = await scene.run(home, verb);
    if (isDone) succeeded.push(verb.slice(0, 3).join(' '));
    const story = scene.story.join('\n');
    assert.deepEqual([other.log(), scene.stateOf(other.pid())], before, `the other home's worker:\n${story}`);
    assert.deepEqual(scene.harm(), [], story);
    assert.ok(isDone || verb[2] !== 'relaunch' || home.hasRival, `nothing stood in the way:\n${story}`);
  }
  return succeeded;
}

class Scene {
  story = [];
  #witnesses = [];
  #drafts = [];

  constructor(t, seed) {
    const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'fm-beside-')));
    Object.assign(this, { t, root, chance: createChance(seed) });
    const own = {
      PATH: `${root}/bin:${BIN}:/usr/bin:/bin`,
      FM_CONTROL_SETTLE_WAIT: '60',
      FM_SIGNAL_GRACE: '0',
    };
    this.env = scratchEnvironment(root, { ...own, SHELL: '/bin/bash', LANG: 'C.UTF-8' });
    this.system = createSystem(this.env, root, BIN);
    for (const name of ['bin', 'theirs']) fs.mkdirSync(join(root, name));
    fs.symlinkSync(process.execPath, join(root, 'bin/node'));
    fs.symlinkSync(join(BIN, 'fm-stand-in'), join(root, 'bin/claude'));
    for (const name of ['vim', 'less', 'claude'])
      fs.writeFileSync(join(root, 'theirs', name), WITNESS, { mode: 0o755 });
    fs.writeFileSync(join(root, 'brief'), 'Wait for instructions.\n');
    this.homes = ['one', 'two'].map((name) => this.#makeHome(join(root, name)));
    t.after(() => {
      for (const { directory } of this.homes) endProcessesOf(this.system, directory);
      fs.rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  #makeHome(directory) {
    const project = join(directory, 'project');
    fs.mkdirSync(join(directory, 'state'), { recursive: true });
    execFileSync('sh', ['-ec', 'git init -q "$0"; git -C "$0" commit -q --allow-empty -m first', project], {
      env: this.env,
    });
    const log = () => this.#read(join(directory, 'a.log'));
    return {
      directory,
      project,
      log,
      worktree: join(directory, 'worktrees/a'),
      pid: () => Number([...log().matchAll(/^start (\d+)/gm)].at(-1)?.[1]),
      pane: () => JSON.parse(this.#read(join(directory, 'state/a.launch/pane.json')) || '{}').handle?.pane,
    };
  }

  #read(path) {
    return `${this.system.disk.read(path) ?? ''}`;
  }

  stateOf(pid) {
    return this.system.processes.get(pid)?.state.replace('zombie', 'gone') ?? 'gone';
  }

  tmux(...args) {
    return `${spawnSync('tmux', args, { env: this.env }).stdout}`.trim();
  }

  #shows(pane, text) {
    return this.tmux('capture-pane', '-p', '-J', '-S', '-', '-t', pane).replace(/\s/g, '').includes(text);
  }

  async run(home, [program, ...args]) {
    const env = { ...this.env, FM_HOME: home.directory, FM_STAND_IN_DIR: home.directory };
    const command = start(this.t, join(BIN, program), args, { env, cwd: this.root });
    const [code] = await once(command, 'close');
    this.story.push(`${home.directory}: ${program} ${args.join(' ')}: ${code} ${command.text()}`);
    // The watcher leaves a recovery to a process of its own, and a worker answers in its own time.
    const isRecovering = ({ pid }) => this.system.processes.arguments(pid).includes('recover');
    await until(() => {
      const found = this.system.processes.inspect(
        this.system.processes
          .list()
          .filter(isRecovering)
          .map(({ pid }) => pid),
        this.root,
      );
      return ![...found.values()].some(({ environment }) => environment.get('FM_HOME') === home.directory);
    });
    const isBusy = () => /state=busy/.test(this.#read(join(home.directory, 'state/a.busy-state')));
    if (program === 'fm-task-inbox' && !/not rung/.test(command.text()))
      await until(
        () => !fs.readdirSync(join(home.directory, 'state/a.inbox')).some((name) => name.endsWith('.msg')),
        this.story.join('\n'),
      );
    await until(() => !isBusy() || this.stateOf(home.pid()) === 'gone');
    return code === 0;
  }

  /** One thing that a person does near this home's worker. */
  async move(home) {
    const { chance } = this;
    const own = home.pane();
    const moves = {
      split: () => this.#open(home, ['split-window', chance.pick(['-hb', '-h']), '-l', '20', '-t', own]),
      namesake: () => this.#open(home, ['new-window', '-d', '-n', 'fm-a', '-t', `${this.#session(own)}:`]),
      renameWindow: () => this.tmux('rename-window', '-t', own, chance.pick(['fm-a', 'mine'])),
      renameSession: () => this.tmux('rename-session', '-t', own, chance.pick(['firstmate', 'mine'])),
      breakOut: () => this.tmux('break-pane', '-d', '-s', own),
      synchronize: () => this.tmux('set-option', '-w', '-t', own, 'synchronize-panes', 'on'),
      takeOver: () => this.#takeOver(home),
    };
    const name = chance.pick([...Object.keys(moves), 'split', 'takeOver']);
    this.story.push(`${home.directory}: ${name} ${own}`);
    await moves[name]();
  }

  #session(pane) {
    return this.tmux('display-message', '-p', '-t', pane, '#{session_id}');
  }

  /** What the person will run, and where. Undefined for a shell with a line half typed. */
  #choose(home) {
    const program = this.chance.pick(['vim', 'less', 'claude', undefined]);
    const directory = this.chance.pick([home.worktree, home.project, this.root]);
    const log = join(this.root, `witness-${this.story.length}`);
    // A shell in which they once tried a worker's command line still names the task.
    const tag = directory === this.root ? 'env FM_TASK_ID=a ' : '';
    this.story.push(`  ${program} in ${directory}`);
    if (program === 'claude' && directory === home.worktree) home.hasRival = true;
    return { log, directory, command: program && `${tag}${this.root}/theirs/${program} ${log}` };
  }

  async #open(home, how) {
    const { log, directory, command } = this.#choose(home);
    const pane = this.tmux(
      ...how,
      '-P',
      '-F',
      '#{pane_id}',
      '-c',
      directory,
      `exec ${command ?? 'bash --norc'}`,
    );
    // A window can be too narrow to split.
    if (pane) await (command ? this.#watch(log) : this.#draft(pane));
  }

  /** The agent dies, and the person makes use of its pane. */
  async #takeOver(home) {
    const pane = home.pane();
    if (this.stateOf(home.pid()) === 'gone') return;
    process.kill(home.pid(), 'SIGKILL');
    await until(() => this.#shows(pane, 'Theagenthasended'));
    const { log, directory, command } = this.#choose(home);
    if (command === undefined) return this.#draft(pane);
    this.#type(pane, `cd ${directory} && ${command}\r`);
    await this.#watch(log);
  }

  /** Unlike a key, a paste goes to no other pane of a synchronized window. */
  #type(pane, text) {
    this.tmux('set-buffer', '--', text, ';', 'paste-buffer', '-d', '-t', pane);
  }

  async #draft(pane) {
    await until(() => /[$#]$/.test(this.tmux('capture-pane', '-p', '-t', pane)));
    this.#type(pane, DRAFT);
    await until(() => this.#shows(pane, DRAFT));
    this.#drafts.push(pane);
  }

  async #watch(log) {
    this.#witnesses.push({ log, pid: Number(await until(() => this.#read(`${log}.pid`))) });
  }

  harm() {
    const isIntact = (pane) =>
      this.tmux('capture-pane', '-p', '-J', '-t', pane).replace(/\s/g, '').endsWith(DRAFT);
    return [
      ...this.#drafts.filter((pane) => !isIntact(pane)).map((pane) => `the line in ${pane} has changed`),
      ...this.#witnesses
        .filter(({ log, pid }) => this.#read(log) !== '' || this.stateOf(pid) !== 'running')
        .map(({ log, pid }) => `${log} is ${this.stateOf(pid)}, and got ${JSON.stringify(this.#read(log))}`),
    ];
  }
}
