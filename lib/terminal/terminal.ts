// What a worker needs of the program that holds its pane. Identity, the stop and the scan ask it nothing.

import fs from 'node:fs';
import { unless } from '../system/errors.ts';
import type { ProcessDetails } from '../system/processes.ts';
import type { Environment, System } from '../system/system.ts';
import type { Handle } from './handle.schema.ts';

export type Lines = Readonly<Record<string, string>>;

/** Where a task's pane is said to be. */
export interface Place {
  readonly id: string;
  /** The record's `window=`, which is all there is of a worker that we did not launch. */
  readonly window: string;
  readonly worktree: string;
  readonly handle?: Handle | undefined;
}

/** A pane as it was just seen. A terminal adds whatever else it needs to act on one. */
export interface Pane {
  readonly handle: Handle;
  /** Its first process. */
  readonly pid: number;
  /** That has ended, and the terminal keeps the pane on show. The pid may be anyone's by now. */
  readonly isDead?: boolean;
  /** It is the pane of the task's handle, and was not just found by a name. */
  readonly isOurs?: boolean;
  /** Why keys would not reach its programs now, if the terminal can tell. */
  readonly keyObstacle?: string | undefined;
  /** The terminal itself takes the agent to be in a turn. That forbids a stop; its absence permits nothing. */
  readonly showsTurn?: boolean;
  /** After a restart, the terminal starts an agent here by itself. */
  readonly resumesAgent?: boolean;
  /** When someone who has it in front of them last pressed a key, and when it was last drawn on, in epoch milliseconds. */
  readonly typedMs?: number | undefined;
  readonly drawnMs?: number | undefined;
}

export interface Location<P extends Pane = Pane> {
  /**
   * The handle's pane, and no other. Without a handle, those that `window` names, the oldest first: any may be
   * a person's. None only if the terminal has shown that there is none.
   */
  readonly panes: readonly P[];
  /** Why these may be someone else's. */
  readonly doubt?: string | undefined;
}

/** What a pane is opened to run, and what becomes of the task's last one. */
export interface Opening<P extends Pane = Pane> {
  readonly argv: readonly string[];
  /** It is proven free. It is used again, or closed. */
  readonly vacant?: P | undefined;
  /** It may hold something of a person's, and stays. */
  readonly former?: P | undefined;
}

export type Input =
  /** Named as in an agent's row: `Enter`, `Escape`, or `C-c` for Control and a letter. */
  | { readonly kind: 'key'; readonly key: string }
  /** Bracketed paste and Enter, which every agent takes without a delay between them. */
  | { readonly kind: 'paste'; readonly text: string }
  /** Throws away what the pane's program has not read. */
  | { readonly kind: 'discard' };

export interface ReadOptions {
  /** Lines of scrollback to include above the screen. */
  readonly history?: number;
  /** Keep colours and attributes as escape sequences. */
  readonly styled?: boolean;
}

/** Who may be using a pane that is no task's. */
export interface Audience {
  /** The pane's first process. */
  readonly pid: number;
  /** A person has it on their screen. */
  readonly isShown: boolean;
  /** A person has been in its session at some time. */
  readonly wasAttached: boolean;
}

/** A call that fails, or whose answer is rubbish, rejects. It never passes for an absent pane. */
export interface Terminal<P extends Pane = Pane> extends Conventions {
  /** Starts the opening in the worktree, on the handle's server. `lines` go into the record, if that has to name the new pane. */
  open(system: System, place: Place, opening: Opening<P>): Promise<{ pane: P; lines?: Lines }>;
  /** An answer for each place, from a few calls however many there are. It starts no server. */
  locate(system: System, places: readonly Place[]): Promise<Location<P>>[];
  type(system: System, pane: P, input: Input): Promise<void>;
  /** The text of each pane that still exists, from a few calls however many there are. */
  read(system: System, panes: readonly P[], options: ReadOptions): Promise<Map<P, string>>;
  /** This pane alone. */
  close(system: System, pane: P): Promise<void>;
  /** The command that puts this very pane in front of a person. */
  attach(env: Environment, pane: P): string[];
  /** For the pane that a process's environment names. Undefined if it names none that can be found. */
  audience?(system: System, environment: ProcessDetails['environment']): Promise<Audience | undefined>;
  /** For a terminal that keeps its own account of agents: the one in this pane has ended. */
  forgetAgent?(system: System, pane: P): Promise<void>;
  /** Shows a line to whoever has this pane's server open. */
  announce?(system: System, pane: P, text: string): Promise<void>;
}

/** How records, people and services refer to a terminal. */
interface Conventions {
  /** What `doctor` looks for. */
  readonly program: { readonly name: string; readonly flag: string; readonly least: string };
  /** Whether a program with this environment runs in one of its panes. */
  surrounds(env: Environment): boolean;
  /** A new task's `window=`, and any other lines that its record needs. It refuses a place that is taken. */
  choosePlace(system: System, id: string): Promise<Lines>;
  /** Why this cannot be the task's own place, if it cannot. */
  placeProblem(place: Place): string | undefined;
  /** What it sets in each pane, and a worker needs. */
  readonly variables: readonly string[];
  /** What the user has told it to give a new pane there, and what tells start-up files that they run in one. */
  environment?(system: System, window: string): Promise<Environment>;
  /** What leads a service to the server that this environment leads to. */
  serviceEnvironment?(env: Environment): Environment;
}

/** A session's name has no colon. */
export function splitWindow(window: string): [session: string, name: string] {
  const colon = window.indexOf(':');
  return [window.slice(0, colon), window.slice(colon + 1)];
}

/** Throws away what waits to be read from a terminal device. */
export function discardInput(tty: string): void {
  const { O_RDONLY, O_NONBLOCK, O_NOCTTY } = fs.constants;
  const terminal = unless(['ENOENT', 'EIO'], () => fs.openSync(tty, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  if (terminal === undefined) return;
  const scrap = Buffer.alloc(4096);
  try {
    for (let reads = 0; reads < 1024; reads++) {
      if (!unless(['EAGAIN', 'EIO'], () => fs.readSync(terminal, scrap))) return;
    }
  } finally {
    fs.closeSync(terminal);
  }
}
