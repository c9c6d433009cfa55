import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { sha256 } from '../system/text.ts';
import { briefPath } from '../task/paths.ts';
import { findTask } from '../task/task.ts';
import type { Run } from './run.schema.ts';
import type { Facts } from './state/episodes.ts';

const MAX_BYTES = 4 * 1024 * 1024;

/** What the branch is meant to do: the run's instruction file, else the task's brief, else nothing. */
export function readInstruction({ disk, owner }: Workplace, file: string | null): Buffer {
  const path = file ?? (owner && briefPath(owner.context.home, owner.task.id));
  const found = path === undefined ? undefined : disk.stat(disk.realPath(path) ?? path);
  if (path === undefined || (found === undefined && file === null)) return Buffer.alloc(0);
  const bytes = found?.kind === 'file' && found.size <= MAX_BYTES && disk.read(path);
  if (bytes) return bytes;
  throw new Refusal(
    'bad-instruction',
    `the instruction ${path} must be a file of at most 4 MiB; restore it, or name another with --instruction-file`,
    'usage',
  );
}

export function hashInstruction(place: Workplace, run: Run): string {
  return sha256(readInstruction(place, run.instruction_file));
}

/** The task and the instruction are read afresh, because a fetch can take long enough for either to change. */
export function gatherFacts(place: Workplace, run: Run, tip: string): Facts {
  const { owner, disk, repository } = place;
  const task = owner && findTask(owner.context, owner.task.id);
  const isOwner = task !== undefined && disk.realPath(task.worktree) === repository.topLevel;
  return { task: isOwner ? task.id : null, instruction: hashInstruction(place, run), head: run.head, tip };
}
