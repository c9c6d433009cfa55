// A task's pane: found by the handle that its launch stored, in whichever terminal that names.
import { RecordFile } from '../custody/record.ts';
import { groupBy } from '../system/text.ts';
import { type Handle, handleSchema, type StoredHandle } from '../terminal/handle.schema.ts';
import { requireTerminal, TERMINALS } from '../terminal/table.ts';
import type {
  Input,
  Lines,
  LocateOptions,
  Location,
  Pane,
  Place,
  ReadOptions,
} from '../terminal/terminal.ts';
import type { Context } from './home.ts';
import { taskPath } from './paths.ts';
import type { Task } from './task.ts';

/** Throws what the terminal failed with, so that a failed query cannot pass for a missing pane. */
export type Locations = (task: Task) => Location;

/** Asks each terminal once for all of its tasks. One that fails hides only its own. */
export async function locatePanes(
  context: Context,
  tasks: readonly Task[],
  options: LocateOptions = {},
): Promise<Locations> {
  const places = tasks.map((task) => ({ ...placeOf(context, task), backend: task.backend }));
  const answers = new Map<string, PromiseSettledResult<Location> | undefined>();
  for (const [name, own] of groupBy(places, ({ handle, backend }) => handle?.terminal ?? backend)) {
    const settled = await Promise.allSettled(
      context.terminals.get(name)?.locate(context, own, options) ?? [],
    );
    for (const [index, { id }] of own.entries()) answers.set(id, settled[index]);
  }
  return ({ id }) => {
    const answer = answers.get(id);
    if (answer?.status === 'fulfilled') return answer.value;
    throw answer?.reason ?? new Error('its processes are not in a terminal that we can read');
  };
}

export function openPane(context: Context, task: Task): Promise<{ pane: Pane; lines?: Lines }> {
  return requireTerminal(context, task.backend).open(context, placeOf(context, task));
}

export function typeInto(context: Context, pane: Pane, input: Input): Promise<void> {
  return requireTerminal(context, pane.handle.terminal).type(context, pane, input);
}

/** A pane that has gone is left out. */
export async function readPanes(
  context: Context,
  panes: readonly Pane[],
  options: ReadOptions,
): Promise<Map<Pane, string>> {
  const screens = [...groupBy(panes, ({ handle }) => handle.terminal)].map(([name, own]) =>
    requireTerminal(context, name).read(context, own, options),
  );
  return new Map((await Promise.all(screens)).flatMap((each) => [...each]));
}

export async function readPane(
  context: Context,
  pane: Pane,
  options: ReadOptions,
): Promise<string | undefined> {
  return (await readPanes(context, [pane], options)).get(pane);
}

export function closePane(context: Context, pane: Pane): Promise<void> {
  return requireTerminal(context, pane.handle.terminal).close(context, pane);
}

export function attachCommand(task: Task): string {
  return TERMINALS.get(task.backend)?.attachCommand(task) ?? `look at ${task.window} in ${task.backend}`;
}

export function storeHandle(context: Context, { id, generation }: Task, handle: Handle): void {
  handleFile(context, id).write({ version: 1, generation, handle });
}

/** For a generation that we are about to launch: it starts where our last one did, if that pane is still there. */
export function inheritHandle(context: Context, task: Task): void {
  const stored = handleFile(context, task.id).readIfSound();
  if (stored && stored.generation !== task.generation) storeHandle(context, task, stored.handle);
}

export function handleFile({ disk, home }: Context, id: string): RecordFile<StoredHandle> {
  return new RecordFile(disk, taskPath(home, id, 'launch', 'pane.json'), handleSchema);
}

/** Whoever else launches a generation may do so in another pane, so an earlier one's handle says nothing of it. */
function placeOf(context: Context, { id, window, worktree, generation }: Task): Place {
  const stored = handleFile(context, id).readIfSound();
  return { id, window, worktree, handle: stored?.generation === generation ? stored.handle : undefined };
}
