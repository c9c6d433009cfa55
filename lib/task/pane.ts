// A task's pane: found by the handle that its launch stored, in whichever terminal that names.

import { findAlive, identify } from '../custody/identity.ts';
import { groupBy } from '../system/text.ts';
import { handleSchema } from '../terminal/handle.schema.ts';
import { requireTerminal, TERMINALS } from '../terminal/table.ts';
import type { Input, Lines, Location, Opening, Pane, Place, ReadOptions } from '../terminal/terminal.ts';
import type { Context } from './home.ts';
import { taskRecord } from './paths.ts';
import type { Task } from './task.ts';

/** Throws what the terminal failed with, so that a failed query cannot pass for a missing pane. */
export type Locations = (task: Task) => Location;

/** Asks each terminal once for all of its tasks. One that fails hides only its own. */
export async function locatePanes(context: Context, tasks: readonly Task[]): Promise<Locations> {
  const asked = tasks.flatMap((task) => placesOf(context, task).map((place) => ({ task, place })));
  const answers = new Map<string, PromiseSettledResult<Location>[]>();
  for (const [name, own] of groupBy(asked, ({ task, place }) => place.handle?.terminal ?? task.backend)) {
    const places = own.map(({ place }) => place);
    const located = context.terminals.get(name)?.locate(context, places) ?? [];
    const settled = await Promise.allSettled(
      located.map(async (answer, index) => (places[index]?.handle ? asOurs(await answer) : answer)),
    );
    for (const [index, answer] of settled.entries()) {
      const { id = '' } = places[index] ?? {};
      answers.set(id, [...(answers.get(id) ?? []), answer]);
    }
  }
  return ({ id }) => {
    const found = answers.get(id)?.map((answer) => {
      if (answer.status === 'rejected') throw answer.reason;
      return answer.value;
    });
    if (found === undefined) throw new Error('its processes are not in a terminal that we can read');
    return { panes: found.flatMap(({ panes }) => panes), doubt: found.find(({ doubt }) => doubt)?.doubt };
  };
}

function asOurs({ panes, doubt }: Location): Location {
  return { panes: panes.map((pane) => ({ ...pane, isOurs: true })), doubt };
}

/** The handle is stored before this returns. A pane that is left behind is remembered before it loses its name. */
export async function openPane(context: Context, task: Task, opening: Opening): Promise<Lines | undefined> {
  const { processes } = context;
  const { id, window, worktree, generation } = task;
  const file = handleFile(context, id);
  const stored = file.readIfSound();
  const { former } = opening;
  const first = former && !former.isDead ? identify(processes, former.pid) : undefined;
  const left = [...(stored?.left ?? []), ...(first ? [first] : [])].filter((each) =>
    findAlive(processes, each),
  );
  if (former) file.write({ version: 1, generation, handle: former.handle, left });
  const place = { id, window, worktree, handle: stored?.handle };
  const { pane, lines } = await requireTerminal(context, task.backend).open(context, place, opening);
  file.write({ version: 1, generation, handle: pane.handle, left });
  return lines;
}

/** The first process of each pane that is or was the task's. */
export async function paneShells(context: Context, task: Task): Promise<number[]> {
  const { panes } = (await locatePanes(context, [task]))(task);
  const { left = [] } = handleFile(context, task.id).readIfSound() ?? {};
  const living = [
    ...panes.filter(({ isDead }) => !isDead),
    ...left.filter((each) => findAlive(context.processes, each)),
  ];
  return living.map(({ pid }) => pid);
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

export function attachCommand({ id, window, backend }: Task): string {
  return TERMINALS.has(backend) ? `fm-custody attach ${id}` : `look at ${window} in ${backend}`;
}

export function attachArguments(context: Context, pane: Pane): string[] {
  const terminal = requireTerminal(context, pane.handle.terminal);
  return terminal.attach(context.env, pane);
}

/** For a generation that we are about to launch. If the last one was ours too, no window of its name is the task's. */
export function passHandleOn(context: Context, last: Task, generation: string): void {
  const file = handleFile(context, last.id);
  const stored = file.readIfSound();
  if (stored?.generation === last.generation) file.write({ ...stored, generation });
}

export const handleFile = taskRecord(handleSchema, 'launch', 'pane.json');

/** Whoever else launched this generation did so in our last pane, or in the window that the record names. */
function placesOf(context: Context, { id, window, worktree, generation }: Task): Place[] {
  const stored = handleFile(context, id).readIfSound();
  const named = { id, window, worktree };
  if (stored === undefined) return [named];
  return [{ ...named, handle: stored.handle }, ...(stored.generation === generation ? [] : [named])];
}
