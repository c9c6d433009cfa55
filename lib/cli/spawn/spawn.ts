import { MAX_BRIEF_BYTES } from '../../spawn/brief.ts';
import type { SpawnRequest } from '../../spawn/plan.ts';
import { EFFORTS } from '../../spawn/profile.ts';
import { spawnWorker } from '../../spawn/spawn.ts';
import { Refusal } from '../../system/errors.ts';
import { type Context, openHome } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { refuseGateAgent, withLeaseGuard } from '../../verdict/caller.ts';
import { readInput } from '../input.ts';
import { printResult, warnOfDialog } from '../result.ts';
import { defineVerb } from '../verb.ts';

export const spawn = defineVerb({
  name: '',
  words: '<id> <project> [harness]',
  summary: 'Start a worker in a worktree and tmux window of its own, with its permission prompts off.',
  options: {
    brief: {
      type: 'text',
      describe: 'A file that says what to do, or - for stdin; saved as data/<id>/brief.md',
    },
    harness: { type: 'text', describe: 'The agent, such as claude or pi (default: config/crew-harness)' },
    model: { type: 'text', describe: "The agent's name for a model" },
    effort: { type: 'text', describe: 'How hard the model thinks', choices: EFFORTS },
    scout: { type: 'flag', describe: 'The task delivers a report, not a change' },
    mode: {
      type: 'text',
      describe: 'How a change is delivered',
      choices: ['no-mistakes', 'direct-PR', 'local-only'],
    },
    yolo: { type: 'text', describe: 'Whether FirstMate may approve for you', choices: ['on', 'off'] },
  },
  examples: [
    ['echo "Fix the login test" | fm-spawn login ~/app claude --brief -', 'Start a task named login'],
  ],
  exitCodes: { 'bad-id': 2, 'bad-usage': 2, usage: 1, refused: 1, later: 1, person: 1 },
  async run({ words: [id = '', project = '', positionalHarness], options }, system): Promise<void> {
    await refuseGateAgent(system);
    const context = openHome(system);
    const request: SpawnRequest = {
      id,
      project,
      ...deliveryOf(context, options),
      harness: options.harness ?? positionalHarness,
      model: options.model ?? 'default',
      effort: options.effort ?? 'default',
      brief:
        options.brief === undefined ? undefined : await readInput(options.brief, 'brief', MAX_BRIEF_BYTES),
    };
    const { task, dialog } = await withLeaseGuard(context, id, 'spawn', () => spawnWorker(context, request));
    const { harness, kind, window, worktree, meta } = task;
    warnOfDialog(task, dialog);
    printResult(options.json, 'spawned', id, {
      harness,
      kind,
      mode: metaValue(meta, 'mode'),
      yolo: metaValue(meta, 'yolo'),
      window,
      worktree,
    });
  },
});

/** FirstMate's supervisor has to decide these for each ship. Elsewhere nothing acts on them, so they have defaults. */
function deliveryOf(
  { home }: Context,
  { scout, mode, yolo }: { scout: boolean; mode: string | undefined; yolo: string | undefined },
): Pick<SpawnRequest, 'kind' | 'mode' | 'yolo'> {
  if (scout && (mode || yolo))
    throw new Refusal('bad-option', '--mode and --yolo are for a ship, not a scout', 'usage');
  if (scout) return { kind: 'scout', mode, yolo };
  if (home.checkout && !(mode && yolo))
    throw new Refusal('bad-option', 'a ship needs --mode and --yolo', 'usage');
  return { kind: 'ship', mode: mode ?? 'local-only', yolo: yolo ?? 'off' };
}
