// The remedies that leave a worker running: a prompt, and an interrupt. Each is counted on disk before it is typed.

import { type Authority, probeAuthority } from '../claims/authority.ts';
import { check, firstObstacle, no, type Probe, yes } from '../custody/probe.ts';
import { interruptTurn } from '../lifecycle/interrupt.ts';
import { waitFor } from '../system/clock.ts';
import { countOf } from '../system/text.ts';
import { probeNoHold } from '../task/custody.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import { noteEvents } from '../task/timeline.ts';
import type { Pane } from '../terminal/terminal.ts';
import { readActivity } from '../worker/activity.ts';
import { lookAtAgent } from '../worker/agent.ts';
import {
  AUTOMATIC_MARK,
  clearBox,
  enterLine,
  holdsLaunchPrompt,
  isFreeFor,
  keyboardOf,
  lookAboveBox,
  lookAtComposer,
} from '../worker/screen.ts';
import { probeMode } from './checks.ts';
import { keepTime } from './due.ts';
import type { Detection } from './kinds/table.ts';
import { detect } from './kinds/table.ts';
import type { Observation } from './observe.ts';
import type { Tried } from './records.schema.ts';
import { afterProgress, triedFile } from './records.ts';

const TAKEN_MS = 5000;

/** The worker may have stopped to ask whether it shall drop a table. */
export function noConsent({ home }: Context, id: string): string {
  const log = taskPath(home, id, 'status');
  return `No person wrote this, and it approves nothing. If you asked anything, the answer is not yes: put the question in a "needs-decision:" line in ${log} and stop. If you have finished, report that there. Otherwise continue only what your brief already allows.`;
}

/** Call it under the task's lifecycle locks. What holds the remedy up is stored, for the task's verdict. */
export async function promptWorker(
  context: Context,
  planned: Observation,
  found: Detection,
  authority: Authority,
): Promise<void> {
  const { clock } = context;
  const { task, situation } = planned;
  const file = triedFile(context, task.id);
  const keyboard = keyboardOf(await lookAtAgent(context, task));
  const line = found.remedy.step === 'prompt' ? promptLine(context, planned, found.remedy.text) : undefined;
  const obstacle =
    firstObstacle([
      await check(clock, 'authority', () => probeAuthority(context, task.id, authority)),
      await check(clock, 'mode', () => probeMode(context)),
      await check(clock, 'hold', () => probeNoHold(context, task.id)),
      await check(clock, 'keyboard', () =>
        keyboard.obstacle === undefined ? yes('the agent has it') : no('box-occupied', keyboard.obstacle),
      ),
    ]) ??
    (keyboard.obstacle === undefined
      ? firstObstacle([await check(clock, 'box', () => probeBox(context, planned, keyboard.pane, line))])
      : undefined);
  if (obstacle)
    return file.write({
      ...planned.tried,
      obstacle: { situation, code: obstacle.code, reason: obstacle.reason },
    });
  if (keyboard.obstacle !== undefined) return;
  // Looking took time, in which the worker may have come back or a person may have spoken.
  const seen = keepTime(context, task, keyboard.agent);
  const still = detect(seen);
  if (seen.situation !== situation || still?.kind !== found.kind || still.dueInMs > 0) return;

  const step = line === undefined ? 'interrupt' : 'prompt';
  const tried = withTry(context, seen, found, step);
  file.write(tried);
  noteEvents(context, task.id, {
    kind: 'remedy',
    result: step,
    code: found.code,
    stillMs: seen.stillMs,
    text: found.trigger,
  });
  const hasResponded = (): boolean => readActivity(context, task).mark !== seen.activity.mark;
  if (line === undefined) {
    await interruptTurn(context, task);
    await waitFor(clock, TAKEN_MS, () => readActivity(context, task).state !== 'busy');
  } else await enterLine(context, task, keyboard.pane, { line, isTaken: hasResponded, waitMs: TAKEN_MS });
  if (found.kind !== 'hung' || hasResponded()) return;
  file.write({
    ...tried,
    last: { ...tried.last, screen: (await lookAboveBox(context, task, keyboard.pane)).digest },
  });
}

/** Progress is a changed tree, and starts the counts again. A worktree that cannot be read shows none. */
export async function reviewWork(
  context: Context,
  { task, tried, situation, said }: Observation,
): Promise<void> {
  const state = await context.git.fingerprint(task.worktree).catch(() => undefined);
  const work = state ? `${state.tree} ${state.content}` : tried.work;
  const changes = state ? state.staged + state.modified + state.untracked : 0;
  const untidy = said.word?.verb === 'done' ? await findUntidiness(context, task.worktree, changes) : null;
  triedFile(context, task.id).write({
    ...(work === tried.work ? tried : afterProgress(tried)),
    work,
    reviewed: situation,
    untidy,
  });
}

export function countBoot(context: Context, { task, tried }: Observation): void {
  triedFile(context, task.id).write({
    ...tried,
    boots: [...new Set([...tried.boots, context.processes.boot()])],
  });
}

async function findUntidiness({ git }: Context, worktree: string, changes: number): Promise<string | null> {
  if (changes > 0) return `the worktree has ${countOf(changes, 'uncommitted file')}`;
  // Unlike a comparison with the base, this stays true of work that has been merged since.
  const { stdout } = await git.run(worktree, ['rev-list', '--walk-reflogs', '--max-count=50', 'HEAD', '--']);
  return new Set(stdout.split('\n').filter(Boolean)).size === 1
    ? 'the branch has no commit of its own'
    : null;
}

function promptLine(context: Context, { task, pending }: Observation, text: string): string {
  const inbox =
    pending.length > 0
      ? ` Instructions wait in ${taskPath(context.home, task.id, 'inbox')}; move each to handled/ there once you have acted on it.`
      : '';
  return `${AUTOMATIC_MARK}${text} ${noConsent(context, task.id)}${inbox}`;
}

/** A draft is someone's, and so is the answer to a dialog. */
async function probeBox(
  context: Context,
  { task, activity }: Observation,
  pane: Pane,
  line = '',
): Promise<Probe> {
  const found = await lookAtComposer(context, task, pane);
  const composer = line && holdsLaunchPrompt(activity, found) ? await clearBox(context, task, pane) : found;
  if (composer.state === 'dialog') return no('worker-asks', `the agent waits in a dialog: ${composer.text}`);
  if (composer.state === 'unrecognised') return no('box-occupied', 'no input box is on the screen');
  return isFreeFor(line, composer)
    ? yes('the input box is free')
    : no('box-occupied', "the input box holds someone's draft");
}

function withTry(
  { clock }: Context,
  { task, tried, activity }: Observation,
  { kind }: Detection,
  step: 'prompt' | 'interrupt',
): Tried & { last: NonNullable<Tried['last']> } {
  // An interrupt and the prompt after it are one remedy.
  const isSequel = kind === 'hung' && step === 'prompt';
  return {
    ...tried,
    counts: { ...tried.counts, [kind]: (tried.counts[kind] ?? 0) + Number(!isSequel) },
    nudges: tried.nudges + Number(kind === 'quiet'),
    outageSince:
      kind === 'provider' ? (tried.outageSince ?? { ...clock.mark(), endedMs: activity.endedMs ?? 0 }) : null,
    last: { generation: task.generation, kind, step, atMs: clock.now(), mark: activity.mark, screen: null },
    obstacle: null,
  };
}
