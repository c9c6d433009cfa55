import { isSpent } from '../../custody/budget.ts';
import { Refusal } from '../../system/errors.ts';
import { readWorktree } from '../../system/git-status.ts';
import { type Pass, requireClean, requireRunBranch } from '../pass.ts';
import type { CheckName, Verdict } from '../run.schema.ts';
import { noteProgress } from '../state/episodes.ts';
import { archiveVerdicts, type Evidence, judgeReview, judgeVerdict } from '../state/evidence.ts';
import { reviewBudget } from '../state/repairs.ts';
import { lastOf, short } from '../state/run.ts';
import { runCommand } from './command.ts';
import { repair, stopVerification } from './repair.ts';

// The base is fetched again after each stage, because the gate is wasted on a HEAD that is about to move.
const STAGES: readonly (readonly CheckName[])[] = [['review', 'e2e'], ['gate']];

export function isVerified(pass: Pass): boolean {
  return STAGES.flat().every((name) => isGreen(pass, name));
}

/** Works through the first stage that is not green, until it is, a fix is committed or the run stops. */
export async function verifyNextStage(pass: Pass): Promise<'advanced' | 'stopped'> {
  const stage = STAGES.find((names) => !names.every((name) => isGreen(pass, name))) ?? [];
  for (const name of stage) {
    if (evidenceFor(pass, name).colour === 'missing') {
      if (name === 'review' && isSpent(reviewBudget(pass.ledger.run)))
        return stopVerification(pass, name, 'HEAD needs a review, and no review round is left');
      await runCheck(pass, name);
    }
    const evidence = evidenceFor(pass, name);
    if (evidence.colour === 'red') return repair(pass, name, evidence);
  }
  return 'advanced';
}

function isGreen(pass: Pass, name: CheckName): boolean {
  return evidenceFor(pass, name).colour === 'green';
}

function evidenceFor({ ledger: { run }, settings }: Pass, name: CheckName): Evidence {
  const commands = settings.checks[name];
  if (commands.length === 0) return { colour: 'green' };
  return name === 'review' ? judgeReview(run, lastOf(commands)) : judgeVerdict(run, run[name], commands);
}

async function runCheck(pass: Pass, name: CheckName): Promise<void> {
  const commands = pass.settings.checks[name];
  const outcomes: Verdict['outcomes'] = [];
  for (const command of commands) {
    outcomes.push({ command, ...(await runCommand(pass, name, command)) });
    if (lastOf(outcomes).code !== 0) break;
  }
  await requireUndisturbed(pass, name);
  pass.ledger.save((run) => {
    const { head, seq } = run;
    const { command, code, log } = lastOf(outcomes);
    if (name === 'review') return void run.reviews.push({ head, clean: code === 0, command, log, seq });
    archiveVerdicts(run, name);
    run[name] = { head, commands, outcomes };
    noteProgress(run);
  });
}

/** Otherwise nobody knows what the check looked at, and its verdict does not count. */
async function requireUndisturbed({ place, ledger: { run } }: Pass, name: CheckName): Promise<void> {
  const state = requireRunBranch(run, await readWorktree(place, place.repository));
  requireClean(run.worktree, state, ` after the ${name}, whose verdict therefore does not count,`);
  if (state.head === run.head) return;
  throw new Refusal(
    'head-moved',
    `HEAD moved from ${short(run.head)} to ${short(state.head)} during the ${name}, so its verdict does not count; run this again`,
  );
}
