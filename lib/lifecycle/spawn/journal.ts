// state/<id>.spawn/: what a spawn has made so far, and the programs that would work on if it were killed.

import {
  type Identity,
  identify,
  identityOf,
  ownIdentity,
  signalIfAlive,
  survivorsOf,
} from '../../custody/identity.ts';
import { waitFor } from '../../system/clock.ts';
import { createGit } from '../../system/git.ts';
import type { Programs, RunOptions } from '../../system/programs.ts';
import type { Context } from '../../task/home.ts';
import { taskPath, taskRecord } from '../../task/paths.ts';
import { spawnDriverSchema, spawningSchema } from './journal.schema.ts';

// Long enough for git or treehouse to finish a step, and so to leave no lock behind.
const FINISH_MS = 3000;
const KILL_MS = 10_000;

export const journalFile = taskRecord(spawningSchema, 'spawn', 'journal.json');

export function closeJournal({ disk, home }: Context, id: string): void {
  disk.remove(taskPath(home, id, 'spawn'));
}

/** A context that notes each program which it starts, but for those that only answer a question. */
export function notingPrograms(context: Context, id: string): Context {
  const { processes } = context;
  const children: Identity[] = [];
  const onStart = (pid: number): void => {
    const child = identify(processes, pid);
    if (child === undefined) return;
    children.push(child);
    driverFile(context, id).write({ version: 1, driver: { identity: ownIdentity(processes), children } });
  };
  const noted = (options: RunOptions): RunOptions => (options.quick ? options : { ...options, onStart });
  const programs: Programs = {
    ...context.programs,
    run: (program, args, options) => context.programs.run(program, args, noted(options)),
    runShell: (text, options) => context.programs.runShell(text, { ...options, onGroup: onStart }),
  };
  return { ...context, programs, git: createGit(programs) };
}

/** Ends what a spawn has left running: a checkout, a hook, a set-up command. */
export async function endPrograms(context: Context, id: string): Promise<void> {
  const { clock, processes } = context;
  const children = driverFile(context, id).readIfSound()?.driver.children ?? [];
  if (await waitFor(clock, FINISH_MS, () => survivorsOf(processes, children).length === 0)) return;
  const areEnded = await waitFor(clock, KILL_MS, () => {
    const survivors = survivorsOf(processes, children).map((each) => identityOf(processes, each));
    children.push(...survivors);
    for (const survivor of survivors) signalIfAlive(processes, survivor, 'SIGKILL');
    return survivors.length === 0;
  });
  if (!areEnded)
    throw new Error(`pid ${survivorsOf(processes, children)[0]?.pid}, which it started, will not end`);
}

/** No process outlives a power cut, so this need not. */
const driverFile = taskRecord(spawnDriverSchema, 'spawn', 'driver.json', { durable: false });
