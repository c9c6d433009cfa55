// What surrounds a home: nothing, or a supervisor with scripts and rules of its own. The command line chooses
// one host, and no other code asks which it is. Each part is optional, and without it a home does the plain thing.

import type { LockSpec } from '../custody/locks.ts';
import type { Probe } from '../custody/probe.ts';
import type { FileInfo } from '../system/disk.ts';
import type { Outcome } from '../system/programs.ts';
import type { Environment } from '../system/system.ts';
import type { Context } from './home.ts';
import type { Meta } from './meta.ts';
import type { Task } from './task.ts';
import type { Wake } from './wake-queue.ts';

export interface Host {
  readonly spawn?: HostSpawn;
  readonly pool?: HostPool;
  readonly launch?: HostLaunch;
  readonly signals?: HostSignals;
  readonly doorbell?: HostDoorbell;
  readonly completion?: HostCompletion;
  readonly upkeep?: HostUpkeep;
  readonly relaunch?: HostRelaunch;
  readonly watcher?: HostWatcher;
  readonly limits?: HostLimits;
  /** Its own defaults for some numeric settings, by their variables' names. */
  defaults?(context: Context): Readonly<Record<string, number>>;
}

export const ALONE: Host = {};

type Lines = Readonly<Record<string, string>>;

export type Remark = (level: 'warning' | 'notice', text: string) => void;

/** What the caller asked for, of a first spawn or a relaunch. */
export type Wish = Readonly<Partial<Record<'harness' | 'model' | 'effort', string | undefined>>>;

export interface ProfileChoice extends Readonly<Record<keyof Wish, string>> {
  /** Further lines for the task record. */
  readonly lines?: Lines | undefined;
}

export interface Assignment {
  readonly id: string;
  readonly project: string;
  /** A scout has none. */
  readonly mode: string | undefined;
  /** The one task whose brief this one's may repeat. */
  readonly twin?: string | undefined;
}

/** Its say in a new task. Any of these may refuse. */
export interface HostSpawn {
  /** `projects/<name>` always means the home's. */
  readonly keepsProjects: boolean;
  /** Its briefs have the worker make the task's branch. */
  readonly workerMakesBranch: boolean;
  /** It delivers into origin's default branch, so there has to be one. */
  readonly needsDefaultBranch: boolean;
  /** For a caller that is in none of our terminals, and a home that names none. */
  defaultBackend(context: Context): Promise<string>;
  /** For a caller that names none. `configured` is the home's. */
  defaultHarness(context: Context, configured: string | undefined): Promise<string | undefined>;
  /** The usual agent, or another while that one cannot be used. */
  substitute(context: Context, wish: Wish, usual: ProfileChoice): Promise<ProfileChoice>;
  /** `brief` is the text that is, or is about to be, the task's brief. */
  vetBrief(context: Context, task: Assignment, brief: string, remark: Remark): Promise<void>;
  /** It changes nothing, and returns what is to be done once the worker runs. */
  vetTask(context: Context, id: string, kind: string): Promise<() => Promise<void>>;
  temporaryDirectory(context: Context, id: string): string;
}

/** Its guards around a treehouse pool. */
export interface HostPool {
  /** Held from a lease until the record that names it is published. */
  locks(context: Context, project: string): Promise<LockSpec[]>;
  /** These two run treehouse with those arguments through its wrappers. Undefined where it has none. */
  lease(context: Context, project: string, args: string[], base?: string): Promise<Outcome> | undefined;
  giveBack(context: Context, project: string, args: string[]): Promise<Outcome> | undefined;
  /** Notes whose a slot is, or that it is nobody's. */
  claim(context: Context, slot: string, id: string | undefined): void;
}

export interface Command {
  readonly argv: readonly string[];
  readonly env: Lines;
}

/** What it gives each generation of a worker, first or relaunched. */
export interface HostLaunch {
  readonly briefsExplainStatus: boolean;
  /** Its scripts know an agent by its program's path, and as the leader of the pane's foreground group. */
  readonly inspectsAgents: boolean;
  /** The shell that its users write raw commands for. */
  readonly shell: string;
  /** Further values for the placeholders of a raw command. */
  placeholders(context: Context): Lines;
  /** The real path of one of its own files, if it has that. */
  findFile(context: Context, path: string): string | undefined;
  /** Further lines for the record, which has these now. */
  recordLines(context: Context, meta: Meta): Lines;
  /** Defined for an agent whose hooks only it can install. */
  hooksFor(context: Context, agent: { harness: string; command?: string }): HostHooks | undefined;
  /** Refuses whatever would keep `equip` from working. It changes nothing, so it can be asked before a stop. */
  admit(
    context: Context,
    task: Task,
    agent: { harness: string; command?: string; inherited: Lines },
  ): Promise<void>;
  /** What goes before the brief in the first prompt. */
  opening(context: Context, id: string): string;
  /** The command with its guards. `settings` is a file that a raw command's agent would read from its worktree. */
  equip<C extends Command>(
    context: Context,
    task: Task,
    command: C,
    settings?: { name: string; text: string },
  ): Promise<C>;
}

export interface HostHooks {
  /** Lines for the task record, from which the rest work. It changes nothing. */
  identify(context: Context, id: string, agent: { executable: string; env: Environment }): Promise<Lines>;
  /** Runs the installers, before a record has those lines. What it leaves serves every later generation. */
  prepare(context: Context, task: Task): Promise<void>;
  /** Returns what the agent's command needs. */
  install(context: Context, task: Task): Promise<{ args?: string[]; env?: Lines; leadsForeground?: boolean }>;
  /** For a spawn that is taken back. */
  remove(context: Context, task: Task): void;
}

/** The forms in which its own scripts read and write a task's signals. */
export interface HostSignals {
  /** A turn's end is `<id>.turn-ended.<generation>`, and counts only for the task's present generation. */
  turnEndsCarryGeneration(context: Context): boolean;
  /** A hook of its own marks the turn ends of an agent that we read from its log. */
  marksTurnEnds(context: Context, task: Task): boolean;
  /** The session logs of a worker that it launched, which has none of our hooks. */
  findLogs(context: Context, task: Task): HostLogs | undefined;
  /** How a seen marker describes a file, if not as ours does. */
  signature(context: Context, found: FileInfo): string | undefined;
  /** The status log with this seen marker has been dealt with as far as `found`. */
  noteSeen(context: Context, marker: string, found: FileInfo): void;
}

export interface HostLogs {
  /** The one that was written last comes last. */
  readonly paths: readonly string[];
  /** Its hooks also report a run that calls no model, so a call shows only here. */
  readonly isOnlyWitness: boolean;
}

/** Its doorbell, for a terminal or an agent that we cannot read. */
export interface HostDoorbell {
  /** Only it may ring this agent, since it has a lock of its own for that. */
  owns(context: Context, task: Task): boolean;
  /** It types only into a box that it has seen empty. */
  checksInputBox(context: Context): boolean;
  /** The agents that it starts have no listener for a doorbell. */
  typesIntoEveryAgent(context: Context): boolean;
  /** What kept the line from going out, if anything did. `record` is the oldest instruction that waits. */
  ring(context: Context, task: Task, line: string, record: string): Promise<string | undefined>;
}

/** Its judgement of whether a task is complete. A question that fails throws. */
export interface HostCompletion {
  /** It can wait for the task's control lock, so never ask while holding that. */
  state(context: Context, id: string): Promise<{ state: string; source: string; line: string }>;
  /** What it reads in the home besides the status log, leaving out what a relaunch itself changes. */
  inputs(context: Context, id: string): string[];
  /** The acceptance criteria that have a successful receipt. */
  evidenced(context: Context, id: string): Promise<string[]>;
}

/** Its own relaunch, which is then the launch step of ours, on any terminal that it has. */
export interface HostRelaunch {
  /** Refuses whatever it can be foreseen to refuse, and otherwise names its program. It changes nothing. */
  vet(context: Context, task: Task): Promise<string>;
  /** After the stop: returns once the host, too, sees that the agent has ended. */
  showEnd(context: Context, task: Task): Promise<void>;
  /** Runs it in a process group of its own, which starts only once `onGroup` has returned. */
  run(context: Context, task: Task, call: HostCall): Promise<void>;
}

export interface HostCall {
  readonly note: string;
  /** The file that gets all that it prints. */
  readonly log: string;
  readonly timeoutMs: number;
  onGroup(leader: number): void;
}

/** Its own watcher runs. The wake queue, the seen markers and the files of its ladder are that watcher's alone. */
export interface HostWatcher {
  /** An instruction waits, so it has to call on us. It never throws. */
  summon(context: Context): Promise<void>;
  /** A wake that is still queued is not added again. */
  queue(context: Context, wake: Wake): Promise<void>;
}

/** What it forbids, whoever launches. Neither question changes anything. */
export interface HostLimits {
  /** Refuses an agent that we would start with more permissions, accounts or environment than its settings give. */
  vetAgent(context: Context, harness: string): void;
  vetRelaunch(context: Context, task: Task): Promise<void>;
  /** The automatic relaunches that its own scripts have made, which count toward the task's budget. */
  relaunchesMade(context: Context, id: string): number;
}

/** What its supervisor does, which our own commands must then leave alone. */
export interface HostUpkeep {
  /** The script that ends a task. It needs a treehouse slot to return. */
  readonly teardown: string;
  /** What a person does when no watcher runs. */
  readonly startWatcher: string;
  /** What leads a service to this host. */
  environment(context: Context): Environment;
  /** Yes if its scripts lead to this copy of fm-custody. It can throw. */
  checkInstallation(context: Context): Promise<Probe>;
}
