import { type ComposerReading, readComposer } from '../harness/composer.ts';
import { findHarness } from '../harness/harness.ts';
import type { Pane } from '../system/tmux.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Agent, LiveAgent } from './agent.ts';

export type Keyboard =
  | { readonly agent: LiveAgent; readonly pane: Pane; readonly obstacle?: undefined }
  | { readonly obstacle: string };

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

/** What the pane shows, with some scrollback. It is for people, so a failure is only described. */
export function captureScreen({ tmux }: Context, pane: Pane, history: number): Promise<string> {
  return tmux.capture([pane.id], { history }).then(
    (screens) => screens.get(pane.id)?.trimEnd() ?? '(the pane had gone)',
    () => '(the pane could not be read)',
  );
}
