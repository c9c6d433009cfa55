// Takes a rebase that is paused at a conflict one step on.
import { isSpent } from '../../custody/budget.ts';
import type { Repository } from '../../system/git.ts';
import { listPaths, readWorktree } from '../../system/git-status.ts';
import { endRound, runFixer } from '../commands.ts';
import { runGit } from '../git.ts';
import type { Pass } from '../pass.ts';
import type { Pause } from '../run.schema.ts';
import { operationOf, short } from '../state/run.ts';
import { conflictBudget } from '../state/verdicts.ts';
import { inspectScratch } from './inspect.ts';
import { describePause, judgeResolution, stage } from './resolution.ts';
import { IN_SCRATCH, runRebase, startRebase } from './scratch.ts';

export type ConflictStep =
  { readonly finished: boolean } | { readonly givenUp: string; readonly pause: Pause };

export async function stepThroughConflict(
  pass: Pass,
  scratch: Repository,
  commit: string,
): Promise<ConflictStep> {
  const { journal, settings } = pass;
  const { pause: saved, adopted } = operationOf(journal.run);
  const pause = saved?.commit === commit ? saved : await describePause(pass.place, scratch, commit);
  if (pause.resolved || (adopted && pause.paths.length === 0))
    return { finished: await continueRebase(pass, scratch, pause) };
  // Git stopped here for another reason than a conflict, and would go on without the commit.
  if (pause.paths.length === 0) return { finished: await startRebase(pass) };

  const conflict = `${short(commit)} conflicts with the base in ${listPaths(pause.paths, 50)}`;
  const lastError = journal.run.rebase_fixes.findLast(({ stop }) => stop === commit)?.error;
  if (settings.fixer === undefined) return { givenUp: `${conflict}, and no fixer is configured`, pause };
  if (isSpent(conflictBudget(journal.run, commit)))
    return {
      givenUp: `${conflict}, and the fixer has no round left${lastError ? ` (${lastError})` : ''}`,
      pause,
    };
  await fixConflict(pass, scratch, pause, settings.fixer, lastError ? `${conflict}\n${lastError}` : conflict);
  return { finished: false };
}

async function fixConflict(
  pass: Pass,
  scratch: Repository,
  pause: Pause,
  command: string,
  output: string,
): Promise<void> {
  const { place, journal } = pass;
  const { commit, paths } = pause;
  const { code, log } = await runFixer(pass, {
    kind: 'conflict',
    command,
    directory: scratch.topLevel,
    paths,
    output,
    spend(run, round): void {
      const operation = Object.assign(operationOf(run), { pause });
      run.rebase_fixes.push({ operation: operation.id, stop: commit, paths, ...round });
    },
  });
  // A fixer may have driven the rebase itself. Then the state that it left decides, on the next step.
  const now = await inspectScratch(place, journal.run);
  if (now.phase !== 'paused' || now.commit !== commit)
    return journal.save((run) => endRound(run, 'conflict', undefined));
  const problem = code === null ? 'the fixer timed out' : await judgeResolution(pass, scratch, pause, log);
  journal.save((run) => {
    endRound(run, 'conflict', problem);
    operationOf(run).pause = { ...pause, resolved: problem === undefined };
  });
}

async function continueRebase(pass: Pass, scratch: Repository, pause: Pause): Promise<boolean> {
  await stage(pass, scratch, pause.paths);
  const { changes } = await readWorktree(pass.place, scratch);
  // Left to `rebase --continue`, the message would lose each line that starts with #.
  const commit = ['commit', '--quiet', '--allow-empty-message', '--reuse-message', pause.commit];
  if (changes.some(({ kind }) => kind === 'staged'))
    await runGit(pass, [...IN_SCRATCH, ...commit], { scratch: scratch.topLevel });
  return runRebase(pass, ['--continue']);
}
