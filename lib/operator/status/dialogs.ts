import { readComposer } from '../../harness/composer.ts';
import { findHarness } from '../../harness/harness.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import type { Agent } from '../../worker/agent.ts';

/** What each agent that waits in a dialog is asking. The screens come in a few tmux calls for all of them. */
export async function findDialogs(
  context: Context,
  agents: ReadonlyMap<Task, Agent>,
): Promise<Map<Task, string>> {
  const live = [...agents].flatMap(([task, { state, pane }]) =>
    state === 'alive' && pane ? { task, pane: pane.id } : [],
  );
  const panes = live.map(({ pane }) => pane);
  const screens = await context.tmux.capture(panes, { styled: true }).catch(() => undefined);
  const dialogs = new Map<Task, string>();
  for (const { task, pane } of live) {
    const question = dialogOn(context, task, screens?.get(pane) ?? '');
    if (question !== undefined) dialogs.set(task, question);
  }
  return dialogs;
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
