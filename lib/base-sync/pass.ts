import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { type WorktreeState, whyUnclean } from '../system/git-status.ts';
import type { TrackChild } from '../task/custody.ts';
import type { Ledger } from './ledger.ts';
import type { Run } from './run.schema.ts';
import type { Settings } from './settings.ts';

/** What a verb has in hand once it holds the worktree. */
export interface Access {
  readonly place: Workplace;
  readonly settings: Settings;
  readonly track: TrackChild;
}

/** One process at work on one run. */
export interface Pass extends Access {
  readonly ledger: Ledger;
}

export type OnBranch = WorktreeState & { readonly head: string; readonly branch: string };

export function requireBranch(worktree: string, state: WorktreeState): OnBranch {
  const { head, branch, operation } = state;
  if (head !== null && branch !== null) return { ...state, head, branch };
  const detached = operation ? `a ${operation} is under way` : 'HEAD is detached';
  const problem = branch === null ? detached : `${branch} has no commit yet`;
  throw new Refusal(
    'no-branch',
    `${worktree} was left as it is, because ${problem}; check out a branch with commits`,
  );
}

export function requireRunBranch(run: Run, state: WorktreeState): OnBranch {
  const found = requireBranch(run.worktree, state);
  if (found.branch === run.branch) return found;
  const remedy = `switch back, or replace the run with \`fm-base-sync run --new\``;
  throw new Refusal(
    'other-branch',
    `run ${run.id} is for ${run.branch}, but ${run.worktree} is on ${found.branch} and was left as it is; ${remedy}`,
  );
}

export function requireClean(worktree: string, state: WorktreeState, when = ''): void {
  const problem = whyUnclean(state);
  if (problem === undefined) return;
  const remedy = 'commit, ignore or remove what is there, and run this again';
  throw new Refusal('unclean', `${worktree} was left as it is, because${when} ${problem}; ${remedy}`);
}
