// A slot of a treehouse pool, read from the pool's files. `treehouse status` would rewrite them.
import { dirname, join } from 'node:path';
import { no, type Probe, unknown, yes } from '../custody/probe.ts';
import { type Parsed, parseJson } from '../custody/schema.ts';
import { ancestorsOf } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import { metaValue, parseMeta } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import { type PoolEntry, poolStateSchema } from './sources.schema.ts';

const SEE_POOL = 'see who has the slot with `treehouse status`';

/** Undefined if the worktree, given by its real path, is in no pool. */
export function readSlot({ disk }: Context, worktree: string): Parsed<PoolEntry> | undefined {
  const path = join(dirname(dirname(worktree)), 'treehouse-state.json');
  const found = disk.stat(path);
  if (found === undefined) return undefined;
  const bytes = found.kind === 'file' ? disk.read(path) : undefined;
  const state = bytes ? parseJson(poolStateSchema, bytes) : { problem: 'it is not a regular file' };
  if (state.problem !== undefined) return { problem: `${path} cannot be read: ${state.problem}` };
  // treehouse records the path as it was configured, which may lead through a link.
  const entries = state.value.worktrees?.filter((entry) => disk.realPath(entry.path) === worktree) ?? [];
  const [value, second] = entries;
  return value && !second ? { value } : { problem: `${path} lists ${worktree} ${entries.length} times` };
}

/** Yes when the pool holds the slot for this task. */
export async function probeSlot(context: Context, task: Task, slot: Parsed<PoolEntry>): Promise<Probe> {
  if (slot.problem !== undefined) return unknown('pool-unreadable', `${slot.problem}; ${SEE_POOL}`);
  const { path, destroying, leased, lease_holder: holder, owner_pid: owner } = slot.value;
  if (destroying) return no('worktree-destroying', `treehouse is destroying ${path}; ${SEE_POOL}`);
  const claim = claimObstacle(context, task, join(dirname(path), '.fm-slot-owner'));
  if (claim) return claim;
  if (leased) {
    return holder === `fm-${task.id}`
      ? yes(`treehouse has leased the worktree to ${holder}`)
      : no('foreign-lease', `${path} is leased to ${holder ?? 'an unnamed holder'}; ${SEE_POOL}`);
  }
  if (owner !== undefined && (await runsInPane(context, task, owner)))
    return yes(`pid ${owner} holds the worktree from the task's own pane`);
  const remedy = `save the work in it, or if it is still this task's, run \`fm-control ${task.id} relaunch\``;
  return no('worktree-unheld', `${path} has no lease and no hold from the task's pane; ${remedy}`);
}

/** FirstMate's claim can outlive a lease, so it can only speak against a task. */
function claimObstacle({ disk }: Context, { id }: Task, path: string): Probe | undefined {
  const found = disk.stat(path);
  if (found === undefined) return undefined;
  const bytes = found.kind === 'file' ? disk.read(path) : undefined;
  const claimant = bytes && metaValue(parseMeta(bytes), 'task');
  if (claimant === id) return undefined;
  return claimant
    ? no('foreign-lease', `${path} claims the slot for task ${claimant}; ${SEE_POOL}`)
    : unknown('pool-unreadable', `${path} names no task; ${SEE_POOL}`);
}

async function runsInPane({ processes, tmux }: Context, { window }: Task, pid: number): Promise<boolean> {
  // Once its subshell has ended, treehouse is about to reset the slot, or is asking whether it may.
  if (!processes.list().some(({ parent, state }) => parent === pid && state !== 'zombie')) return false;
  const lineage = [pid, ...ancestorsOf(processes, pid).map((ancestor) => ancestor.pid)];
  return (await tmux.panes()).some((pane) => pane.target === window && lineage.includes(pane.pid));
}
