// Reading an agent's screen, and getting one line into its input box and out of it again.

import { type ComposerReading, readComposer, textAboveBox } from '../agents/screen.ts';
import { findHarness } from '../agents/table.ts';
import { waitFor } from '../system/clock.ts';
import { messageOf } from '../system/errors.ts';
import { sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { readPane, readPanes, typeInto } from '../task/pane.ts';
import { numberSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import type { Pane } from '../terminal/terminal.ts';
import type { Activity } from './activity.ts';
import type { Agent, LiveAgent } from './agent.ts';

export type Keyboard =
  | { readonly agent: LiveAgent; readonly pane: Pane; readonly obstacle?: undefined }
  | { readonly obstacle: string };

interface Entry {
  readonly line: string;
  /** The evidence that the agent has acted on it. */
  isTaken(): boolean | Promise<boolean>;
  readonly waitMs: number;
}

// Uneven, so that a spinner cannot be at the same frame each time.
const WATCH_GAPS_MS = [70, 130, 190, 230, 290, 340];
export const LAUNCH_MARK = 'FIRSTMATE_OP: v1 launch-brief: ';
export const AUTOMATIC_MARK = '[automatic] ';
export const REDRAW_MS = 1000;
const ENTER_GAP_MS = 500;
const LEAST_RECOGNISED = 60;

/** The pane, if keys sent to it now would reach the agent and nobody else. */
export function keyboardOf(agent: Agent): Keyboard {
  const foreground = foregroundOf(agent);
  const obstacle = foreground.obstacle === undefined ? foreground.pane.keyObstacle : undefined;
  return obstacle === undefined ? foreground : { obstacle };
}

/** The pane, if the agent is in its foreground. */
export function foregroundOf(agent: Agent): Keyboard {
  if (agent.state !== 'alive' || agent.pane === undefined) return { obstacle: agent.reason };
  if (!agent.holdsTerminal) return { obstacle: `the agent does not hold its terminal (${agent.reason})` };
  return { agent, pane: agent.pane };
}

export async function lookAtComposer(context: Context, task: Task, pane: Pane): Promise<ComposerReading> {
  const harness = findHarness(context, task.harness);
  const screen = harness && (await readPane(context, pane, { styled: true }));
  return harness && screen ? readComposer(harness, screen) : { state: 'unrecognised' };
}

/** A digest of what stands above the input box, and whether the screen is that of an agent at rest. */
export async function lookAboveBox(
  context: Context,
  task: Task,
  pane: Pane,
): Promise<{ digest: string; showsRest: boolean }> {
  const harness = findHarness(context, task.harness);
  const screen = (await readPane(context, pane, { styled: true })) ?? '';
  const composer = harness?.working === undefined ? undefined : readComposer(harness, screen);
  return {
    digest: sha256(textAboveBox(harness?.composer, screen)).slice(0, 16),
    showsRest: composer !== undefined && 'working' in composer && !composer.working,
  };
}

/** The digest of a screen that stays as it is for longer than a tick of any spinner, or undefined. */
export async function watchScreen(context: Context, task: Task, pane: Pane): Promise<string | undefined> {
  const { digest } = await lookAboveBox(context, task, pane);
  for (const gapMs of WATCH_GAPS_MS) {
    await context.clock.sleep(gapMs);
    if ((await lookAboveBox(context, task, pane)).digest !== digest) return undefined;
  }
  return digest;
}

/** What the pane shows, with some scrollback. It is for people, so a failure is only described. */
export function captureScreen(context: Context, pane: Pane, history: number): Promise<string> {
  return readPane(context, pane, { history }).then(
    (screen) => screen?.trimEnd() ?? '(the pane had gone)',
    () => '(the pane could not be read)',
  );
}

/** Whether the box is empty, or holds nothing but this line, however often and however the agent wrapped it. */
export function isFreeFor(line: string, composer: ComposerReading): boolean {
  if (composer.state !== 'draft') return composer.state === 'empty';
  return squeeze(composer.text).replaceAll(squeeze(line), '') === '';
}

/** Whether we, and no person, gave the agent this prompt. A doorbell and a prompt of ours both name a file of the home. */
export function isOwnPrompt({ home }: Context, prompt: string): boolean {
  return prompt.includes(LAUNCH_MARK) || prompt.includes(home.state);
}

/** Whether the box holds our last prompt, which an agent puts back when it is interrupted too early. */
export function holdsLaunchPrompt({ prompt = '' }: Activity, composer: ComposerReading): boolean {
  if (composer.state !== 'draft' || !(prompt.includes(LAUNCH_MARK) || prompt.startsWith(AUTOMATIC_MARK)))
    return false;
  // The box shows as much of its end as fits. A few characters could be anybody's.
  const [whole, shown] = [squeeze(prompt), squeeze(composer.text)];
  return whole.endsWith(shown) && shown.length >= Math.min(whole.length, LEAST_RECOGNISED);
}

/** Empties the box with the agent's own key, and says what it holds then. */
export async function clearBox(context: Context, task: Task, pane: Pane): Promise<ComposerReading> {
  const key = findHarness(context, task.harness)?.clearKey;
  if (key !== undefined) await typeInto(context, pane, { kind: 'key', key });
  const emptied = await waitFor(context.clock, key === undefined ? 0 : REDRAW_MS, async () => {
    const composer = await lookAtComposer(context, task, pane);
    return composer.state === 'empty' && composer;
  });
  return emptied ?? lookAtComposer(context, task, pane);
}

/** For a box that is free for the line. One that is there already is only submitted. */
export function submitLine(
  context: Context,
  pane: Pane,
  composer: ComposerReading,
  line: string,
): Promise<void> {
  return typeInto(
    context,
    pane,
    composer.state === 'empty' ? { kind: 'paste', text: line } : { kind: 'key', key: 'Enter' },
  );
}

/**
 * False if the box is not free, or the line was not taken in time. A menu, or an agent that is still starting,
 * can swallow an Enter, so that is pressed again while the line stays. The line is never typed twice.
 */
export async function enterLine(context: Context, task: Task, pane: Pane, entry: Entry): Promise<boolean> {
  const { clock, env } = context;
  const { line, isTaken, waitMs } = entry;
  const found = await lookAtComposer(context, task, pane);
  if (!isFreeFor(line, found)) return false;
  await submitLine(context, pane, found, line);
  let entersLeft = numberSetting(env, 'FM_CONTROL_EXIT_RETRIES') - 1;
  let lookedAt = clock.mark();
  const taken = await waitFor(clock, waitMs, async () => {
    if (await isTaken()) return true;
    if (entersLeft < 1 || clock.since(lookedAt) < ENTER_GAP_MS) return false;
    const composer = await lookAtComposer(context, task, pane);
    if (composer.state === 'draft' && isFreeFor(line, composer)) {
      await submitLine(context, pane, composer, line);
      entersLeft--;
    }
    lookedAt = clock.mark();
    return false;
  });
  return taken === true;
}

function squeeze(wrapped: string): string {
  return wrapped.replace(/[\s\p{Cf}]/gu, '');
}

interface Dialogs {
  /** What each agent that waits in a dialog is asking. */
  readonly questions: Map<Task, string>;
  /** Why the screens could not be read, if they could not. */
  readonly problem?: string;
}

/** The screens come in a few calls for all of the agents. */
export async function findDialogs(context: Context, agents: ReadonlyMap<Task, Agent>): Promise<Dialogs> {
  const live = [...agents].flatMap(([task, { state, pane }]) =>
    state === 'alive' && pane ? { task, pane } : [],
  );
  const panes = live.map(({ pane }) => pane);
  const questions = new Map<Task, string>();
  try {
    const screens = await readPanes(context, panes, { styled: true });
    for (const { task, pane } of live) {
      const question = dialogOn(context, task, screens.get(pane) ?? '');
      if (question !== undefined) questions.set(task, question);
    }
    return { questions };
  } catch (error) {
    return { questions, problem: messageOf(error) };
  }
}

function dialogOn(context: Context, task: Task, screen: string): string | undefined {
  try {
    const harness = findHarness(context, task.harness);
    const reading = harness && readComposer(harness, screen);
    if (reading?.state !== 'dialog') return undefined;
    return reading.text.split('\n').find((line) => line.includes('?')) ?? reading.text.slice(-200);
  } catch {
    // A damaged harness row is reported with the task.
    return undefined;
  }
}
