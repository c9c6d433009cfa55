import { isSpent } from '../../custody/budget.ts';
import { contains } from '../../system/git.ts';
import { readWorktree } from '../../system/git-status.ts';
import { describeFailure } from '../../system/programs.ts';
import { change, tryChange, withRepositoryLock } from '../git/change.ts';
import { type OnBranch, type Pass, requireRunBranch } from '../pass.ts';
import type { CheckName } from '../run.schema.ts';
import { type Evidence, moveHead } from '../state/evidence.ts';
import { gateFixBudget, reviewFixBudget } from '../state/repairs.ts';
import { requireWorkerAtRest } from '../worker.ts';
import { type CommandResult, endRound, runFixer } from './command.ts';

type Red = Extract<Evidence, { colour: 'red' }>;

const OUTPUT_TAIL_BYTES = 64 * 1024;
const KEPT = 'its edits are left for you to commit or discard';

/** Gives the fixer one round at a red check, and commits what it changed. */
export async function repair(pass: Pass, name: CheckName, red: Red): Promise<'advanced' | 'stopped'> {
  const { place, ledger, settings } = pass;
  const kind = name === 'review' ? 'review' : 'gate';
  const stop = (reason: string): 'stopped' =>
    stopVerification(
      pass,
      name,
      `the ${name} ${red.summary}${red.log ? ` (see ${red.log})` : ''}, and ${reason}`,
    );
  if (settings.fixer === undefined) return stop('no fixer is configured');
  if (isSpent(kind === 'review' ? reviewFixBudget(ledger.run) : gateFixBudget(ledger.run)))
    return stop('the fixer has no round left');

  await requireWorkerAtRest(place);
  const result = await runFixer(pass, {
    kind,
    command: settings.fixer,
    directory: ledger.run.worktree,
    paths: [],
    output: readTail(pass, red.log),
    spend: (run, round) => run[`${kind}_fixes`].push({ head: run.head, ...round }),
  });
  const problem = await commitEdits(pass, name, result);
  const { head } = await lookAtWorktree(pass);
  ledger.save((run) => {
    endRound(run, kind, problem);
    moveHead(run, head);
  });
  return problem === undefined ? 'advanced' : stop(problem);
}

export function stopVerification({ ledger, settings }: Pass, name: CheckName, detail: string): 'stopped' {
  ledger.stop({ kind: 'verification', detail, check: { name, commands: settings.checks[name] } });
  return 'stopped';
}

/** Says what went wrong, if anything did. A fixer that made the commit itself has done no harm. */
async function commitEdits(
  pass: Pass,
  name: CheckName,
  { code, log }: CommandResult,
): Promise<string | undefined> {
  const before = pass.ledger.run.head;
  const { head, changes, operation } = await lookAtWorktree(pass);
  if (code === null) return `the fixer timed out (see ${log}); ${KEPT}`;
  if (operation !== undefined) return `the fixer left a ${operation} under way`;
  if (!(await contains(pass.place, head, before)))
    return `the fixer rewrote the branch, which was at ${before}`;
  if (changes.length === 0) return head === before ? `the fixer changed nothing (see ${log})` : undefined;

  await change(pass, ['add', '--all']);
  const commit = ['commit', '--quiet', '--message', `Fix what the ${name} reported`];
  const outcome = await withRepositoryLock(pass, () => tryChange(pass, commit));
  return outcome.exitCode === 0
    ? undefined
    : `the fix could not be committed (${describeFailure('git', outcome)}); ${KEPT}`;
}

async function lookAtWorktree({ place, ledger }: Pass): Promise<OnBranch> {
  return requireRunBranch(ledger.run, await readWorktree(place, place.repository));
}

function readTail({ place: { disk } }: Pass, log: string | null): string {
  if (log === null) return '';
  const size = disk.stat(log)?.size ?? 0;
  return disk.readRange(log, Math.max(0, size - OUTPUT_TAIL_BYTES), size)?.toString() ?? '';
}
