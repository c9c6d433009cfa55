// What each file of kinds/ says about its agent.

import type { Disk } from '../system/disk.ts';
import type { Environment } from '../system/system.ts';
import type { Context, Home } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { LogFormat, Session } from './events.ts';
import type { HarnessRow } from './row.schema.ts';

/** An agent that is about to be chosen for a task. */
export interface Candidate {
  readonly executable: string;
  readonly model: string;
  readonly env: Environment;
}

export type RecordLines = Readonly<Record<string, string>>;

/** `--prewalk-into`: a model that the agent changes to once it has planned. */
export interface Prewalk {
  /** The line of the task record that keeps the target for later generations. */
  readonly key: string;
  /** Passed when the target cannot be used. */
  readonly offArgs: readonly string[];
  /** It may run the agent in the worktree, whose settings count, so the agent must have been admitted there. */
  findProblem(
    context: Context,
    agent: Installed,
    worktree: string,
    target: string,
  ): Promise<string | undefined>;
}

export interface Installed {
  readonly executable: string;
  readonly inherited: Readonly<Record<string, string>>;
}

export interface InstallRequest {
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

/** What a launch adds to the agent's command. */
export interface LaunchExtras {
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

/** The log of each session that has run in a worktree. */
export type LogFinder = (worktree: string) => string[];

/** Where an agent that takes no hooks keeps its logs. */
export interface LogStore {
  /** The file in which a launch notes the root, as `<rootKey>=`. */
  note(home: Home, id: string): string;
  readonly rootKey: string;
  root(env: Environment): string;
  /** Goes through the root once, for any number of worktrees. */
  search(disk: Disk, root: string): LogFinder;
  /** The folder that is named after a log's session, if that is not the log's own. */
  sessionFolder?(log: string): string;
  /** What FirstMate's own reader needs in the note, given the logs that were there before the launch. */
  describe?(earlier: readonly string[], generation: string): string[];
  /** A cancelled turn is logged as such, and promptly. */
  readonly showsCancels: boolean;
}

/** What an agent says of itself in a file that is no documented interface. It can forbid a stop, never permit one. */
export interface OwnStatus {
  readonly state: 'busy' | 'idle' | 'job';
  readonly sinceMs: number;
  /** What it waits for a person to answer. */
  readonly question?: string | undefined;
}

/** One kind of agent: how it is started, and how its turns are learnt. Its files live in state/. */
export interface AgentKind {
  /** The names that it is spawned under. A user's own row can name the same `signals`. */
  readonly rows: Readonly<Record<string, HarnessRow>>;
  readonly signals: string;
  /** FirstMate records a raw command under its program's name, and takes `<name>-beta` for this agent. */
  readonly isKnownByPrefix?: boolean;
  /** Matches the command of a server that one agent starts and others go on using. No stop ends it. */
  readonly sharedServer?: RegExp;
  /** The `source` of its busy records, if it keeps any. */
  readonly source?: string;
  /** How to read its session log, which its hooks name or `store` finds. */
  readonly log?: LogFormat;
  readonly store?: LogStore;
  ownStatus?(disk: Disk, session: Session): OwnStatus | undefined;
  /** When a subagent last wrote to a log of its own, or 0. */
  subagentsMovedMs?(disk: Disk, log: string): number;
  install?(context: Context, request: InstallRequest): LaunchExtras;
  /** What one generation leaves, and the next must not find. */
  files?(home: Home, id: string): string[];
  doorbell?(home: Home, id: string): NativeDoorbell;
  /** Touched as each model call starts, even by FirstMate's hooks, which may keep no busy record. */
  startMarker?(home: Home, id: string): string;
  /** Lines for the task record. It refuses an installation that could not be launched. */
  identify?(context: Context, candidate: Candidate): Promise<RecordLines | undefined>;
  /** Refuses a worktree in which the agent must not be started. */
  admit?(context: Context, task: Task): Promise<void>;
  /** Keys of the task record that describe one of its processes, whoever launched that. */
  readonly processKeys?: readonly string[];
  /** The key under which a user lets it run a project's own code, which `admit` otherwise refuses. */
  readonly projectCodeKey?: string;
  readonly prewalk?: Prewalk;
  /** Values for the `__NAME__` placeholders of a raw command. */
  placeholders?(home: Home, id: string): Readonly<Record<string, string>>;
  /** The host that has to install its hooks. Without one it is refused. */
  readonly needsHost?: string;
}

/** Inherited from a supervisor, these would have FirstMate's scripts take the worker for that agent. */
export const NO_OTHER_MARKS = { CLAUDECODE: '', PI_CODING_AGENT: '', GROK_AGENT: '', FM_PI_HARNESS: '' };

/** What an agent, or its launch, sets to describe one session. A worker that took these would pass for part of it. */
export const SESSION_MARKS = new RegExp(
  `^(${[
    'AI_AGENT|AGENT|CLAUDECODE|CLAUDE_(PID|EFFORT|PROJECT_DIR|ENV_FILE)',
    'CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|(SESSION|CHILD|MESSAGING|PERSONS|STARTER)_.*)',
    'CODEX_(CI|THREAD_ID|SESSION_ID|SANDBOX.*|MANAGED_.*)|CURSOR_(AGENT|INVOKED_AS)|GROK_AGENT|OPENCODE(_PID)?',
    'PI_(CODING_AGENT|SESSION_.*)|OMPCODE|FM_(PI_HARNESS|OMP_(HARNESS|BIN|BUN|TASK_.*)|HERMES_.*)',
  ].join('|')})$`,
);
