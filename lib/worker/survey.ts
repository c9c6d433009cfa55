import { messageOf } from '../system/errors.ts';
import type { ProcessInfo } from '../system/processes.ts';
import { groupBy } from '../system/text.ts';
import type { Pane } from '../system/tmux.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';

/** One look at the machine, shared by every task that is observed with it. */
export interface Survey {
  /** Throws what tmux failed with, so that a failed query cannot pass for a missing window. */
  panesOf(window: string): Pane[];
  /** The process table, read when it is first needed. */
  table(): ProcessInfo[];
  onTerminal(terminal: string): ProcessInfo[];
  /** The processes that look like a harness's agent. The table is searched once for each harness. */
  lookalikes(harness: string, matches: (entry: ProcessInfo) => boolean): ProcessInfo[];
}

/** A survey for one task only costs less, and answers for no other. */
export async function surveyFleet({ tmux, processes }: Context, only?: Task): Promise<Survey> {
  const listed = await tmux
    .panes(only?.window.replace(/^[^:]*:/, ''))
    .then((panes) => groupBy(panes, ({ target }) => target), messageOf);
  let table: ProcessInfo[] | undefined;
  let terminals: Map<string | undefined, ProcessInfo[]> | undefined;
  const agents = new Map<string, ProcessInfo[]>();
  const survey: Survey = {
    panesOf(window): Pane[] {
      if (typeof listed === 'string') throw new Error(listed);
      return listed.get(window) ?? [];
    },
    table: () => (table ??= processes.list().filter(({ state }) => state !== 'zombie')),
    onTerminal(terminal): ProcessInfo[] {
      terminals ??= groupBy(survey.table(), (entry) => entry.terminal);
      return terminals.get(terminal) ?? [];
    },
    lookalikes(harness, matches): ProcessInfo[] {
      const found = agents.get(harness) ?? survey.table().filter(matches);
      agents.set(harness, found);
      return found;
    },
  };
  return survey;
}
