// A coding agent. Its moods:
//   works      handles its instruction, with the effect     no-effect  handles it, and does nothing
//   wedged     swallows input and starts no turn            deaf       reads no input, and survives TERM
//   ignores    takes turns, and leaves its instruction      busy       stays in one turn
//   crashes    ends as it starts                            dialog     waits in a dialog
// And those whose signals lie:
//   turnless   reports a turn and redraws for each doorbell, and calls no model
//   unhooked   works, and its hooks are lost as it starts
//   lost-end   is at rest and would work, but its record says busy
//   false-idle stays in a turn that only its spinner shows     compacting is at work outside any turn
import { BUSY, BUSY_GENERATION, HANDLED, ID, INBOX, LAUNCH, RECORD, REPORTER, WORKTREE } from './places.ts';

export const RULE = '─'.repeat(8);

const CHILDREN = {
  plain: {},
  untagged: { env: new Map(), ignoresTerm: true },
  detached: { leads: true, parent: 1, terminal: undefined, ignoresTerm: true },
  unkillable: { ignoresTerm: true, unkillable: true },
};

export class Agent {
  /** From the start of a turn until a doorbell goes unanswered, nothing shows that it is wedged. */
  isResponsive = true;
  #echoes = 0;
  #spin = 0;

  constructor(world, parent, mood, onEnd) {
    const { kernel, disk, chance, oracle } = world;
    this.world = world;
    this.mood = mood;
    this.isFreezable = parent.name === 'sh';
    this.generation = disk.text(BUSY_GENERATION).trim();
    this.journal = disk
      .list(LAUNCH)
      .map((name) => `${LAUNCH}/${name}`)
      .findLast((path) => this.isFreezable && path.endsWith('.signals'));
    oracle.agentStarts();
    const env = new Map([
      ['FM_TASK_ID', ID],
      ['PATH', '/bin'],
      ['FM_TASK_MARK', parent.mark ?? ''],
    ]);
    const traits = { name: 'claude', cwd: WORKTREE, env, worker: this };
    this.process = kernel.spawn(parent, { ...traits, leads: !this.isFreezable, onEnd });
    this.process.ignoresTerm = mood === 'deaf';
    world.agents.push(this);
    kernel.later(this.process, 1 + chance.below(200), () => {
      if (mood === 'crashes') return kernel.end(this.process);
      this.isDrawn = true;
      if (mood === 'dialog') return;
      if (mood === 'unhooked') disk.force(() => disk.remove(REPORTER));
      this.report('idle', 'session-start', { kind: 'session', session: { id: 'a-session' } });
      if (!this.isWedged) this.startTurn();
    });
  }

  screen() {
    if (!this.isDrawn) return '';
    if (this.mood === 'dialog') return 'Do you trust this folder?\n';
    if (this.mood === 'false-idle' && this.process.state === 'running') this.#spin = this.world.time.awake;
    const spinner = this.mood === 'busy' ? '✻ Working… (esc to interrupt)' : `● A word or two ${this.#spin}`;
    return `${this.#echoes} prompts\n${spinner}\n${RULE}\n❯ \n${RULE}\n`;
  }

  /** False if it leaves the line in the terminal. */
  hear(line) {
    const { kernel, oracle } = this.world;
    oracle.agentHears(line);
    if (this.mood === 'turnless') kernel.later(this.process, 20, () => this.#runNothing());
    if (this.isWedged) this.isResponsive = false;
    else if (line === '/exit') kernel.later(this.process, 20, () => kernel.end(this.process));
    else kernel.later(this.process, 20, () => this.startTurn());
    return this.mood !== 'deaf';
  }

  /** The hook that reports a turn is a process, and takes a moment. */
  startTurn() {
    const { kernel, chance, oracle } = this.world;
    if (this.process.state === 'stopped') return kernel.later(this.process, 0, () => this.startTurn());
    if (this.isInTurn || !kernel.lives(this.process)) return;
    this.isInTurn = this.isResponsive = true;
    oracle.turnStarts(this);
    const argv = ['/bin/sh', `/state/${ID}.launch/report-turn`, 'busy'];
    const hook = kernel.spawn(this.process, { name: 'sh', argv });
    hook.ignoresTerm = this.process.ignoresTerm;
    kernel.later(hook, chance.pick([0, 5, 100]), () => {
      this.report('busy', 'user-prompt-submit', { kind: 'open' }, { kind: 'call' });
      kernel.end(hook);
      if (!this.isEndless) kernel.later(this.process, chance.below(300), () => this.#work());
    });
  }

  /** From now on it is of this mood, and its signals say what that mood's do. */
  become(mood) {
    this.mood = mood === 'lost-end' ? 'works' : mood;
    this.process.ignoresTerm = mood === 'deaf';
    if (mood === 'lost-end') this.report('busy', 'user-prompt-submit', { kind: 'open' }, { kind: 'call' });
    if (mood === 'compacting') this.report('idle', 'stop', { kind: 'side-work', work: 'compaction' });
    if (mood !== 'false-idle' && mood !== 'compacting') return;
    this.isInTurn = this.isResponsive = true;
    this.#spin++;
    this.world.oracle.turnStarts(this);
  }

  get isWedged() {
    return ['wedged', 'deaf', 'turnless'].includes(this.mood);
  }

  get isEndless() {
    return ['busy', 'false-idle', 'compacting'].includes(this.mood);
  }

  /** A key that interrupts a turn. */
  press() {}

  startChild(kind) {
    const child = this.world.kernel.spawn(this.process, { name: 'make', ...CHILDREN[kind] });
    if (kind === 'plain') child.files.push({ path: `${WORKTREE}/build.log`, writable: true });
  }

  handleRecord() {
    const { disk } = this.world;
    if (disk.stat(RECORD) === undefined) return;
    disk.makeDirectory(`${INBOX}/handled`);
    disk.rename(RECORD, HANDLED);
    this.hasHandled = true;
    if (this.mood !== 'works') return;
    this.world.writeWork('result.txt', 'done');
    this.hasEffect = true;
  }

  #work() {
    if (this.mood !== 'ignores') this.handleRecord();
    this.isInTurn = false;
    this.report('idle', 'stop', { kind: 'close', ending: { why: 'finished' } });
  }

  #runNothing() {
    this.#echoes++;
    this.report('busy', 'agent-start', { kind: 'open' });
    this.report('idle', 'agent-end', { kind: 'close', ending: { why: 'no-model-call' } });
  }

  report(state, event, ...told) {
    const { disk, time } = this.world;
    if (this.journal && !disk.stat(REPORTER)) return;
    if (disk.text(BUSY_GENERATION).trim() !== this.generation) return;
    const seq = Number(/seq=(\d+)/.exec(disk.text(BUSY))?.[1] ?? 0) + 1;
    const line = `v1 gen=${this.generation} seq=${seq} state=${state} source=claude-hook event=${event} ts=1\n`;
    const lines = told.map((one) => `${JSON.stringify({ at: time.now(), event: one })}\n`).join('');
    if (this.journal) disk.force(() => disk.append(this.journal, lines));
    disk.force(() => disk.replace(BUSY, line));
  }
}
