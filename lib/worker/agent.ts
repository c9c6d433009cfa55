// Whether a task's agent lives, and in which pane.

import { findAlive, type Identity, identityOf } from '../custody/identity.ts';
import { messageOf } from '../system/errors.ts';
import { ancestorsOf, type ProcessInfo } from '../system/processes.ts';
import { isWithin } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { type Locations, locatePanes } from '../task/pane.ts';
import { endpointProblem, hasKnownTerminal, isWorkerHere, realWorktree, type Task } from '../task/task.ts';
import { terminalNames } from '../terminal/table.ts';
import type { Pane } from '../terminal/terminal.ts';
import { environmentNames } from './family.ts';
import { processesIn } from './keeper.ts';
import { findLaunch, hasLauncher } from './launcher.ts';
import { agentMatcher, isShell } from './programs.ts';
import type { WorkerRecord } from './record.schema.ts';
import { readWorkerRecord } from './record.ts';

export interface LiveAgent {
  /** A suspended agent is alive. */
  readonly state: 'alive';
  readonly reason: string;
  readonly identity: Identity;
  /** Undefined if the agent has outlived its window. */
  readonly pane: Pane | undefined;
  /** Keys sent to the pane reach the agent, not a shell. */
  readonly holdsTerminal: boolean;
  /** Our launcher is its parent, so stopping it does not hand the terminal back to the pane's shell. */
  readonly freezable: boolean;
}

export type Agent =
  | LiveAgent
  /** The pane is there, without the agent. A person may be using it. */
  | { readonly state: 'dead'; readonly reason: string; readonly pane: Pane }
  /** Neither the window nor the agent is there. */
  | { readonly state: 'missing'; readonly reason: string; readonly pane?: undefined }
  | { readonly state: 'unknown'; readonly reason: string; readonly pane?: Pane | undefined };

/** One look at the machine, shared by every task that is observed with it. */
export interface Snapshot {
  readonly locationOf: Locations;
  /** The process table, read when it is first needed. */
  table(): ProcessInfo[];
  /** The processes that look like a harness's agent. The table is searched once for each harness. */
  lookalikes(harness: string, matches: (entry: ProcessInfo) => boolean): ProcessInfo[];
}

export function isGone({ state }: Agent): boolean {
  return state === 'dead' || state === 'missing';
}

export async function lookAtAgent(context: Context, task: Task): Promise<Agent> {
  return observeAgent(context, task, await takeSnapshot(context, [task]));
}

/** Never throws: whatever cannot be established is `unknown`, with the cause. */
export function observeAgent(context: Context, task: Task, snapshot: Snapshot): Agent {
  try {
    const problem = endpointProblem(task);
    if (problem !== undefined) return { state: 'unknown', reason: `its task record is damaged: ${problem}` };
    if (!hasKnownTerminal(task) && context.host.relaunch && isWorkerHere(task))
      return observeWithoutPane(context, task, snapshot);
    if (!hasKnownTerminal(task) || task.window.startsWith('remote:')) {
      return { state: 'unknown', reason: `its processes are not on this machine's ${terminalNames()}` };
    }
    return observe(context, task, snapshot);
  } catch (error) {
    return { state: 'unknown', reason: messageOf(error) };
  }
}

function observe(context: Context, task: Task, snapshot: Snapshot): Agent {
  const { panes, doubt } = snapshot.locationOf(task);
  if (doubt !== undefined) return { state: 'unknown', reason: doubt };
  const record = readWorkerRecord(context, task);
  const bound = record?.agent && findAlive(context.processes, record.agent);
  if (bound) return describeLive(context, bound, panes, record);

  const [pane] = panes;
  const found = pane
    ? findInPanes(context, task, panes, record)
    : findOrphan(context, task, record, snapshot);
  if (found) return describeLive(context, found, panes, record);
  return pane
    ? describeVacant(context, task, pane, record)
    : { state: 'missing', reason: `the window ${task.window} is gone` };
}

/** In a terminal that only the host can read. The host is asked for its own view before anything is stopped. */
function observeWithoutPane(context: Context, task: Task, snapshot: Snapshot): Agent {
  const found = findOrphan(context, task, undefined, snapshot);
  return found
    ? { ...describeLive(context, found, [], undefined), reason: `pid ${found.pid} is in ${task.backend}` }
    : { state: 'missing', reason: 'no process of its agent is left' };
}

function describeLive(
  { processes }: Context,
  agent: ProcessInfo,
  panes: readonly Pane[],
  record: WorkerRecord | undefined,
): LiveAgent {
  // Start-up files may have put the pane's shell on a terminal of its own.
  const isAbove = ({ pid }: Pane): boolean =>
    ancestorsOf(processes, agent.pid).some((each) => each.pid === pid);
  const holds = (pane: Pane): boolean =>
    processes.get(pane.pid)?.terminal === agent.terminal || isAbove(pane);
  const pane = panes.find((each) => agent.terminal !== undefined && !each.isDead && holds(each));
  const condition = agent.state === 'stopped' ? 'suspended' : 'running';
  return {
    state: 'alive',
    reason: `pid ${agent.pid} is ${condition}${pane ? '' : ', but not in its window'}`,
    identity: identityOf(processes, agent),
    pane,
    holdsTerminal: pane !== undefined && agent.group === agent.foregroundGroup,
    freezable: record?.launcher?.pid === agent.parent,
  };
}

/**
 * An agent that FirstMate's scripts started, whose environment names the task. Where the system hides that,
 * only one in the window's first pane can be it.
 */
function findInPanes(
  context: Context,
  task: Task,
  panes: readonly Pane[],
  record: WorkerRecord | undefined,
): ProcessInfo | undefined {
  const matches = agentMatcher(context, task);
  for (const [index, pane] of panes.entries()) {
    const candidates = processesIn(context, pane).filter(matches);
    const found = inWorktree(context, task, candidates, index === 0 && !record?.agent);
    if (found) return found;
  }
  return undefined;
}

/** A missing window is no proof of death: a wedged agent survives it, and so does one whose socket was deleted. */
function findOrphan(
  context: Context,
  task: Task,
  record: WorkerRecord | undefined,
  snapshot: Snapshot,
): ProcessInfo | undefined {
  if (record?.agent) return undefined;
  return inWorktree(context, task, snapshot.lookalikes(task.harness, agentMatcher(context, task)), false);
}

function inWorktree(
  context: Context,
  task: Task,
  candidates: ProcessInfo[],
  mayBeHidden: boolean,
): ProcessInfo | undefined {
  if (candidates.length === 0) return undefined;
  const worktree = realWorktree(context, task);
  const details = context.processes.inspect(
    candidates.map(({ pid }) => pid),
    worktree,
  );
  return candidates.find(({ pid }) => {
    const found = details.get(pid);
    if (found === undefined || !isWithin(worktree, found.directory)) return false;
    return environmentNames(found, task) || (mayBeHidden && found.environment.get('PATH') === undefined);
  });
}

function describeVacant(context: Context, task: Task, pane: Pane, record: WorkerRecord | undefined): Agent {
  const dead = { state: 'dead', reason: 'the agent has exited', pane } as const;
  if (record?.agent) return dead;
  if (findLaunch(context, task)?.launcher)
    return { state: 'unknown', reason: 'its launcher is running, and has yet to show an agent', pane };
  if (pane.isDead || record?.exited || hasLauncher(context, task)) return dead;
  // Nobody recorded this worker's process, so whatever holds its pane could be it.
  const inside = processesIn(context, pane);
  const foreground = inside.filter(({ group, foregroundGroup }) => group === foregroundGroup);
  const leader = foreground.findLast(({ pid, group }) => pid === group);
  if (leader && (isAtPrompt(context, leader) || foreground.every(isShell))) return dead;
  const occupant = foreground.findLast((entry) => !isShell(entry));
  const reason = occupant
    ? `${occupant.name} (pid ${occupant.pid}) holds the window, and is not the agent`
    : 'nothing holds the window';
  return { state: 'unknown', reason, pane };
}

/** A shell that was given no command runs each in a group of its own. What shares the shell's is a helper. */
function isAtPrompt({ processes }: Context, leader: ProcessInfo): boolean {
  return (
    isShell(leader) &&
    processes
      .arguments(leader.pid)
      .slice(1)
      .every((word) => /^-(-\w+|[il]+)$/.test(word))
  );
}

/** It answers for these tasks only. */
export async function takeSnapshot(context: Context, tasks: readonly Task[]): Promise<Snapshot> {
  const { processes } = context;
  const locationOf = await locatePanes(context, tasks);
  let table: ProcessInfo[] | undefined;
  const agents = new Map<string, ProcessInfo[]>();
  const snapshot: Snapshot = {
    locationOf,
    table: () => (table ??= processes.list().filter(({ state }) => state !== 'zombie')),
    lookalikes(harness, matches): ProcessInfo[] {
      const found = agents.get(harness) ?? snapshot.table().filter(matches);
      agents.set(harness, found);
      return found;
    },
  };
  return snapshot;
}
