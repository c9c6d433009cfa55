import { relaunchByHand } from '../../recovery/manual.ts';
import { warningsOf } from '../../relaunch/wardens.ts';
import { EFFORTS } from '../../spawn/profile.ts';
import { Refusal } from '../../system/errors.ts';
import { readInput } from '../input.ts';
import { diagnose } from '../output.ts';
import { printResult, warnOfDialog } from '../result.ts';
import { changeTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { CONTROL_EXIT_CODES } from './exit-codes.ts';

const MAX_NOTE_BYTES = 1024 * 1024;

export const relaunch = defineVerb({
  name: 'relaunch',
  words: '<id>',
  summary: 'Replace the worker in the same worktree, keeping all of its work.',
  options: {
    note: { type: 'text', describe: 'What the next worker should know; added to the brief' },
    'note-file': { type: 'text', describe: 'The same from a file, or - for stdin' },
    harness: { type: 'text', describe: 'Switch to another agent' },
    model: { type: 'text', describe: 'Switch to another model' },
    effort: { type: 'text', describe: 'Switch to another effort', choices: EFFORTS },
  },
  examples: [['fm-control login relaunch --note "Only the docs are left"', 'Start a fresh worker']],
  exitCodes: CONTROL_EXIT_CODES,
  run: ({ words, options }, system) =>
    changeTask(system, words, 'relaunch', async (context, task) => {
      const note = await readNote(options.note, options['note-file']);
      const { from, to, checks, dialog } = await relaunchByHand(context, task.id, options, note);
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

async function readNote(text: string | undefined, file: string | undefined): Promise<string> {
  if (text !== undefined && file !== undefined)
    throw new Refusal('bad-option', 'give --note or --note-file, not both', 'usage');
  const note = (file === undefined ? (text ?? '') : await readInput(file, 'note', MAX_NOTE_BYTES)).trim();
  if (note !== '' && !note.includes('\0')) return note;
  throw new Refusal(
    'note-missing',
    'a relaunch needs --note or --note-file, with text for the next worker; nothing was changed',
    'usage',
  );
}
