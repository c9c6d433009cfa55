// Who may be writing to a worktree: the worker's own processes, which we may stop, and strangers, which we never touch.
import { findAlive, type Identity, identityOf } from '../custody/identity.ts';
import { no, type Probe, yes } from '../custody/probe.ts';
import { waitFor } from '../system/clock.ts';
import { ancestorsOf, descendantsOf, type ProcessDetails, type ProcessInfo } from '../system/processes.ts';
import { isWithin } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from './agent.ts';
import { readBinding } from './binding.ts';
import { agentMatcher, environmentNames, isSharedDaemon, isShell } from './marks.ts';

/** What is known of a worker's processes. It is kept, since a child cannot be traced to a parent that has ended. */
export interface Family {
  readonly agent: Identity | null;
  readonly members: Identity[];
  /** The agent's ancestors. Ending a pane's `treehouse get` subshell would reset the worktree. */
  readonly spared: Identity[];
}

export interface Scan {
  /** The worker's live processes, parents before their children. */
  readonly members: (Identity & { readonly suspended: boolean })[];
  /** Why a process that is not the worker's may be writing there. */
  readonly stranger: string | undefined;
}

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

/** One look at the whole process table. It throws if that cannot be read. */
export function scanWriters(context: Context, task: Task, family: Family): Scan {
  const { processes, disk } = context;
  const worktree = disk.realPath(task.worktree) ?? task.worktree;
  const alive = (identities: readonly (Identity | null)[]): ProcessInfo[] =>
    identities.flatMap((identity) => (identity && findAlive(processes, identity)) ?? []);
  const ours = [processes.self, ...ancestorsOf(processes, processes.self).map(({ pid }) => pid)];
  const spared = new Set([...ours, ...alive(family.spared).map(({ pid }) => pid)]);

  const whole = processes.list().filter(({ state }) => state !== 'zombie');
  const others = whole.filter(({ pid }) => !spared.has(pid));
  const details = processes.inspect(
    others.map(({ pid }) => pid),
    worktree,
  );
  const having = (test: (found: ProcessDetails, entry: ProcessInfo) => boolean): ProcessInfo[] =>
    others.filter((entry) => {
      const found = details.get(entry.pid);
      return found !== undefined && test(found, entry);
    });

  const tagged = having((found) => environmentNames(found, task));
  const daemons = tagged.filter((entry) => isSharedDaemon(processes, entry));
  const served = new Set([
    ...daemons,
    ...descendantsOf(
      whole,
      daemons.map(({ pid }) => pid),
    ),
  ]);
  const present = new Set(
    having(({ directory, files }) => isWithin(worktree, directory) || files.length > 0),
  );
  const namesWorktree = ({ pid }: ProcessInfo): boolean =>
    processes.arguments(pid).join(' ').includes(`${worktree}/`);

  const [agent] = alive([family.agent]);
  const known = new Set(alive([family.agent, ...family.members]).map(({ pid }) => pid));
  const roots = [
    ...others.filter(({ pid, group }) => known.has(pid) || group === agent?.group),
    ...tagged.filter((entry) => present.has(entry) || namesWorktree(entry)),
  ].filter((entry) => !served.has(entry));
  const descendants = descendantsOf(
    others.filter((entry) => !served.has(entry)),
    roots.map(({ pid }) => pid),
  );
  const isDescendant = new Set(descendants);
  const members = new Set([...roots.filter((entry) => !isDescendant.has(entry)), ...descendants]);

  const suspicion = suspicionOf(context, task, whole, served);
  const strangers = [...present]
    .filter((entry) => !members.has(entry))
    .flatMap((entry) => {
      const why = suspicion(entry, details.get(entry.pid));
      return why === undefined ? [] : `pid ${entry.pid} (${entry.name}) ${why}`;
    });
  return {
    members: [...members].map((entry) => ({
      ...identityOf(processes, entry),
      suspended: entry.state === 'stopped',
    })),
    stranger: strangers[0],
  };
}

/** Yes when nobody but the worker may be writing to the worktree. `onMembers` hears who the worker is. */
export function probeOnlyWorker(
  context: Context,
  task: Task,
  family: Family,
  onMembers?: (members: Identity[]) => void,
): Promise<Probe> {
  return probeScan(context, task, family, ({ members, stranger }) => {
    onMembers?.(members);
    return strangerProbe(stranger);
  });
}

/** Yes when a fresh scan finds no writer at all. No successor starts without it. */
export function probeNoWriter(context: Context, task: Task, family: Family): Promise<Probe> {
  return probeScan(context, task, family, ({ members: [survivor], stranger }) =>
    survivor
      ? no('writer-survived', `pid ${survivor.pid} of the old worker is still alive; end it`)
      : strangerProbe(stranger),
  );
}

async function probeScan(
  context: Context,
  task: Task,
  family: Family,
  judge: (scan: Scan) => Probe,
): Promise<Probe> {
  const look = (): Probe => judge(scanWriters(context, task, family));
  const clear = await waitFor(context.clock, STRANGER_PATIENCE_MS, () => {
    const probe = look();
    return probe.answer === 'yes' && probe;
  });
  return clear ?? look();
}

function strangerProbe(stranger: string | undefined): Probe {
  if (stranger === undefined) return yes('the process scan found no other writer');
  return no('foreign-writer', `${stranger}, and is not provably the worker's; end it or let it finish`);
}

function suspicionOf(
  context: Context,
  task: Task,
  table: readonly ProcessInfo[],
  served: ReadonlySet<ProcessInfo>,
): (entry: ProcessInfo, details: ProcessDetails | undefined) => string | undefined {
  const looksLikeAgent = agentMatcher(context, task);
  const reapers = new Set([1, ...table.filter(({ name }) => REAPER.test(name)).map(({ pid }) => pid)]);
  return (entry, details) => {
    const written = details?.files.find(({ writable }) => writable);
    if (written) return `has ${written.path} open for writing`;
    if (isSharedDaemon(context.processes, entry)) return undefined;
    if (looksLikeAgent(entry)) return 'is another agent working in the worktree';
    if (served.has(entry) && !isShell(entry)) return 'runs in the worktree under a shared server';
    return entry.terminal === undefined && reapers.has(entry.parent)
      ? 'is an orphan running in the worktree'
      : undefined;
  };
}
