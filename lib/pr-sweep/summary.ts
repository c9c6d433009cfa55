// What other tools say about a worktree's sweep. It takes no lock, uses no network and writes nothing.
import type { Repository } from '../system/git.ts';
import type { System } from '../system/system.ts';
import { shellCommand } from '../system/text.ts';
import { sweepFiles } from './files.ts';
import type { SweepSummary } from './summary.schema.ts';

/** Undefined when no sweep is open. */
export function summarizeSweep(
  { disk }: Pick<System, 'disk'>,
  repository: Repository,
): SweepSummary | undefined {
  const found = sweepFiles(disk, repository).record.inspect();
  if (found === undefined) return undefined;
  const resume = shellCommand(['fm-pr-sweep', 'route', '-C', repository.topLevel]);
  if (found.problem !== undefined) return { phase: 'damaged', pull_request: null, resume };
  return { phase: found.value.phase, pull_request: found.value.authority.url, resume };
}
