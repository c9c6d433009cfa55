// Verifying HEAD: the review, e2e and gate checks in turn, with a round of the fixer for one that is red.

import { isSpent } from '../custody/budget.ts';
import { readTail } from '../system/disk.ts';
import { Refusal } from '../system/errors.ts';
import { commitFix, endRound, runCheckCommands, runFixer } from './commands.ts';
import { hasWorkerRested, type Pass, readRunBranch, requireClean, requireWorkerAtRest } from './pass.ts';
import type { CheckName } from './run.schema.ts';
import { noteProgress } from './state/episodes.ts';
import { lastOf, short } from './state/run.ts';
import {
  archiveVerdicts,
  type CheckState,
  checkFixBudget,
  judgeCheck,
  moveHead,
  reviewBudget,
  reviewFixBudget,
} from './state/verdicts.ts';

type Red = Extract<CheckState, { colour: 'red' }>;

// The base is fetched again after each stage, because the gate is wasted on a HEAD that is about to move.
const STAGES: readonly (readonly CheckName[])[] = [['review', 'e2e'], ['gate']];
const OUTPUT_TAIL_BYTES = 64 * 1024;

export function isVerified(pass: Pass): boolean {
  return STAGES.flat().every((name) => isGreen(pass, name));
}

/** Works through the first stage that is not green, until it is, a fix is committed or the run stops. */
export async function verifyNextStage(pass: Pass): Promise<'advanced' | 'stopped'> {
  const stage = STAGES.find((names) => !names.every((name) => isGreen(pass, name))) ?? [];
  for (const name of stage) {
    if (checkState(pass, name).colour === 'missing') {
      if (name === 'review' && isSpent(reviewBudget(pass.journal.run)))
        return stopVerification(pass, name, 'HEAD needs a review, and no review round is left');
      await runCheck(pass, name);
    }
    const state = checkState(pass, name);
    if (state.colour === 'red') return repair(pass, name, state);
  }
  return 'advanced';
}

function isGreen(pass: Pass, name: CheckName): boolean {
  return checkState(pass, name).colour === 'green';
}

function checkState({ journal: { run }, settings }: Pass, name: CheckName): CheckState {
  return judgeCheck(run, name, settings.checks[name]);
}

async function runCheck(pass: Pass, name: CheckName): Promise<void> {
  const commands = pass.settings.checks[name];
  const outcomes = await runCheckCommands(pass, name);
  await requireUndisturbed(pass, name);
  pass.journal.save((run) => {
    const { head, seq } = run;
    const { command, code, log } = lastOf(outcomes);
    if (name === 'review') return void run.reviews.push({ head, clean: code === 0, command, log, seq });
    archiveVerdicts(run, name);
    run[name] = { head, commands, outcomes };
    noteProgress(run);
  });
}

/** Otherwise nobody knows what the check looked at, and its verdict does not count. */
async function requireUndisturbed(pass: Pass, name: CheckName): Promise<void> {
  const { run } = pass.journal;
  const state = await readRunBranch(pass);
  requireClean(run.worktree, state, ` after the ${name}, whose verdict therefore does not count,`);
  if (state.head === run.head) return;
  const message = `HEAD moved from ${short(run.head)} to ${short(state.head)} during the ${name}, so its verdict does not count; run this again`;
  throw new Refusal('head-moved', message);
}

/** Gives the fixer one round at a red check, and commits what it changed. */
async function repair(pass: Pass, name: CheckName, red: Red): Promise<'advanced' | 'stopped'> {
  const { place, journal, settings } = pass;
  const kind = name === 'review' ? 'review' : 'gate';
  const found = `the ${name} ${red.summary}${red.log ? ` (see ${red.log})` : ''}`;
  const stop = (reason: string): 'stopped' => stopVerification(pass, name, `${found}, and ${reason}`);
  if (settings.fixer === undefined) return stop('no fixer is configured');
  if (isSpent(kind === 'review' ? reviewFixBudget(journal.run) : checkFixBudget(journal.run)))
    return stop('the fixer has no round left');

  const mark = await requireWorkerAtRest(place);
  const result = await runFixer(pass, {
    kind,
    command: settings.fixer,
    directory: journal.run.worktree,
    paths: [],
    output: red.log === null ? '' : readTail(place.disk, red.log, OUTPUT_TAIL_BYTES),
    spend: (run, round) => run[`${kind}_fixes`].push({ head: run.head, ...round }),
  });
  const problem = await commitFix(pass, name, result, () => hasWorkerRested(place, mark));
  const { head } = await readRunBranch(pass);
  journal.save((run) => {
    endRound(run, kind, problem);
    moveHead(run, head);
  });
  return problem === undefined ? 'advanced' : stop(problem);
}

function stopVerification({ journal, settings }: Pass, name: CheckName, detail: string): 'stopped' {
  journal.stop({ kind: 'verification', detail, check: { name, commands: settings.checks[name] } });
  return 'stopped';
}
