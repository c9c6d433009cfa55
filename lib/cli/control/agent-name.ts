import { findHarness } from '../../agents/table.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';

/** As in FirstMate, a result line names the agent whose keys were used: `claude` for a `claude-beta`. */
export function agentName(context: Context, { harness }: Task): string {
  return findHarness(context, harness)?.name ?? harness;
}
