// Taking back a spawn that failed or was killed. It goes by the journal and the world alone, so both are the same code.
import { dirname, join } from 'node:path';
import { retireBusy } from '../../agents/busy-record.ts';
import { removeHooks } from '../../agents/table.ts';
import { repositoryLock } from '../../custody/repository.ts';
import { findRepository } from '../../system/git.ts';
import { sha256 } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { parseMeta } from '../../task/meta.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import { findTask, type Task, taskFrom } from '../../task/task.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import { closePane } from '../../worker/keeper.ts';
import { revokeUnusedLaunches } from '../../worker/launcher.ts';
import { familyOf, terminate } from '../../worker/stop.ts';
import { areSame, moveAside } from '../retire/files.ts';
import { listKept } from '../retire/remove.ts';
import type { Spawning } from './journal.schema.ts';
import { closeJournal, endPrograms } from './journal.ts';
import { forgetMarkers, listEntries } from './leftovers.ts';
import { releaseWorktree } from './worktree.ts';

/** Entries of state/ that only describe a process. */
const DISPOSABLE = /^(launch|exited|turn-ended|busy-\w+)$/;

/**
 * Returns where things were kept, if any were. It throws if it cannot finish, and the next spawn of that id then
 * goes on with it. A task whose agent has changed the worktree is left to be relaunched.
 */
export async function rollBack(context: Context, id: string, spawning: Spawning): Promise<string[]> {
  const { disk, host, locks } = context;
  const { agent, archive, project } = spawning;
  await endPrograms(context, id);
  const task = findTask(context, id);
  if (task && task.generation !== agent?.generation)
    throw new Error('someone else has started a worker for it');
  if (task) await withdraw(context, task, spawning);
  if (agent)
    host.launch
      ?.hooksFor(context, agent.profile)
      ?.remove(context, taskFrom(id, parseMeta(Buffer.from(agent.record))));
  const repository = findRepository(disk, project);
  if (repository && spawning.base !== undefined) {
    const pool = (await host.pool?.locks(context, project)) ?? [];
    await locks.with([...pool, repositoryLock(disk, repository)], () =>
      releaseWorktree(context, id, spawning),
    );
  }
  clearState(context, id, spawning);
  restoreBrief(context, id, spawning);
  closeJournal(context, id);
  const { refs, paths } = listKept(disk, archive);
  const records = ['setup-log', 'status', 'inbox'].map((entry) => join(archive, entry));
  return [...refs, ...paths, ...records.filter((path) => disk.stat(path))];
}

async function withdraw(context: Context, task: Task, { base }: Spawning): Promise<void> {
  const { disk, git, home } = context;
  const hasRun = revokeUnusedLaunches(context, task) !== undefined;
  const agent = await lookAtAgent(context, task);
  if (hasRun) await terminate(context, task, familyOf(context, task, agent));
  if (hasRun && disk.stat(task.worktree)) {
    const { head, staged, modified, untracked } = await git.fingerprint(task.worktree, 'unread');
    if (head !== base || staged + modified + untracked > 0) {
      closeJournal(context, task.id);
      throw new Error(
        `the agent left work in ${task.worktree}; run \`fm-control ${task.id} relaunch --note "carry on"\``,
      );
    }
  }
  if (agent.pane) await closePane(context, agent.pane);
  retireBusy(context, task.id);
  removeHooks(context, task.id);
  forgetMarkers(context, task);
  disk.remove(taskPath(home, task.id, 'meta'));
}

function clearState(context: Context, id: string, { archive, found, tasktmp }: Spawning): void {
  const { disk, home } = context;
  const setAside = (path: string, entry: string): void => {
    const kind = disk.stat(path)?.kind;
    if (kind !== undefined && !(kind === 'directory' && disk.removeIfEmpty(path)))
      moveAside(disk, path, join(archive, entry));
  };
  if (tasktmp !== null) setAside(tasktmp, 'tmp');
  for (const entry of listEntries(context, id).filter((each) => each !== 'spawn' && !found.includes(each))) {
    const path = join(home.state, `${id}.${entry}`);
    if (DISPOSABLE.test(entry)) disk.remove(path);
    else setAside(path, entry);
  }
}

/** One that has been edited since is left as it is. */
function restoreBrief({ disk, home }: Context, id: string, { brief }: Spawning): void {
  const path = briefPath(home, id);
  if (brief === null) return;
  if (brief.replaced !== null && areSame(disk, path, brief.replaced)) disk.remove(brief.replaced);
  else if (sha256(disk.read(path) ?? '') === brief.digest) {
    if (brief.replaced === null) disk.remove(path);
    else disk.rename(brief.replaced, path);
  }
  disk.removeIfEmpty(dirname(path));
}
