// Turning what a fixer left in the worktree into a commit that holds the fix, and nothing else.
import { dirname, join } from 'node:path';
import type { Disk } from '../system/disk.ts';
import { contains } from '../system/git.ts';
import { listPaths } from '../system/git-status.ts';
import { describeFailure } from '../system/programs.ts';
import { type CommandVerdict, runCheckCommands } from './commands.ts';
import { runGit, tryGit, withRepositoryLock } from './git.ts';
import { type Pass, readRunBranch } from './pass.ts';
import type { CheckName } from './run.schema.ts';

const KEPT = 'its edits are left for you to commit or discard';
// Each costs a run of the check.
const MOST_FILES_TRIED = 5;

/**
 * Says what went wrong, if anything did. A fixer that made the commit itself has done no harm. `isAlone` tells
 * whether the task's worker has stayed at rest.
 */
export async function commitFix(
  pass: Pass,
  name: CheckName,
  { code, log }: CommandVerdict,
  isAlone: () => Promise<boolean>,
): Promise<string | undefined> {
  const before = pass.journal.run.head;
  const { head, changes, operation } = await readRunBranch(pass);
  const disturbed = `the worker took a turn beside the fixer, so nobody knows whose each edit is; ${KEPT}`;
  if (code === null) return `the fixer timed out (see ${log}); ${KEPT}`;
  if (operation !== undefined) return `the fixer left a ${operation} under way`;
  if (!(await contains(pass.place, head, before)))
    return `the fixer rewrote the branch, which was at ${before}`;
  if (!(await isAlone())) return disturbed;

  await runGit(pass, ['add', '--update']);
  const created = changes.filter(({ kind }) => kind === 'untracked').map(({ path }) => path);
  const needed = await siftNewFiles(pass, name === 'review' ? 'gate' : name, created, log);
  if (needed.length === created.length) forgetAside(pass, log);
  if (!(await isAlone())) return disturbed;
  if (needed.length > 0) {
    const add = ['--literal-pathspecs', 'add', '--pathspec-from-file=-', '--pathspec-file-nul'];
    await runGit(pass, add, { input: needed.join('\0') });
  }
  const hasEdits = changes.length > created.length;
  if (!hasEdits && needed.length === 0) {
    const strays = created.length > 0 ? `, and only left ${listPaths(created)}` : '';
    return head === before ? `the fixer changed nothing${strays} (see ${log})` : undefined;
  }
  const commit = ['commit', '--quiet', '--message', `Fix what the ${name} reported`];
  const outcome = await withRepositoryLock(pass, () => tryGit(pass, commit));
  return outcome.exitCode === 0
    ? undefined
    : `the fix could not be committed (${describeFailure('git', outcome)}); ${KEPT}`;
}

/** A new file that was not staged may be a log or a note. It stays only if the check needs it, and else goes aside. */
async function siftNewFiles(
  pass: Pass,
  name: CheckName,
  files: string[],
  log: string | null,
): Promise<string[]> {
  const { disk, repository } = pass.place;
  let present = files;
  const leave = (wanted: string[]): string[] => {
    const [going, coming] = [
      present.filter((path) => !wanted.includes(path)),
      wanted.filter((path) => !present.includes(path)),
    ];
    setAside(pass, going, repository.topLevel, log);
    moveFiles(disk, coming, asideOf(log), repository.topLevel);
    present = wanted;
    return wanted;
  };
  const passesWith = async (wanted: string[]): Promise<boolean> => {
    leave(wanted);
    return (await runCheckCommands(pass, name)).every(({ code }) => code === 0);
  };
  if (files.length === 0 || files.length > MOST_FILES_TRIED) return leave([]);
  if ((await passesWith([])) || !(await passesWith(files))) return leave([]);
  let needed = files;
  for (const file of files) {
    const others = needed.filter((path) => path !== file);
    if (others.length > 0 && (await passesWith(others))) needed = others;
  }
  return leave(needed);
}

/** Files that a fixer left, and that are no part of its fix, are kept beside its log. */
export function setAside(pass: Pass, paths: readonly string[], from: string, log: string | null): void {
  if (paths.length === 0) return;
  pass.journal.save((run) =>
    Object.assign(run, { set_aside: [...new Set([...(run.set_aside ?? []), asideOf(log)])] }),
  );
  moveFiles(pass.place.disk, paths, from, asideOf(log));
}

function forgetAside({ journal }: Pass, log: string | null): void {
  journal.save((run) => {
    if (run.set_aside) run.set_aside = run.set_aside.filter((directory) => directory !== asideOf(log));
  });
}

function asideOf(log: string | null): string {
  return `${log}.files`;
}

function moveFiles(disk: Disk, paths: readonly string[], from: string, to: string): void {
  for (const path of paths) {
    disk.makeDirectory(dirname(join(to, path)));
    disk.move(join(from, path), join(to, path));
  }
}
