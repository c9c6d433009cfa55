import { type ComposerReading, readComposer, textAboveBox } from '../agents/screen.ts';
import { findHarness } from '../agents/table.ts';
import { sha256 } from '../system/text.ts';
import type { Pane } from '../system/tmux.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Agent, LiveAgent } from './agent.ts';

export type Keyboard =
  | { readonly agent: LiveAgent; readonly pane: Pane; readonly obstacle?: undefined }
  | { readonly obstacle: string };

// Uneven, so that a spinner cannot be at the same frame each time.
const WATCH_GAPS_MS = [70, 130, 190, 230, 290, 340];

/** The pane, if keys sent to it now would reach the agent and nobody else. */
export function keyboardOf(agent: Agent): Keyboard {
  const terminal = terminalOf(agent);
  return terminal.obstacle === undefined && terminal.pane.inMode
    ? { obstacle: 'the pane is in copy mode' }
    : terminal;
}

/** The pane, if the agent is in its foreground. */
export function terminalOf(agent: Agent): Keyboard {
  if (agent.state !== 'alive' || agent.pane === undefined) return { obstacle: agent.reason };
  if (!agent.holdsTerminal) return { obstacle: `the agent does not hold its terminal (${agent.reason})` };
  return { agent, pane: agent.pane };
}

export async function lookAtComposer(context: Context, task: Task, pane: Pane): Promise<ComposerReading> {
  const harness = findHarness(context, task.harness);
  const screen = harness && (await context.tmux.capture([pane.id], { styled: true })).get(pane.id);
  return harness && screen ? readComposer(harness, screen) : { state: 'unrecognised' };
}

/** A digest of what stands above the input box, and whether the screen is that of an agent at rest. */
export async function lookAboveBox(
  context: Context,
  task: Task,
  pane: Pane,
): Promise<{ digest: string; showsRest: boolean }> {
  const harness = findHarness(context, task.harness);
  const screen = (await context.tmux.capture([pane.id], { styled: true })).get(pane.id) ?? '';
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
export function captureScreen({ tmux }: Context, pane: Pane, history: number): Promise<string> {
  return tmux.capture([pane.id], { history }).then(
    (screens) => screens.get(pane.id)?.trimEnd() ?? '(the pane had gone)',
    () => '(the pane could not be read)',
  );
}
