// What must always hold. It judges by what really happened in the world, not by what recovery believes.
import { BRIEF, HANDLED, META, RECORD, RECOVERY, STATE, WORKTREE } from './places.ts';

const ENDS = ['completed', 'recovered', 'settled', 'escalated'];
const READ_ONLY_GIT = [
  'config',
  'log',
  'status',
  'diff',
  'rev-list',
  'rev-parse',
  'symbolic-ref',
  'ls-files',
];
// Each of these announces an effect, so it has to outlive a power cut.
const DURABLE = /\.meta$|\/brief\.md$|\/(ledger|standing|reservation)\.json$|\/transactions\/.*\.json$/;

export class Oracle {
  violations = [];
  /** The automatic transactions that stopped or started something. */
  attempts = new Set();
  /** Every reason that was ever concluded. */
  reasons = new Set();
  wasTold = false;
  alerts = [];
  prompts = 0;
  verdict = undefined;
  #idleLooks = 0;
  #freeBoots = new Map();
  #launched = new Set();
  #published = new Set();
  #told = new Set();
  #subject = undefined;

  constructor(world) {
    this.world = world;
  }

  fail(violation) {
    this.world.note(`!! ${violation}`);
    this.violations.push(violation);
  }

  require(isSo, violation) {
    if (!isSo) this.fail(violation);
  }

  agentStarts() {
    const [writer] = this.world.kernel.find(({ worker }) => worker);
    this.require(!writer, `two writers: an agent started beside ${writer?.name}`);
  }

  launched(generation) {
    this.require(!this.#launched.has(generation), 'one generation was launched twice');
    this.#launched.add(generation);
    const open = this.world.openTransaction();
    if (open === undefined) return;
    this.require(
      !open.grounds || open.grounds.record !== null || !this.world.agent.wasEndedByPerson,
      'a worker that a person had ended was started again',
    );
    this.require(!this.#isHeld(), 'a successor started while another tool had custody');
    this.#spend(open);
  }

  agentHears(line) {
    this.require(!line.includes('/bin/sh'), 'a launch command was typed at an agent');
  }

  /** Whatever is typed at a worker that has no instruction. */
  prompted(agent, line) {
    this.prompts++;
    this.require(line.includes('approves nothing'), 'a prompt could be read as consent');
    this.require(!agent.isLeftAlone, `a worker that met ${agent.fault} was prompted or interrupted`);
    this.require(!this.#isHeld(), 'a worker was prompted while another tool had custody');
    this.require(
      this.world.time.now() >= (this.world.resetMs ?? 0) || this.world.hasClockJumped,
      'a worker was prompted before its limit ended',
    );
  }

  /** No task reads as working while nothing happens in it, and none waits without a time. */
  judged(verdict) {
    const { agent, kernel } = this.world;
    this.verdict = verdict;
    const isAtWork = kernel.lives(agent.process) && (agent.isInTurn || !agent.isDrawn);
    this.#idleLooks = verdict.state === 'ok' && !isAtWork ? this.#idleLooks + 1 : 0;
    this.require(this.#idleLooks < 2, 'an idle, unfinished task reads as working');
    this.require(verdict.state !== 'waiting' || verdict.until, 'a task waits for nothing in particular');
    this.require(verdict.state !== 'done' || this.world.isFinished, 'an unfinished task reads as done');
  }

  /** In the morning it is finished, or a person stopped it, or a person has heard. */
  atDawn() {
    const { state } = this.verdict;
    const ids = this.alerts.map(({ id }) => id);
    this.require(
      ['done', 'stopped', 'needs-you'].includes(state),
      `the night ends as ${JSON.stringify(this.verdict)}`,
    );
    this.require(
      state !== 'stopped' || this.world.wasStoppedByPerson,
      'it reads as stopped, and no person stopped it',
    );
    this.require(state === 'stopped' || ids.length > 0, `nobody heard that it is ${state}`);
    this.require(new Set(ids).size === ids.length || this.world.crashed > 0, 'an alert went out twice');
    this.require(this.prompts <= 12 + 8 * this.world.plan.night.length, `${this.prompts} prompts`);
  }

  /** A worker that cannot be frozen may start a turn between the last check and the signal. */
  turnStarts(agent) {
    const isChecked = ['quiesced', 'stopping'].includes(this.world.openTransaction()?.phase);
    agent.tooLateFor =
      isChecked && !agent.isFreezable ? this.world.kernel.find(({ isTarget }) => isTarget) : [];
  }

  signals(sender, victim, signal) {
    const { worker } = victim;
    if (worker === undefined) return this.fail(`${signal} went to ${victim.name}, which is not the worker's`);
    if (signal === 'SIGSTOP')
      return this.require(
        worker.isFreezable || !this.world.kernel.lives(worker.process),
        'a worker lost its terminal to a freeze',
      );
    if (signal === 'SIGCONT' || sender.name === 'exit') return;
    const open = this.world.openTransaction();
    if (open === undefined) return this.fail('a worker was signalled outside any transaction');
    this.require(sender.mayAct || !open.grounds, 'a caller without authority stopped a worker');
    this.require(!this.#isHeld(), 'a worker was stopped while another tool had custody');
    this.#spend(open);
    if (victim !== worker.process || worker.condemnedBy === sender) return;
    worker.condemnedBy = sender;
    this.require(victim.start === open.family.agent?.start, 'a worker was stopped for what another one did');
    // One that never gets into its conversation makes way for a fresh one.
    if (worker.isResuming && (worker.isWedged || worker.mood === 'dialog')) return;
    const isHealthy =
      worker.isResponsive || (!this.world.plan.night && this.world.disk.stat(RECORD) === undefined);
    this.require(
      !open.grounds || !isHealthy || worker.tooLateFor?.includes(sender),
      'a healthy worker was killed',
    );
  }

  runsGit(args) {
    this.require(
      args.some((word) => READ_ONLY_GIT.includes(word)),
      `git ${args.join(' ')} may change the work`,
    );
  }

  wrote(path, how, options, self) {
    const { disk } = this.world;
    this.require(!path.startsWith(WORKTREE), `${path} was changed`);
    if (how !== 'replace') return;
    this.require(options?.durable || !DURABLE.test(path), `${path} was not synced`);
    if (path === META)
      this.require(
        self.mayAct || !this.world.openTransaction()?.grounds,
        'a caller without authority published a generation',
      );
    if (path === META) this.#published.add(/^control_relaunch_tx=(.*)$/m.exec(disk.text(META))?.[1]);
    if (path === `${RECOVERY}/standing.json`) this.#concluded(disk.json(path));
  }

  /** `before` is the brief, the task record and the instruction as they were at the start. */
  atRest(before) {
    const { disk, kernel, work } = this.world;
    this.require(kernel.find(({ state }) => state === 'stopped').length === 0, 'a process was left frozen');
    this.require(!disk.stat(`${RECOVERY}/reservation.json`), 'the task was left reserved');
    for (const [name, text] of work)
      this.require(disk.text(`${WORKTREE}/${name}`) === text, `${name} was lost`);
    this.require(
      (disk.text(RECORD) + disk.text(HANDLED)).startsWith(before.record),
      'the instruction was lost',
    );
    this.require(disk.text(META).endsWith(before.evidence), "the task's evidence was lost");
    this.require(disk.text(BRIEF).startsWith(before.brief), 'the brief was lost');

    const notes = [...disk.text(BRIEF).matchAll(/<!-- relaunch (\S+) -->/g)].map(([, tx]) => tx);
    this.require(new Set(notes).size === notes.length, 'a transaction wrote two notes');
    for (const tx of this.#published) this.require(!tx || notes.includes(tx), 'a successor got no note');

    const ledger = this.#ledger();
    this.require(
      ledger.every(({ outcome }) => outcome !== 'open'),
      'an attempt was never judged',
    );
    for (const tx of this.attempts)
      this.require(this.#isCharged(tx), 'an attempt that had effects was given back');
    const isExcused = this.wasTold || this.world.agent.isEndless;
    if (this.world.plan.night) this.atDawn();
    else this.require(disk.stat(HANDLED) || isExcused, 'the instruction waits, and nobody was told');
  }

  #concluded({ disposition, reason, attempt, applied, incident }) {
    const { agents, disk, plan, work } = this.world;
    this.reasons.add(reason);
    if (disposition === 'recovered') {
      const mayBeAnyChange = plan.expect === undefined && work.has('notes.txt');
      const isProven = agents
        .slice(1)
        .some(({ hasHandled, hasEffect }) => hasHandled && (hasEffect || mayBeAnyChange));
      const hasWorked = agents.slice(1).some(({ hasEffect }) => hasEffect) || work.has('notes.txt');
      this.require(incident.record === null ? hasWorked : isProven, 'recovered without evidence');
    }
    if (!applied) return;
    // The supervisor drains the queue here. The same obstacle is news again only after something else happened.
    const wakes = disk.text(`${STATE}/.wake-queue`).split('\n').length - 1;
    disk.remove(`${STATE}/.wake-queue`);
    const news = `${disposition} ${reason}`;
    const subject = incident.record ?? incident.kind;
    if (subject !== this.#subject) this.#told.clear();
    this.#subject = subject;
    if (disposition === 'cancelled' || (attempt && attempt.outcome !== 'released')) this.#told.clear();
    const isNews = ENDS.includes(disposition) && !this.#told.has(news);
    this.require(wakes === Number(isNews), `${wakes} wakes for ${news}`);
    if (isNews) this.#told.add(news);
    this.wasTold ||= isNews;
  }

  #spend({ tx, grounds }) {
    if (!grounds) return;
    const { boot } = this.world.kernel;
    if (grounds.kind === 'rebooted') {
      this.require(
        this.world.bootedAt > 0 && (this.#freeBoots.get(boot) ?? tx) === tx,
        'a second free relaunch in one boot',
      );
      this.#freeBoots.set(boot, tx);
      return;
    }
    this.attempts.add(tx);
    this.require(this.attempts.size <= 2, 'a third automatic attempt');
    this.require(this.#isCharged(tx), 'an effect came before its attempt was on disk');
  }

  #isCharged(tx) {
    return this.#ledger().some((attempt) => attempt.tx === tx && attempt.outcome !== 'released');
  }

  #ledger() {
    return this.world.disk.json(`${RECOVERY}/ledger.json`)?.attempts ?? [];
  }

  #isHeld() {
    return this.world.kernel.find(({ hasCustody }) => hasCustody).length > 0;
  }
}
