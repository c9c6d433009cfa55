// What else may happen, between any two system calls of a recovery.
import { readHolder } from '../../lib/custody/owner-lock.ts';
import { exitWorker } from '../../lib/lifecycle/relaunch/by-hand.ts';
import { withCustody } from '../../lib/task/custody.ts';
import { BUSY_GENERATION, ID, META, REPORTER, STATE, WORKTREE } from './places.ts';
import { simulatedSystem } from './system.ts';

export const DISTURBANCES = {
  'late-turn'({ agent, kernel }) {
    if (!kernel.lives(agent.process) || !agent.isWedged) return;
    agent.mood = 'works';
    agent.startTurn();
  },
  'unreported-turn'({ agent }) {
    if (agent.isWedged && agent.process.state === 'running' && agent.isDrawn && agent.process.terminal)
      agent.become('false-idle');
  },
  'hooks-lost'({ agent, disk }) {
    if (!agent.journal || agent.process.state !== 'running') return;
    disk.remove(REPORTER);
    // Neither its hooks nor its screen show this turn.
    if (agent.isWedged && agent.isDrawn) Object.assign(agent, { mood: 'busy' }).startTurn();
  },
  'silent-ack'({ agent, kernel, oracle }) {
    const acknowledge = () => {
      oracle.turnStarts(agent);
      agent.handleRecord();
    };
    if (agent.process.state === 'stopped') kernel.later(agent.process, 0, acknowledge);
    else if (kernel.lives(agent.process)) acknowledge();
  },
  'declared-wait'({ agents: [agent], kernel, disk, oracle }) {
    if (!kernel.lives(agent.process) || agent.process.state === 'stopped' || disk.failure) return;
    agent.isResponsive = true;
    oracle.turnStarts(agent);
    disk.append(`${STATE}/${ID}.status`, 'paused: out of quota\n');
  },
  'new-child'({ agent, kernel, chance }) {
    if (kernel.lives(agent.process) && agent.process.state === 'running')
      agent.startChild(chance.pick(['plain', 'detached']));
  },
  'worker-dies': ({ agent, kernel }) => kernel.end(agent.process),
  'window-closes'(world) {
    world.wasStoppedByPerson = true;
    world.pane?.close();
  },
  'rival-recover': (world) => world.recover(),
  'recover-without-authority': (world) => world.recover({ FM_SUPERVISION_ACTOR: 'branch' }),
  'manual-relaunch': (world) => world.relaunch(),
  'manual-exit'(world) {
    world.wasStoppedByPerson = true;
    world.start('exit', (context) => exitWorker(context, ID));
  },
  'bash-relaunch': relaunchAsFirstMate,
  hold(world) {
    world.start('hold', (context, self) =>
      withCustody(context, { id: ID, purpose: 'a script', waitMs: 500 }, async () => {
        self.hasCustody = true;
        await context.clock.sleep(world.chance.below(3000));
        self.hasCustody = false;
      }),
    );
  },
  stranger({ kernel, chance }) {
    const files = [{ path: `${WORKTREE}/notes.txt`, writable: true }];
    const editor = kernel.spawn(undefined, { name: 'vim', cwd: WORKTREE, files });
    kernel.later(editor, chance.below(10_000), () => kernel.end(editor));
  },
  'stranger-edits': (world) => world.writeWork('notes.txt', `at ${world.time.awake}`),
  'full-disk': (world) => forAWhile(world, world.disk, 'failure', 'ENOSPC'),
  'tmux-fails': (world) => forAWhile(world, world, 'isTmuxBroken', true),
  'scan-fails': (world) => forAWhile(world, world, 'isScanBroken', true),
  suspension({ kernel, time, chance }) {
    for (const entry of kernel.find(({ isTarget }) => isTarget)) {
      kernel.signal(entry, 'SIGSTOP');
      time.after(chance.below(40_000), () => kernel.signal(entry, 'SIGCONT'));
    }
  },
  'clock-jumps'(world) {
    const { time, chance } = world;
    world.hasClockJumped = true;
    time.wallOffset += chance.pick([8, -1]) * 3_600_000;
  },
  /** It comes in the middle of a run of ours, so it is a crash too. */
  reboot(world) {
    world.crashed++;
    world.reboot();
  },
};

function forAWhile({ time, chance }, owner, key, value) {
  owner[key] = value;
  time.after(chance.pick([5, 100, 6000]), () => {
    owner[key] = undefined;
  });
}

/** FirstMate's own relaunch waits for the control lock, but knows nothing of our journal. */
function relaunchAsFirstMate(world, tries = 20) {
  const { kernel, disk, time, pane } = world;
  const system = simulatedSystem(world, kernel.table.get(1));
  const isBusy = readHolder(system, `${STATE}/.control-${ID}.lock`)?.alive || disk.failure;
  if (
    isBusy ||
    kernel.find(({ name }) => name === 'sh').some((entry) => entry.pid !== world.agent.process.parent)
  )
    return tries > 0 && time.after(150, () => relaunchAsFirstMate(world, tries - 1));
  for (const entry of kernel.find(({ worker, name }) => worker || name === 'sh')) kernel.end(entry);
  const generation = `bash${time.awake}`;
  disk.replace(META, disk.text(META).replace(/^spawn_gen=.*/m, `spawn_gen=${generation}`));
  disk.replace(BUSY_GENERATION, generation);
  return (pane ?? world.openPane()).startBareAgent('works');
}
