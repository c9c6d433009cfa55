import { findAlive, type Identity, identityOf } from '../custody/identity.ts';
import { messageOf } from '../system/errors.ts';
import { descendantsOf, type ProcessInfo } from '../system/processes.ts';
import { isWithin } from '../system/text.ts';
import type { Pane } from '../system/tmux.ts';
import type { Context } from '../task/home.ts';
import { endpointProblem, realWorktree, type Task } from '../task/task.ts';
import type { Binding } from './binding.schema.ts';
import { readBinding } from './binding.ts';
import { findLaunch } from './launcher.ts';
import { agentMatcher, environmentNames, isShell } from './marks.ts';
import { type Survey, surveyFleet } from './survey.ts';

export { type Survey, surveyFleet };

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
  /** The window is there, at a shell. */
  | { readonly state: 'dead'; readonly reason: string; readonly pane: Pane }
  /** Neither the window nor the agent is there. */
  | { readonly state: 'missing'; readonly reason: string; readonly pane?: undefined }
  | { readonly state: 'unknown'; readonly reason: string; readonly pane?: Pane | undefined };

export function isGone({ state }: Agent): boolean {
  return state === 'dead' || state === 'missing';
}

export async function lookAtAgent(context: Context, task: Task): Promise<Agent> {
  return observeAgent(context, task, await surveyFleet(context, task));
}

/** Never throws: whatever cannot be established is `unknown`, with the cause. */
export function observeAgent(context: Context, task: Task, survey: Survey): Agent {
  try {
    const problem = endpointProblem(task);
    if (problem !== undefined) return { state: 'unknown', reason: `its task record is damaged: ${problem}` };
    if (task.backend !== 'tmux' || task.window.startsWith('remote:')) {
      return { state: 'unknown', reason: "its processes are not on this machine's tmux" };
    }
    return observe(context, task, survey);
  } catch (error) {
    return { state: 'unknown', reason: messageOf(error) };
  }
}

function observe(context: Context, task: Task, survey: Survey): Agent {
  const panes = survey.panesOf(task.window);
  if (new Set(panes.map(({ windowId }) => windowId)).size > 1) {
    return { state: 'unknown', reason: `more than one window is named ${task.window}` };
  }
  const binding = readBinding(context, task);
  const bound = binding?.agent && findAlive(context.processes, binding.agent);
  if (bound) return describeLive(context, bound, panes, binding);

  const [pane] = panes;
  const found = pane ? findInPanes(context, task, panes, survey) : findOrphan(context, task, binding, survey);
  if (found) return describeLive(context, found, panes, binding);
  return pane
    ? describeVacant(context, task, pane, binding, survey)
    : { state: 'missing', reason: `the window ${task.window} is gone` };
}

function describeLive(
  { processes }: Context,
  agent: ProcessInfo,
  panes: Pane[],
  binding: Binding | undefined,
): LiveAgent {
  const pane = panes.find(
    ({ pid }) => agent.terminal !== undefined && processes.get(pid)?.terminal === agent.terminal,
  );
  const condition = agent.state === 'stopped' ? 'suspended' : 'running';
  return {
    state: 'alive',
    reason: `pid ${agent.pid} is ${condition}${pane ? '' : ', but not in its window'}`,
    identity: identityOf(processes, agent),
    pane,
    holdsTerminal: pane !== undefined && agent.group === agent.foregroundGroup,
    freezable: binding?.launcher?.pid === agent.parent,
  };
}

/** An agent that FirstMate's scripts or a person started. One that works elsewhere is not this task's. */
function findInPanes(context: Context, task: Task, panes: Pane[], survey: Survey): ProcessInfo | undefined {
  const candidates = panes.flatMap((pane) => {
    const root = context.processes.get(pane.pid);
    return root?.terminal ? [root, ...descendantsOf(survey.onTerminal(root.terminal), [root.pid])] : [];
  });
  return inWorktree(context, task, candidates.filter(agentMatcher(context, task)), false);
}

/** A missing window is no proof of death: a wedged agent survives it, and so does one whose socket was deleted. */
function findOrphan(
  context: Context,
  task: Task,
  binding: Binding | undefined,
  survey: Survey,
): ProcessInfo | undefined {
  if (binding?.agent) return undefined;
  return inWorktree(context, task, survey.lookalikes(task.harness, agentMatcher(context, task)), true);
}

function inWorktree(
  context: Context,
  task: Task,
  candidates: ProcessInfo[],
  needsTag: boolean,
): ProcessInfo | undefined {
  if (candidates.length === 0) return undefined;
  const worktree = realWorktree(context, task);
  const details = context.processes.inspect(
    candidates.map(({ pid }) => pid),
    worktree,
  );
  return candidates.find(({ pid }) => {
    const found = details.get(pid);
    return found && isWithin(worktree, found.directory) && (!needsTag || environmentNames(found, task));
  });
}

function describeVacant(
  context: Context,
  task: Task,
  pane: Pane,
  binding: Binding | undefined,
  survey: Survey,
): Agent {
  const { processes } = context;
  const dead = { state: 'dead', reason: 'the agent has exited', pane } as const;
  // The launcher outlives its agent for a moment, to tidy the terminal.
  if (binding?.launcher && findAlive(processes, binding.launcher)) return dead;
  if (!binding?.agent && findLaunch(context, task)?.launcher)
    return { state: 'unknown', reason: 'its launcher is running, and has yet to show an agent', pane };
  const root = processes.get(pane.pid);
  const onTerminal = root?.terminal ? survey.onTerminal(root.terminal) : [];
  const foreground = onTerminal.filter(({ group, foregroundGroup }) => group === foregroundGroup);
  if (foreground.length > 0 && foreground.every(isShell)) return dead;
  const occupant = foreground.find((entry) => !isShell(entry));
  const reason = occupant
    ? `${occupant.name} (pid ${occupant.pid}) holds the window, and is not the agent`
    : 'nothing holds the window';
  return { state: 'unknown', reason, pane };
}
