import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import type { System } from '../system/system.ts';
import { nextAction } from './next-action.ts';
import type { SyncSummary } from './report.schema.ts';
import { currentEpisode } from './state/run.ts';
import { readLatestRun } from './store.ts';

export type { SyncSummary };

/**
 * A worktree's latest run in brief, or undefined if it has none. It takes no lock, starts no program and
 * writes nothing. A damaged record is a status, so that it cannot take a view of many tasks down.
 */
export function summarizeSync(
  { disk }: Pick<System, 'disk'>,
  repository: Repository,
): SyncSummary | undefined {
  try {
    const run = readLatestRun({ disk, repository });
    if (run === undefined) return undefined;
    const { id: episode, used, limit } = currentEpisode(run);
    const lifetime = run.base_sync.attempts;
    return { run: run.id, status: run.status, episode, used, limit, lifetime, next_action: nextAction(run) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const noCounts = { episode: null, used: null, limit: null, lifetime: null };
    return { run: null, status: 'damaged', ...noCounts, next_action: error.message };
  }
}
