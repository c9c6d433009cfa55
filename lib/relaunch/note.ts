// What the successor is told: one section at the end of the brief for each transaction.
import { listPaths } from '../system/git-status.ts';
import type { Context } from '../task/home.ts';
import { formatMeta } from '../task/meta.ts';
import { briefPath, taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import type { Preserved, Transaction } from './transaction.schema.ts';

/** Adds nothing if the brief already has this transaction's note. */
export function appendProgressNote({ disk, home }: Context, task: Task, state: Transaction): void {
  const path = disk.realPath(briefPath(home, task.id)) ?? briefPath(home, task.id);
  const brief = disk.read(path) ?? Buffer.alloc(0);
  const marker = `<!-- relaunch ${state.tx} -->`;
  if (brief.includes(marker)) return;
  const copies = taskPath(home, task.id, 'control-relaunch');
  disk.replace(`${copies}.meta-prior`, formatMeta(task.meta));
  disk.replace(`${copies}.brief-prior`, brief);
  disk.replace(`${copies}.note`, `${state.note}\n`);

  const paragraphs = [
    `## Progress note (${state.startedAt})\n${marker}`,
    `You are taking over from an earlier worker, which was stopped. Its work is in ${task.worktree}, exactly as it left it: look at it and carry on from there, and do not reset, stash or clean it.`,
    ...(state.preserved ? describe(state.preserved, taskPath(home, task.id, 'inbox')) : []),
    state.note.trim(),
  ];
  const noted = Buffer.concat([brief, Buffer.from(`\n\n${paragraphs.join('\n\n')}\n`)]);
  disk.replace(path, noted, { durable: true, mode: disk.stat(path)?.mode });
}

export function describeWork({ fingerprint, operation }: Preserved): string {
  const { branch, head, staged, modified, untracked } = fingerprint;
  const place = `${branch === null ? 'a detached HEAD' : `branch ${branch}`} at ${head ?? 'no commit'}`;
  const halfway = operation === null ? '' : `, and a ${operation} left half-way`;
  return `${place}, with ${staged} staged, ${modified} modified and ${untracked} untracked files${halfway}`;
}

function describe(preserved: Preserved, inbox: string): string[] {
  const { lockFiles, pending } = preserved;
  const names = listPaths(
    pending.map(({ name }) => name),
    20,
  );
  return [
    `It is on ${describeWork(preserved)}.`,
    ...lockFiles.map(
      (path) =>
        `A Git command was stopped half-way and left ${path}. Remove that file if Git refuses to work.`,
    ),
    pending.length === 0
      ? `No instruction is waiting in ${inbox}.`
      : `Instructions are waiting in ${inbox} (${names}). Before anything else, read and act on each in numeric order, then move it to ${inbox}/handled/.`,
  ];
}
