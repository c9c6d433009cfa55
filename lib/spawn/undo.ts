import { retireBusy } from '../harness/busy.ts';
import { removeWiring } from '../harness/wiring.ts';
import { messageOf } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { revokeUnusedLaunches } from '../worker/launcher.ts';
import { terminate } from '../worker/stop.ts';
import { familyOf } from '../worker/writers.ts';
import type { Worktree } from './worktree.ts';

/** The steps that take back a spawn, run last first. One that fails keeps everything made before it. */
export class Undo {
  private readonly steps: (() => void | Promise<void>)[] = [];

  add(step: () => void | Promise<void>): void {
    this.steps.unshift(step);
  }

  /** Says what was left, if anything was. */
  async run(): Promise<string | undefined> {
    try {
      for (const step of this.steps) await step();
      return undefined;
    } catch (error) {
      return `what had been made was kept, because ${messageOf(error)}`;
    }
  }
}

/** Unpublishes a task whose agent did not come up, unless it has already done work. */
export async function withdraw(context: Context, task: Task, worktree: Worktree): Promise<void> {
  const { disk, git, home, tmux } = context;
  const hasRun = revokeUnusedLaunches(context, task) !== undefined;
  const agent = await lookAtAgent(context, task);
  if (hasRun) {
    await terminate(context, task, familyOf(context, task, agent));
    const { head, staged, modified, untracked } = await git.fingerprint(worktree.path);
    if (head !== worktree.base || staged + modified + untracked > 0) {
      throw new Error(
        `the agent left work in ${worktree.path}; run \`fm-control ${task.id} relaunch --note "carry on"\``,
      );
    }
  }
  if (agent.pane) await tmux.closeWindow(agent.pane.windowId);
  retireBusy(context, task.id);
  removeWiring(context, task.id);
  disk.remove(taskPath(home, task.id, 'meta'));
}
