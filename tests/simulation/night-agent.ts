// An agent that has a task and no instruction. In each turn it does some work, and then meets the plan's next fault.
import { Agent, RULE } from './agent.ts';
import { ID, STATE } from './places.ts';

const OUTAGE_MS = 100_000;
const LONG_MS = 200_000;

const fail = (agent, trouble, resetMs) => agent.endTurn({ why: 'error', trouble, resetMs });

const MEETS = {
  crash: (agent) => agent.world.kernel.end(agent.process),
  reboot: (agent) => agent.world.reboot(),
  stop: (agent) => agent.endTurn({ why: 'finished' }),
  outage(agent) {
    agent.world.downUntil = agent.world.time.awake + OUTAGE_MS;
    fail(agent, 'provider');
  },
  limit(agent) {
    agent.world.resetMs = agent.world.time.now() + OUTAGE_MS;
    fail(agent, 'provider', agent.world.resetMs);
  },
  'signed-out': (agent) => fail(agent, 'signed-out'),
  'context-full'(agent) {
    agent.isResponsive = false;
    fail(agent, 'context-full');
  },
  hang: () => {},
  freeze: (agent) => Object.assign(agent, { isResponsive: false }),
  // Those that follow are no faults of the worker's, and most are a person's business.
  'retry-after': () => {},
  'long-build'(agent) {
    const { kernel } = agent.world;
    const build = kernel.spawn(agent.process, { name: 'make', computes: true });
    agent.isLeftAlone = true;
    kernel.later(agent.process, LONG_MS, () => {
      kernel.end(build);
      agent.meetFault();
    });
  },
  question(agent) {
    agent.isLeftAlone = true;
    agent.report('busy', 'user-prompt-submit', { kind: 'ask', question: 'Shall I drop the table?' });
  },
  escape(agent) {
    agent.isLeftAlone = agent.world.wasStoppedByPerson = true;
    agent.endTurn({ why: 'interrupted' });
  },
  quit(agent) {
    agent.status = 0;
    agent.wasEndedByPerson = agent.world.wasStoppedByPerson = true;
    agent.world.kernel.end(agent.process);
  },
};

export const FAULTS = Object.keys(MEETS);

export class NightAgent extends Agent {
  screen() {
    if (!this.isDrawn) return '';
    if (this.fault !== 'freeze' && this.process.state === 'running') this.frame = this.world.time.awake;
    return `${this.isInTurn ? `✻ Working… ${this.frame}` : 'It said something.'}\n${RULE}\n❯ \n${RULE}\n`;
  }

  hear(line) {
    if (line === '/exit') return this.fault === 'freeze' || super.hear(line);
    this.world.oracle.prompted(this, line);
    if (this.fault !== 'freeze') this.world.kernel.later(this.process, 20, () => this.startTurn());
    return true;
  }

  press() {
    this.world.oracle.require(!this.isLeftAlone, `a worker that met ${this.fault} was interrupted`);
    if (this.fault === 'hang')
      this.world.kernel.later(this.process, 20, () => this.endTurn({ why: 'interrupted' }));
  }

  startTurn() {
    const { kernel, time, agents, downUntil = 0 } = this.world;
    if (this.isInTurn) return;
    this.isInTurn = this.isResponsive = true;
    this.report('busy', 'user-prompt-submit', { kind: 'open' }, { kind: 'call' });
    // The first one waits for the night to begin.
    if (agents[0] === this && !this.hasEffect) return;
    kernel.later(this.process, 300, () =>
      time.awake < downUntil ? fail(this, 'provider') : this.meetFault(),
    );
  }

  meetFault() {
    const { world } = this;
    this.isLeftAlone = false;
    this.hasEffect = true;
    // A turn that gets this far is under no limit.
    world.resetMs = undefined;
    world.writeWork(`step-${world.work.size}.txt`, 'work');
    this.report('busy', 'user-prompt-submit', { kind: 'move' });
    this.fault = world.faults.shift();
    world.note(`== the worker meets ${this.fault}`);
    if (this.fault) return MEETS[this.fault](this);
    world.isFinished = world.isCommitted = true;
    world.disk.force(() => world.disk.append(`${STATE}/${ID}.status`, 'done: all of it\n'));
    this.endTurn({ why: 'finished' });
  }

  endTurn(ending) {
    this.isInTurn = false;
    this.report('idle', 'stop', { kind: 'close', ending });
  }
}
