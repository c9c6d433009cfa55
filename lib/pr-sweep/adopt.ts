import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../system/errors.ts';
import { listPaths } from '../system/git-status.ts';
import { confirm } from './authority.ts';
import { Detour, ROUTE, requirePhase, type Sweep } from './desk.ts';
import type { Result } from './perform.ts';
import { findOutsidePaths, requireClean, requireDescent } from './scope.ts';

/** Takes all of the pending paths into the plan, or none. */
export async function adopt(sweep: Sweep, head: string, paths: readonly string[]): Promise<Result> {
  const record = sweep.journal.state;
  requirePhase(record, 'adopt', 'recorded');
  const { pendingScope } = record;
  if (pendingScope === null)
    throw new Detour(
      'no-pending-scope',
      'resume has found no commits outside the plan to adopt',
      'refused',
      ROUTE,
    );
  const pending = pendingScope.exactOutsidePaths.toSorted();
  if (head !== pendingScope.head || !isDeepStrictEqual([...new Set(paths)].sort(), pending)) {
    const rule = `adopt takes the head ${pendingScope.head} and all of its outside paths (${listPaths(pending)})`;
    throw new Refusal('scope-mismatch', `${rule}; nothing was changed`);
  }
  const current = await requireDescent(sweep, record, requireClean((await confirm(sweep)).worktree));
  if (current !== head || !isDeepStrictEqual(await findOutsidePaths(sweep, record, head), pending))
    throw new Detour(
      'scope-changed',
      'the commits are no longer the ones that were shown; nothing was changed',
      'refused',
      ROUTE,
    );
  sweep.journal.store({
    ownedPaths: [...record.ownedPaths, ...pending],
    pendingScope: null,
    validation: null,
  });
  return { message: `Adopted ${listPaths(pending)}.` };
}
