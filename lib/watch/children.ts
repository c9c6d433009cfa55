// Checks and a checkout's scripts run in process groups of their own, which would outlive a stopped watcher.
import type { Outcome, Programs, RunOptions } from '../system/programs.ts';
import type { System } from '../system/system.ts';

export class Children {
  readonly programs: Programs;
  private readonly groups = new Set<number>();

  constructor(private readonly system: System) {
    const { programs } = system;
    this.programs = {
      ...programs,
      run: (program, args, options) => this.track(options, (tracked) => programs.run(program, args, tracked)),
      runShell: (text, options) => this.track(options, (tracked) => programs.runShell(text, tracked)),
    };
  }

  /** A group is known only while its call is under way, so its id is still its own. */
  endAll(): void {
    for (const group of this.groups) this.system.processes.signal(-group, 'SIGKILL');
  }

  private async track(options: RunOptions, run: (options: RunOptions) => Promise<Outcome>): Promise<Outcome> {
    if (options.onGroup === undefined) return run(options);
    let own = 0;
    const onGroup = (group: number): void => {
      own = group;
      this.groups.add(group);
      options.onGroup?.(group);
    };
    return run({ ...options, onGroup }).finally(() => this.groups.delete(own));
  }
}
