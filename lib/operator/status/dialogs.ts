import { readComposer } from '../../agents/screen.ts';
import { findHarness } from '../../agents/table.ts';
import { messageOf } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import type { Agent } from '../../worker/agent.ts';

export interface Dialogs {
  /** What each agent that waits in a dialog is asking. */
  readonly questions: Map<Task, string>;
  /** Why the screens could not be read, if they could not. */
  readonly problem?: string;
}

/** The screens come in a few tmux calls for all of the agents. */
export async function findDialogs(context: Context, agents: ReadonlyMap<Task, Agent>): Promise<Dialogs> {
  const live = [...agents].flatMap(([task, { state, pane }]) =>
    state === 'alive' && pane ? { task, pane: pane.id } : [],
  );
  const panes = live.map(({ pane }) => pane);
  const questions = new Map<Task, string>();
  try {
    const screens = await context.tmux.capture(panes, { styled: true });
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
