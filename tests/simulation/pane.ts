// A pane with a shell or our keeper in it, and what the keeper and the launcher do.
import { Agent } from './agent.ts';
import { NightAgent } from './night-agent.ts';
import { ID, STATE, WORKTREE } from './places.ts';

export class Pane {
  /** Lines that were typed and that nobody has read. */
  unread = [];
  agent = undefined;

  constructor(world, number, keeper) {
    this.world = world;
    this.tty = `/dev/pts/${number}`;
    this.handle = { terminal: 'tmux', server: '/socket', pane: `%${number}`, proof: '' };
    this.start(keeper);
  }

  /** Without a keeper's script it is a shell, as FirstMate opens one. */
  start(keeper) {
    const { kernel, plan, chance } = this.world;
    const argv = keeper ? ['/bin/sh', keeper, 'keep'] : ['bash'];
    if (this.shell) kernel.end(this.shell);
    this.shell = kernel.spawn(undefined, { name: 'bash', argv, terminal: this, cwd: WORKTREE });
    this.foreground = this.shell.group;
    this.unread = [];
    if (keeper) kernel.later(this.shell, 1 + chance.below(plan.shellDelayMs), () => this.#receive(keeper));
  }

  get listing() {
    return { handle: this.handle, pid: this.shell.pid };
  }

  type(line) {
    if (!this.world.kernel.lives(this.agent?.process) || !this.agent.hear(line)) this.unread.push(line);
  }

  screen() {
    return this.world.kernel.lives(this.agent?.process) ? this.agent.screen() : '$ ';
  }

  close() {
    const { kernel } = this.world;
    if (this.world.pane === this) this.world.pane = undefined;
    for (const entry of kernel.find(({ terminal }) => terminal === this)) {
      entry.terminal = undefined;
      if (entry.name !== 'sh' && !entry.ignoresTerm) kernel.end(entry);
    }
  }

  /** As FirstMate's own scripts start one: a direct child of the shell, which cannot be frozen without loss. */
  startBareAgent(mood) {
    this.unread = [];
    this.agent = new Agent(this.world, this.shell, mood, () => this.#toShell());
    this.foreground = this.agent.process.group;
  }

  #toShell() {
    this.foreground = this.shell.group;
  }

  #receive(keeper) {
    const { kernel, disk, pipes } = this.world;
    const script = keeper.replace(/\.keeper$/, '');
    const pipe = pipes.get(`${script}.pipe`);
    if (!kernel.lives(pipe?.holder)) return this.close();
    if (!pipe.isWritten) return kernel.later(this.shell, 5, () => this.#receive(keeper));
    const takeToken = (tries) => {
      if (!disk.failure) return disk.read(script) && this.runLauncher(script);
      if (tries > 1) kernel.later(this.shell, 1000, () => takeToken(tries - 1));
    };
    takeToken(10);
  }

  runLauncher(script) {
    const { kernel, disk, chance } = this.world;
    const launcher = kernel.spawn(this.shell, { name: 'sh', argv: ['/bin/sh', script], leads: true });
    if (!disk.symlink(`${launcher.pid}`, `${script}.token`)) return kernel.end(launcher);
    this.foreground = launcher.group;
    launcher.mark = /launch\/mark\S* (\w{24}) /.exec(disk.text(script))?.[1];
    const generation = /([^/]+)-\d+\.sh$/.exec(script)[1];
    const tidyUp = () => {
      if (!disk.failure)
        disk.replace(
          `${STATE}/${ID}.exited`,
          `${generation} ${this.agent?.status ?? 1}${this.world.pane === this ? '' : ' hup'}\n`,
        );
      this.unread = [];
      kernel.end(launcher);
      this.#toShell();
    };
    const start = (tries) => {
      if (disk.failure) return tries > 1 ? kernel.later(launcher, 1000, () => start(tries - 1)) : tidyUp();
      const onEnd = () => kernel.later(launcher, 1 + chance.below(30), tidyUp);
      const isResuming = disk.text(script).includes(' --resume ');
      this.agent = new (this.world.plan.night ? NightAgent : Agent)(
        this.world,
        launcher,
        (isResuming && this.world.plan.resumer) || (this.world.moods.shift() ?? 'works'),
        onEnd,
      );
      this.agent.isResuming = isResuming;
      disk.replace(`${script}.pid`, `${this.agent.process.pid}\n`);
      this.world.oracle.launched(generation);
    };
    kernel.later(launcher, 1 + chance.below(30), () => start(10));
  }
}
