// One simulated machine with one task on it, and the commands that people and the watcher run there.

import { proveAuthority } from '../../lib/claims/authority.ts';
import { tendLadder } from '../../lib/inbox/backlog.ts';
import { keepTime, recoveryDue, startRecovery } from '../../lib/recovery/due.ts';
import { relaunchByHand } from '../../lib/recovery/manual.ts';
import { alertOnce, startDelivery } from '../../lib/recovery/notices.ts';
import { recoverTask } from '../../lib/recovery/recover.ts';
import { summarize } from '../../lib/recovery/summary.ts';
import { judgeTask } from '../../lib/recovery/verdict.ts';
import { Refusal } from '../../lib/system/errors.ts';
import { isReserved } from '../../lib/task/custody.ts';
import { openHome } from '../../lib/task/home.ts';
import { loadTask } from '../../lib/task/task.ts';
import { lookAtAgent } from '../../lib/worker/agent.ts';
import { tendSignals } from '../../lib/worker/signals.ts';
import { MemoryDisk } from './disk.ts';
import { DISTURBANCES } from './disturbances.ts';
import { Kernel } from './kernel.ts';
import { Oracle } from './oracle.ts';
import { Pane } from './pane.ts';
import { ID, RECOVERY, STATE, WORKTREE } from './places.ts';
import { KILLED, simulatedSystem } from './system.ts';
import { createChance, Time } from './time.ts';

export class World {
  time = new Time();
  disk = new MemoryDisk(this.time);
  kernel = new Kernel(this.time);
  oracle = new Oracle(this);
  /** Every file of the worktree, as its writers left it. */
  work = new Map();
  agents = [];
  transcript = [];
  pane = undefined;
  pipes = new Map();
  bootedAt = 0;
  /** The calls and effects of `recover` and `relaunch` so far. The plan's faults are timed by these. */
  calls = 0;
  effects = 0;
  crashed = 0;
  #panes = 0;

  constructor(plan) {
    this.plan = plan;
    this.chance = createChance(plan.seed);
    this.moods = [plan.worker === 'busy' || plan.worker === 'ignores' ? plan.worker : 'works'];
    this.faults = [...(plan.night ?? [])];
    this.crashes = [...plan.crashes];
    this.disturbances = plan.disturbances.toSorted((one, other) => one.call - other.call);
  }

  note(text) {
    if (this.plan.isTraced) this.transcript.push(`${this.time.awake} ${text}`);
  }

  get agent() {
    return this.agents.at(-1);
  }

  openTransaction() {
    const tx = this.disk.json(`${RECOVERY}/reservation.json`)?.tx;
    return tx && this.disk.json(`${RECOVERY}/transactions/${tx}.json`);
  }

  reboot() {
    this.kernel.reboot();
    this.pane = undefined;
    this.bootedAt = this.time.awake;
  }

  openPane(keeper) {
    this.pane = new Pane(this, ++this.#panes, keeper);
    return this.pane;
  }

  writeWork(name, text) {
    this.work.set(name, text);
    this.disk.force(() => this.disk.replace(`${WORKTREE}/${name}`, text));
  }

  beforeCall({ isTarget }) {
    if (!isTarget) return;
    this.calls++;
    while (this.disturbances[0]?.call <= this.calls) this.#disturb(this.disturbances.shift().kind);
  }

  /** By name, or as a function of the world. */
  #disturb(kind) {
    this.note(`== ${kind}`);
    (DISTURBANCES[kind] ?? kind)(this);
  }

  /** Whether the process is killed `before` or `after` this effect, if at all. Its `heir` is what happens next. */
  beforeEffect({ isTarget, name, pid }, what) {
    const { effect, phase } = this.crashes[0] ?? {};
    const isFatal =
      isTarget && (++this.effects === effect || (phase && this.openTransaction()?.phase === phase));
    const { moment, heir } = isFatal ? this.crashes.shift() : {};
    if (isFatal) this.crashed++;
    if (heir) this.time.after(1, () => this.#disturb(heir));
    if (this.plan.isTraced) this.note(`${name} ${pid}: ${what}${moment ? ` == killed ${moment}` : ''}`);
    return moment;
  }

  /** Starts a process that runs production code. A refusal or a failing system is an end like any other. */
  start(name, run, { isTarget = false, env = {} } = {}) {
    const self = this.kernel.spawn(undefined, { name, isTarget, mayAct: !env.FM_SUPERVISION_ACTOR });
    const system = simulatedSystem(this, self);
    this.kernel.later(self, 1, async () => {
      try {
        await run(openHome({ ...system, env: { ...system.env, ...env } }), self);
      } catch (error) {
        this.note(`${name} ${self.pid} ended: ${error.message}`);
        const isExpected = error instanceof Refusal || /^(ENOSPC|EROFS|EIO)$/.test(error.code);
        if (error !== KILLED && !isExpected) this.oracle.fail(`${name} threw ${error.stack}`);
      }
      this.kernel.end(self);
    });
    return self;
  }

  recover(env) {
    const run = async (context) => recoverTask(context, ID, await proveAuthority(context), false);
    return this.start('recover', run, { isTarget: true, env });
  }

  deliverAlerts() {
    for (const name of this.disk.list(`${STATE}/.notices`)) {
      this.oracle.alerts.push(this.disk.json(`${STATE}/.notices/${name}`).escalation);
      this.disk.remove(`${STATE}/.notices/${name}`);
    }
  }

  relaunch() {
    return this.start('relaunch', (context) => relaunchByHand(context, ID, {}, 'By hand.'), {
      isTarget: true,
    });
  }

  /** What the watcher does for a task on each look. */
  watch() {
    return this.start('watch', async (context) => {
      const task = loadTask(context, ID);
      const agent = await lookAtAgent(context, task);
      if (agent.state === 'alive' && !isReserved(context, ID) && (await tendSignals(context, task)))
        this.oracle.wasTold = true;
      const { wake } = await tendLadder(context, task, agent);
      if (wake) this.oracle.wasTold = true;
      wake?.markReported();
      const seen = keepTime(context, task, agent);
      const due = recoveryDue(context, seen);
      if (due.now) await startRecovery(context, ID, await proveAuthority(context), due);
      if (!this.plan.night || isReserved(context, ID)) return;
      const known = { dialog: undefined, recoveryUnread: false, watched: true, standalone: true };
      const facts = { worker: summarize(context, seen), base_sync: null, pr_sweep: null };
      const verdict = judgeTask({ ...facts, ...known, seen });
      this.oracle.judged(verdict);
      await alertOnce(context, ID, verdict, false);
      await startDelivery(context);
    });
  }
}
