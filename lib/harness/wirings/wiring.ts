import type { Environment } from '../../system/system.ts';
import type { Context, Home } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';
import type { TurnLog } from '../logs/turn-log.ts';

/** An agent that is about to be chosen for a task. */
export interface Candidate {
  readonly executable: string;
  readonly model: string;
  readonly env: Environment;
}

export type RecordLines = Readonly<Record<string, string>>;

export interface WiringRequest {
  readonly task: Task;
  /** A shell script that takes `busy` or `idle` and an event's name. It prints nothing and never fails. */
  readonly reporter: string;
  readonly turnEndMarker: string;
  readonly temporary: string;
  /** The command is a user's shell text, to which no argument can be added. */
  readonly isRaw: boolean;
  /** Ours, with what the agent inherits. */
  readonly env: Environment;
}

/** What a wiring adds to the agent's command. */
export interface Wired {
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  /** For a raw command: a file that the agent would read from its worktree. */
  readonly settings?: { readonly name: string; readonly text: string };
  /** A command that is given the agent's, and replaces itself with it. */
  readonly through?: readonly string[];
  readonly leadsForeground?: boolean;
}

/** The files of a doorbell that an extension rings from inside the agent. */
export interface NativeDoorbell {
  /** Holds the listener's pid. Requests and their receipts are in `<marker>.requests/`. */
  readonly marker: string;
  /** Says why the listener gave up. */
  readonly failure: string;
  /** Whether the doorbell is pasted while nothing listens. */
  readonly orPaste: boolean;
}

/** How one kind of agent is made to report its turns. Its files live in state/. */
export interface Wiring {
  /** The `source` of its busy records, if it keeps any. */
  readonly source?: string;
  /** Its own log, if its turns are read from that. */
  readonly log?: TurnLog;
  install?(context: Context, request: WiringRequest): Wired;
  /** What one generation leaves, and the next must not find. */
  files?(home: Home, id: string): string[];
  doorbell?(home: Home, id: string): NativeDoorbell;
  /** Touched as each model call starts, even by FirstMate's wiring, which may keep no busy record. */
  startMarker?(home: Home, id: string): string;
  /** Lines for the task record. It refuses an installation that could not be launched. */
  identify?(context: Context, candidate: Candidate): Promise<RecordLines | undefined>;
  /** Refuses a worktree in which the agent must not be started. */
  admit?(context: Context, task: Task): Promise<void>;
}
