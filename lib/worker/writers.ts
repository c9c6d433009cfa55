// Who may be writing to a worktree: the worker's own processes, which we may stop, and strangers, which we never touch.
import { identityOf } from '../custody/identity.ts';
import { no, type Probe, yes } from '../custody/probe.ts';
import { waitFor } from '../system/clock.ts';
import { ancestorsOf } from '../system/processes.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from './agent.ts';
import { readBinding } from './binding.ts';
import { agentMatcher, isSharedDaemon, isShell } from './marks.ts';
import { type Family, type Scan, type Sighting, scanWriters } from './scan.ts';

const REAPER = /^(systemd|launchd|init|tini|docker-init|dumb-init)$/;
// A short-lived visitor, such as a `git status`, is waited out.
const STRANGER_PATIENCE_MS = 2000;

export function familyOf(context: Context, task: Task, agent: Agent): Family {
  const { processes } = context;
  const identity = agent.state === 'alive' ? agent.identity : null;
  const ancestors = identity
    ? ancestorsOf(processes, identity.pid).map((entry) => identityOf(processes, entry))
    : [];
  const { launcher, survivors = [] } = readBinding(context, task) ?? {};
  return { agent: identity, members: survivors, spared: launcher ? [launcher, ...ancestors] : ancestors };
}

/** Yes when nobody but the worker may be writing to the worktree. */
export function probeOnlyWorker(context: Context, task: Task, family: Family): Promise<Probe> {
  return patiently(context, () => probeVisitors(context, task, scanWriters(context, task, family)));
}

/** Yes when a fresh scan finds no writer at all. No successor starts without it. */
export function probeNoWriter(context: Context, task: Task, family: Family): Promise<Probe> {
  return patiently(context, () => {
    const scan = scanWriters(context, task, family);
    const [survivor] = scan.members;
    return survivor
      ? no('writer-survived', `pid ${survivor.pid} of the old worker is still alive; end it`)
      : probeVisitors(context, task, scan);
  });
}

async function patiently({ clock }: Context, look: () => Probe): Promise<Probe> {
  const clear = await waitFor(clock, STRANGER_PATIENCE_MS, () => {
    const probe = look();
    return probe.answer === 'yes' && probe;
  });
  return clear ?? look();
}

function probeVisitors(context: Context, task: Task, { visitors }: Scan): Probe {
  for (const visitor of visitors) {
    const suspicion = suspicionOf(context, task, visitor);
    if (suspicion === undefined) continue;
    const who = `pid ${visitor.pid} (${visitor.name}) ${suspicion}`;
    return no('foreign-writer', `${who}, and is not provably the worker's; end it or let it finish`);
  }
  return yes('the process scan found no other writer');
}

function suspicionOf(context: Context, task: Task, visitor: Sighting): string | undefined {
  const written = visitor.files.find(({ writable }) => writable);
  if (written) return `has ${written.path} open for writing`;
  if (isSharedDaemon(context.processes, visitor)) return undefined;
  if (agentMatcher(context, task)(visitor)) return 'is another agent working in the worktree';
  if (visitor.isServed && !isShell(visitor)) return 'runs in the worktree under a shared server';
  return isUnattendedOrphan(context, visitor) ? 'is an orphan running in the worktree' : undefined;
}

/** What holds a terminal has a person at it. What a dead agent left on its terminal does not. */
function isUnattendedOrphan(
  { processes }: Context,
  { parent, terminal, group, foregroundGroup }: Sighting,
): boolean {
  const isOrphan = parent === 1 || REAPER.test(processes.get(parent)?.name ?? '');
  return isOrphan && (terminal === undefined || group !== foregroundGroup);
}
