// What a worker needs of the program that holds its pane. Identity, the stop and the scan ask it nothing.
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
  /** Its first process, which is normally the user's shell. */
  readonly pid: number;
  /** Why keys would not reach its programs now, if the terminal can tell. */
  readonly keyObstacle?: string | undefined;
  /** When someone who has it in front of them last pressed a key, and when it was last drawn on, in epoch milliseconds. */
  readonly typedMs?: number | undefined;
  readonly drawnMs?: number | undefined;
}

export interface Location<P extends Pane = Pane> {
  /** The task's own first, then any that share its window. None only if the terminal has shown that it is absent. */
  readonly panes: readonly P[];
  /** Why these may be someone else's. */
  readonly doubt?: string | undefined;
}

export interface LocateOptions {
  /** Nothing will be done to what is found, so a name is also tried on servers that are not the caller's. */
  readonly isOnlyShown?: boolean;
}

export type Input =
  /** Named as in an agent's row: `Enter`, `Escape`, or `C-c` for Control and a letter. */
  | { readonly kind: 'key'; readonly key: string }
  /** Bracketed paste and Enter, which every agent takes without a delay between them. */
  | { readonly kind: 'paste'; readonly text: string }
  /** Replaces whatever is typed at a shell's prompt with this line, and enters it. */
  | { readonly kind: 'command'; readonly line: string }
  /** Throws away what the pane's program has not read. */
  | { readonly kind: 'discard' };

export interface ReadOptions {
  /** Lines of scrollback to include above the screen. */
  readonly history?: number;
  /** Keep colours and attributes as escape sequences. */
  readonly styled?: boolean;
}

/** A call that fails, or whose answer is rubbish, rejects. It never passes for an absent pane. */
export interface Terminal<P extends Pane = Pane> extends Conventions {
  /** Starts the user's shell in the worktree. `lines` go into the record, if that has to name the new pane. */
  open(system: System, place: Place): Promise<{ pane: P; lines?: Lines }>;
  /** An answer for each place, from a few calls however many there are. It starts no server. */
  locate(system: System, places: readonly Place[], options: LocateOptions): Promise<Location<P>>[];
  type(system: System, pane: P, input: Input): Promise<void>;
  /** The text of each pane that still exists, from a few calls however many there are. */
  read(system: System, panes: readonly P[], options: ReadOptions): Promise<Map<P, string>>;
  close(system: System, pane: P): Promise<void>;
  /** Shows a line to whoever has this pane's server open. */
  announce?(system: System, pane: P, text: string): Promise<void>;
}

/** How records, people and services refer to a terminal. */
interface Conventions {
  /** What `doctor` looks for. */
  readonly program: { readonly name: string; readonly flag: string; readonly least: string };
  /** A new task's `window=`, and any other lines that its record needs. It refuses a place that is taken. */
  choosePlace(system: System, id: string): Promise<Lines>;
  /** Why this cannot be the task's own place, if it cannot. */
  placeProblem(place: Place): string | undefined;
  /** The shell command that shows it to a person. */
  attachCommand(place: Place): string;
  /** Whether a new pane would have this variable. Undefined if it would have the caller's environment. */
  passesOn?(system: System, variable: string): Promise<boolean | undefined>;
  /** What leads a service to the server that this environment leads to. */
  serviceEnvironment?(env: Environment): Environment;
}
