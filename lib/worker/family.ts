// Which processes are a worker's own, and what tells them from everyone else's. Only those may be signalled.
import { findAlive, type Identity, identityOf, isSame } from '../custody/identity.ts';
import { ancestorsOf, descendantsOf, type ProcessDetails, type ProcessInfo } from '../system/processes.ts';
import { groupBy, isWithin } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { realWorktree, type Task, temporaryDirectory } from '../task/task.ts';
import type { Audience } from '../terminal/terminal.ts';
import { bearsMark, type Mark, readMark, tokenInPath, tokenOf } from './mark.ts';
import { isOrphan, isShell, servicesOf } from './programs.ts';
import type { Other } from './record.schema.ts';
import { readWorkerRecord } from './record.ts';

/** What is known of a worker's processes. It is kept, since a child cannot be traced to a parent that has ended. */
export interface Family {
  readonly agent: Identity | null;
  readonly members: Identity[];
  /** The agent's ancestors. Ending a pane's `treehouse get` subshell would reset the worktree. */
  readonly spared: Identity[];
  /** It was launched with the task's mark. Any other worker has only the weaker tag. */
  readonly isMarked?: boolean;
  /** What the worker started besides its agent, to be named to a person. */
  readonly others?: Other[];
}

export interface Sighting extends ProcessInfo {
  /** Undefined if it has gone, or the system does not let us inspect it. */
  readonly details: ProcessDetails | undefined;
  /** Its environment cannot be seen or was cleared, so a missing mark says nothing. */
  readonly isOpaque: boolean;
  /** Its directory is in the worktree. */
  readonly isInside: boolean;
  /** What it has open in the worktree. */
  readonly files: ProcessDetails['files'];
}

export interface Scan {
  /** The worker's live processes, parents before their children. */
  readonly members: (Identity & { readonly name: string; readonly suspended: boolean })[];
  /** What the worker started and must not be ended, without what runs under that. */
  readonly exempt: Other[];
  /** Everyone else who is in the worktree. `isServed`: it runs under a daemon that the worker started. */
  readonly visitors: (Sighting & { readonly isServed: boolean })[];
  /** Those that are elsewhere, and of whom nothing shows whose they are. */
  readonly opaque: Sighting[];
  /** No orphan ended before it could be inspected. One that did may have left a child which is not listed. */
  readonly isSettled: boolean;
  /** Those that showed no tie to the worker or the worktree, by pid. */
  readonly bystanders: ReadonlyMap<number, Sighting>;
}

interface View {
  readonly context: Context;
  readonly task: Task;
  readonly family: Family;
  readonly worktree: string;
  readonly mark: Mark | undefined;
  /** Every live process but those in `above`. */
  readonly table: Sighting[];
  readonly byPid: ReadonlyMap<number, ProcessInfo>;
  /** Ourselves, our ancestors and the agent's. */
  readonly above: ProcessInfo[];
}

/**
 * One look at the whole process table. It throws if that cannot be read. A bystander of an `earlier` scan cannot have
 * become the worker's, and is not inspected again; such a scan finds every member, but may miss a visitor.
 */
export async function scanWriters(
  context: Context,
  task: Task,
  family: Family,
  earlier?: Scan,
): Promise<Scan> {
  const { processes } = context;
  const view = look(context, task, family, earlier);
  const { table, byPid } = view;
  const claimed = claim(view);
  const { members, exempt, served } = await sortOut(view, claimed);
  const strangers = table.filter((entry) => !members.has(entry));
  const bystanders = new Map<number, Sighting>();
  for (const entry of strangers) if (entry.details && !isPresent(entry)) bystanders.set(entry.pid, entry);
  for (const { pid } of claimed) bystanders.delete(pid);
  return {
    members: [...members].map((entry) => ({
      ...identityOf(processes, entry),
      name: entry.name,
      suspended: entry.state === 'stopped',
    })),
    exempt,
    bystanders,
    visitors: strangers.filter(isPresent).map((entry) => ({ ...entry, isServed: served.has(entry) })),
    opaque: strangers.filter((entry) => entry.details && entry.isOpaque && !isPresent(entry)),
    isSettled: !table.some((entry) => !entry.details && isOrphan(byPid, entry) && !processes.get(entry.pid)),
  };
}

function look(context: Context, task: Task, family: Family, earlier: Scan | undefined): View {
  const { processes } = context;
  const worktree = realWorktree(context, task);
  const mark = readMark(context, task);
  const all = processes.list().filter(({ state }) => state !== 'zombie');
  const byPid = new Map(all.map((entry) => [entry.pid, entry]));
  const ours = [byPid.get(processes.self) ?? [], ancestorsOf(byPid, processes.self)].flat();
  // By this table, since a launcher that has ended since would otherwise pass for what its agent left behind.
  const isSpared = (entry: ProcessInfo): boolean =>
    family.spared.some((spared) => spared.pid === entry.pid && isSame(spared, identityOf(processes, entry)));
  const above = [...ours, ...all.filter(isSpared)];
  const abovePids = new Set(pidsOf(above));
  const others = all.filter(({ pid }) => !abovePids.has(pid));
  // A new name means a new program, which a server may have started with the worker's environment.
  const recall = ({ pid, start, name }: ProcessInfo): ProcessDetails | undefined => {
    const seen = earlier?.bystanders.get(pid);
    return seen?.start === start && seen.name === name ? seen.details : undefined;
  };
  const unseen = pidsOf(others.filter((entry) => !recall(entry)));
  const inspected = processes.inspect(unseen, worktree, ...(mark ? [mark.file] : []));
  const table = others.map((entry) => {
    const details = inspected.get(entry.pid) ?? recall(entry);
    const isOpaque = details?.environment.get('PATH') === undefined;
    const isInside = isWithin(worktree, details?.directory ?? '');
    const files = details?.files.filter(({ path }) => path !== mark?.file) ?? [];
    return { details, isOpaque, isInside, files, ...entry };
  });
  return { context, task, family, worktree, mark, table, byPid, above };
}

/** Everything that provably came from the worker, parents first. */
function claim(view: View): Sighting[] {
  const { table, above } = view;
  const proven = table.filter(workerMatcher(view));
  const found = new Set([...proven, ...descendantsOf(table, pidsOf(proven))]);
  const groups = groupBy(
    table.filter((entry) => !found.has(entry)),
    ({ group }) => group,
  );
  for (const { group } of above) groups.delete(group);
  // A group that the worker made holds nobody else's. Nor does one in which its job has only opaque shells about it.
  for (const { pid, group } of [...found]) {
    const mates = groups.get(group) ?? [];
    const isWrapped = mates.every(({ isOpaque }) => isOpaque);
    for (const mate of mates) if (pid === group || (isWrapped && isShell(mate))) found.add(mate);
  }
  const descendants = new Set(descendantsOf(table, pidsOf([...found])));
  return [...[...found].filter((entry) => !descendants.has(entry)), ...descendants];
}

/** Whether a process is the worker's in its own right, and not only by its relations. */
function workerMatcher({ context, task, family, worktree, mark }: View): (entry: Sighting) => boolean {
  const known = new Set(pidsOf(living(context, [family.agent, ...family.members])));
  const [agent] = living(context, [family.agent]);
  const launched = launcherGroup(context, task);
  const isTagged = (entry: Sighting, details: ProcessDetails): boolean =>
    environmentNames(details, task) &&
    tokenOf(details) === undefined &&
    (isPresent(entry) || namesDirectory(context, entry, worktree));
  return (entry) => {
    const { pid, parent, group, details } = entry;
    // Besides the agent, the launcher starts only what tidies the terminal, and that has to finish.
    const isLeftOver = group === launched && parent !== launched;
    if (known.has(pid) || group === agent?.group || isLeftOver) return true;
    if (details === undefined) return false;
    return (mark !== undefined && bearsMark(details, mark)) || (!family.isMarked && isTagged(entry, details));
  };
}

/** The group outlives an agent that has died. A stranger at the launcher's pid means that it has ended. */
function launcherGroup(context: Context, task: Task): number | undefined {
  const { processes } = context;
  const launcher = readWorkerRecord(context, task)?.launcher;
  if (launcher?.boot !== processes.boot()) return undefined;
  return (processes.get(launcher.pid) ?? launcher).start === launcher.start ? launcher.pid : undefined;
}

/** Goes down each line of descent, and stops at what others use. A pane of the worker's own begins a new line. */
async function sortOut(
  view: View,
  claimed: readonly Sighting[],
): Promise<{ members: Set<Sighting>; served: Set<Sighting>; exempt: Other[] }> {
  const serviceOf = servicesOf(view.context);
  const [members, served, exempt] = [new Set<Sighting>(), new Set<Sighting>(), [] as Other[]];
  const fates = new Map<number, Other['fate']>();
  const onTerminal = groupBy(claimed, ({ terminal }) => terminal);
  for (const entry of claimed) {
    const { pid, parent, name, terminal } = entry;
    const inherited = fates.get(parent);
    let fate = inherited ?? 'ended';
    if ((inherited === undefined || inherited === 'daemon') && isInOtherTerminal(view, entry, inherited))
      fate = await judgeTerminal(view, onTerminal.get(terminal) ?? [], inherited);
    if (fate === 'ended' && pid !== view.family.agent?.pid) fate = serviceOf(entry) ?? fate;
    fates.set(pid, fate);
    if (fate === 'ended') members.add(entry);
    else if (fate !== inherited) exempt.push({ pid, name, fate });
    else if (fate === 'daemon') served.add(entry);
  }
  return { members, served, exempt };
}

/** It is on a terminal that is not the worker's pane, and that some program other than the worker's keeps open. */
function isInOtherTerminal(view: View, entry: Sighting, inherited: 'daemon' | undefined): boolean {
  const { context, family, byPid } = view;
  const { terminal, parent } = entry;
  if (terminal === undefined || isOrphan(byPid, entry)) return false;
  if (inherited) return byPid.get(parent)?.terminal !== terminal;
  return !living(context, [family.agent, ...family.spared]).some((own) => own.terminal === terminal);
}

/** A terminal that cannot say that nobody is there may have a person at it. */
async function judgeTerminal(
  { context, mark }: View,
  occupants: readonly Sighting[],
  inherited: 'daemon' | undefined,
): Promise<Other['fate']> {
  const witness = occupants.find(({ isOpaque }) => !isOpaque)?.details;
  let audience: Audience | undefined;
  for (const terminal of context.terminals.values())
    audience ??= witness && (await terminal.audience?.(context, witness.environment));
  const isThatPane = audience && context.processes.get(audience.pid)?.terminal === occupants[0]?.terminal;
  if (!witness || !audience || !isThatPane) return inherited ?? 'terminal';
  if (audience.isShown) return 'terminal';
  // A server that the worker started gives its mark to every pane, even one that a person opens.
  const isOwn = tokenInPath(witness) === mark?.token && !audience.wasAttached;
  return inherited && !(mark && isOwn) ? inherited : 'ended';
}

function isPresent({ isInside, files }: Sighting): boolean {
  return isInside || files.length > 0;
}

export function namesDirectory({ processes }: Context, { pid }: ProcessInfo, directory: string): boolean {
  return processes.arguments(pid).join(' ').includes(`${directory}/`);
}

function living({ processes }: Context, identities: readonly (Identity | null)[]): ProcessInfo[] {
  return identities.flatMap((identity) => (identity && findAlive(processes, identity)) ?? []);
}

function pidsOf(entries: readonly ProcessInfo[]): number[] {
  return entries.map(({ pid }) => pid);
}

/** The weaker tag, which a task of the same id in another home has too. */
export function environmentNames({ environment }: ProcessDetails, task: Task): boolean {
  const goTemporary = `${temporaryDirectory(task)}/gotmp`;
  return environment.get('FM_TASK_ID') === task.id || environment.get('GOTMPDIR') === goTemporary;
}
