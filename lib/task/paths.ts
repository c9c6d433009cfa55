import { join } from 'node:path';
import { RecordFile, type RecordOptions, type Versioned } from '../custody/record.ts';
import type { Schema } from '../custody/schema.ts';
import type { Context, Home } from './home.ts';

type StateEntry =
  | 'meta'
  | 'status'
  | 'inbox'
  | 'turn-ended'
  | 'busy-state'
  | 'busy-gen'
  | 'control-relaunch'
  /** Ours: the journal of a spawn that has not finished. */
  | 'spawn'
  /** Ours: what the project's set-up commands printed. */
  | 'setup-log'
  /** Ours: launch scripts, their tokens and the bound worker. */
  | 'launch'
  /** Ours: touched by the launcher as the agent ends, so that a watcher need not poll for deaths. */
  | 'exited'
  /** Ours: the ledger, incidents, transactions and evidence. */
  | 'recovery';

/** `state/<id>.<entry>`, or something inside it. */
export function taskPath(
  home: Pick<Home, 'state'>,
  id: string,
  entry: StateEntry,
  ...inside: string[]
): string {
  // Not `join`, whose normalising of every character shows in a poll of a large fleet.
  return [home.state, `${id}.${entry}`, ...inside].join('/');
}

export function briefPath(home: Home, id: string): string {
  return join(home.data, id, 'brief.md');
}

/** A record of which each task has one, inside one of its entries. */
export function taskRecord<T extends Versioned>(
  schema: Schema<T>,
  entry: StateEntry,
  name: string,
  options?: RecordOptions,
): (context: Context, id: string) => RecordFile<T> {
  return ({ disk, home }, id) => new RecordFile(disk, taskPath(home, id, entry, name), schema, options);
}

/** A record of which a task's recovery keeps many, each by its name in a folder. */
export function historyRecord<T extends Versioned>(
  schema: Schema<T>,
  folder: string,
): (context: Context, id: string, name: string) => RecordFile<T> {
  return (context, id, name) => taskRecord(schema, 'recovery', `${folder}/${name}.json`)(context, id);
}
