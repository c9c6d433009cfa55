// Takes over a rebase that magi left unfinished in its own scratch.

import type { Workplace } from '../../branch/workplace.ts';
import { resolveCommit } from '../../system/git.ts';
import { whyUnclean } from '../../system/git-status.ts';
import { compare } from '../git/history.ts';
import type { OnBranch } from '../pass.ts';
import { locateScratch, readStandingRebase } from '../rebase/inspect.ts';
import { scratchPath } from '../rebase/scratch.ts';
import type { Run } from '../run.schema.ts';
import { reserve } from '../state/episodes.ts';
import { pendingOperation } from '../state/run.ts';
import type { MagiRun } from './magi.schema.ts';

/** Edits the run, or says why the rebase is not the one that the record tells of. */
export async function adoptRebase(
  place: Workplace,
  run: Run,
  magi: MagiRun,
  state: OnBranch,
  scratch: string,
): Promise<string | undefined> {
  const found = await locateScratch(place, scratch);
  const pending = pendingOperation(run);
  if (pending) {
    const { head, tip, id } = pending;
    if (!(await resolveCommit(place, head)) || !(await resolveCommit(place, tip)))
      return 'the commits of its pending rebase are not in this repository';
    const where = found ? { scratch, adopted: true } : { scratch: scratchPath(place.repository, run, id) };
    Object.assign(pending, where, { picks: (await compare(place, head, tip)).picks });
    return undefined;
  }

  const standing = found && run.resource_block && readStandingRebase(place.disk, found);
  if (!standing) return undefined;
  const { origHead, headName, onto } = standing;
  const from = magi.rebase_fixes?.at(-1)?.from ?? origHead;
  const tip = await resolveCommit(place, onto);
  const unclean = whyUnclean(state);
  if (found.commonDirectory !== place.repository.commonDirectory)
    return `${scratch} belongs to another repository`;
  if (headName !== `refs/heads/${run.branch}`) return `the rebase in ${scratch} is of ${headName}`;
  if (origHead !== state.head) return `the rebase in ${scratch} began at ${origHead}, not at HEAD`;
  if (from !== origHead) return `its last fixer round began at ${from}, not at HEAD`;
  if (tip !== onto) return `the rebase in ${scratch} is onto "${onto}", which is no commit`;
  if (unclean) return `a rebase is unfinished, and in ${run.worktree} ${unclean}`;
  const { picks } = await compare(place, origHead, tip);
  reserve(run, { head: origHead, tip, picks, remote_head: null, scratch, adopted: true });
  return undefined;
}
