import { warningsOf } from '../../lifecycle/relaunch/by-hand.ts';
import {
  borrowControlLock,
  type Precondition,
  requireStalledOn,
} from '../../lifecycle/relaunch/preflight.ts';
import { EFFORTS } from '../../lifecycle/spawn/profile.ts';
import { relaunchByHand } from '../../recovery/manual.ts';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import { readInput } from '../input.ts';
import { diagnose } from '../output.ts';
import { printResult, warnOfDialog } from '../result.ts';
import { changeTask, showTaskProgress } from '../task.ts';
import { type Arguments, defineVerb } from '../verb.ts';
import { CONTROL_EXIT_CODES } from './exit-codes.ts';

const MAX_NOTE_BYTES = 1024 * 1024;

export const RELAUNCH_OPTIONS = {
  note: { type: 'text', describe: 'What the next worker should know; added to the brief' },
  'note-file': { type: 'text', describe: 'The same from a file, or - for stdin' },
  harness: { type: 'text', describe: 'Switch to another agent' },
  model: { type: 'text', describe: 'Switch to another model' },
  effort: { type: 'text', describe: 'Switch to another effort', choices: EFFORTS },
  backend: { type: 'text', describe: "Refuse unless this is the task's backend" },
  'lock-preheld': { type: 'flag', describe: "The calling process holds the task's control lock" },
  'stall-record': {
    type: 'text',
    describe: 'With that: exit 3 unless this is the oldest waiting instruction',
  },
} as const;

export const relaunch = defineVerb({
  name: 'relaunch',
  words: '<id>',
  summary: 'Replace the worker in the same worktree, keeping all of its work.',
  options: RELAUNCH_OPTIONS,
  examples: [['fm-control login relaunch --note "Only the docs are left"', 'Start a fresh worker']],
  exitCodes: { ...CONTROL_EXIT_CODES, 'record-resolved': 3 },
  run: ({ words, options }, system) =>
    changeTask(system, words, 'relaunch', async (context, task) => {
      const note = await readNote(context, options.note, options['note-file']);
      const precondition = readConditions(context, task, options);
      showTaskProgress(context, task.id, `relaunching ${task.id}`);
      const { from, to, checks, dialog } = await relaunchByHand(
        context,
        task.id,
        options,
        note,
        precondition,
      );
      for (const warning of warningsOf(checks)) diagnose('warning', warning);
      warnOfDialog(task, dialog);
      const { harness, model, effort } = to.profile;
      const place = { backend: task.backend, endpoint: task.window, worktree: task.worktree };
      printResult(options.json, 'relaunched', task.id, {
        harness,
        from: from.harness,
        model,
        effort,
        ...place,
      });
    }),
});

function readConditions(
  context: Context,
  { id, backend }: Task,
  options: Arguments<typeof RELAUNCH_OPTIONS>['options'],
): Precondition | undefined {
  const { 'lock-preheld': isPreheld, 'stall-record': record } = options;
  if (options.backend !== undefined && options.backend.toLowerCase() !== backend)
    throw new Refusal('bad-option', `task ${id} is on ${backend}, and a relaunch cannot move it`, 'usage');
  if (record !== undefined && !isPreheld)
    throw new Refusal('bad-option', '--stall-record needs --lock-preheld', 'usage');
  if (isPreheld && !borrowControlLock(context, id)) {
    const problem = `--lock-preheld was given, but the calling process does not hold the control lock of ${id}`;
    throw new Refusal('lock-not-held', `${problem}; nothing was changed`);
  }
  return record === undefined ? undefined : requireStalledOn(context, record);
}

async function readNote(
  context: Context,
  text: string | undefined,
  file: string | undefined,
): Promise<string> {
  if (text !== undefined && file !== undefined)
    throw new Refusal('bad-option', 'give --note or --note-file, not both', 'usage');
  const note = (
    file === undefined ? (text ?? '') : await readInput(context, file, 'note', MAX_NOTE_BYTES)
  ).trim();
  if (note !== '' && !note.includes('\0')) return note;
  throw new Refusal(
    'note-missing',
    'a relaunch needs --note or --note-file, with text for the next worker; nothing was changed',
    'usage',
  );
}
