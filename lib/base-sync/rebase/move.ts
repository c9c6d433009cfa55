// Brings the real worktree to a validated result: its files and index first, then its branch.

import { dirname, join } from 'node:path';
import type { Workplace } from '../../branch/workplace.ts';
import { Refusal } from '../../system/errors.ts';
import { askGit } from '../../system/git.ts';
import { listPaths, readWorktree, whyUnclean } from '../../system/git-status.ts';
import { outputOf } from '../../system/programs.ts';
import { runGit, tryGit } from '../git.ts';
import { type OnBranch, type Pass, readRunBranch, requireClean, requireWorkerAtRest } from '../pass.ts';
import { operationOf } from '../state/run.ts';
import { dropScratchBranch } from './scratch.ts';

/** What the move does to each path: A adds it, D deletes it, and other letters change it. */
type Differences = ReadonlyMap<string, string>;

const PATHS_PER_COMMAND = 500;

/** Completes a move that was cut short too. Returns where HEAD is, if it is at neither end of the move. */
export async function moveWorktree(pass: Pass, result: string): Promise<string | undefined> {
  const { place, journal } = pass;
  const { head } = operationOf(journal.run);
  await requireWorkerAtRest(place);
  const [state, differences] = await Promise.all([readRunBranch(pass), readDifferences(place, head, result)]);
  if (state.head !== head && state.head !== result) return state.head;

  if (state.operation !== undefined) requireClean(journal.run.worktree, state);
  if (await isIndexAt(place, state, result)) {
    if (state.head !== result) requireClean(journal.run.worktree, withoutStaged(state));
  } else {
    const isAtStart = await isIndexAt(place, state, head);
    requireClean(journal.run.worktree, isAtStart ? { ...state, changes: [] } : state);
    await moveFiles(pass, withoutStaged(state), differences, result);
  }
  await dropScratchBranch(pass, `update refs/heads/${state.branch} ${result} ${state.head}`);
  return undefined;
}

/** Like `git rebase`, a move leaves submodules where they were. A gate would be wasted on that. */
export async function requireSubmodulesMoved(place: Workplace): Promise<void> {
  const { topLevel } = place.repository;
  if (place.disk.stat(join(topLevel, '.gitmodules')) === undefined) return;
  const problem = whyUnclean(await readWorktree(place, place.repository));
  if (problem === undefined) return;
  const remedy = 'run `git submodule update --recursive` there, and then this again';
  throw new Refusal('submodule-moved', `${topLevel} was rebased, and now ${problem}; ${remedy}`);
}

async function moveFiles(
  pass: Pass,
  state: OnBranch,
  differences: Differences,
  result: string,
): Promise<void> {
  const { place, journal } = pass;
  const { head, moving } = operationOf(journal.run);
  const obstacles = await findObstacles(place, differences);
  const ours = new Set<string>();
  for (const path of moving ? [...state.changes.map((each) => each.path), ...obstacles] : [])
    if (differences.has(path) && (await isPartOf(place, result, path))) ours.add(path);
  const changes = state.changes.filter(({ path }) => !ours.has(path));
  requireClean(journal.run.worktree, { ...state, changes });
  const inTheWay = obstacles.filter((path) => !ours.has(path));
  if (inTheWay.length > 0) {
    const message = `${journal.run.worktree} was left as it is, because the rebase would overwrite ignored files (${listPaths(inTheWay)}); move them away and run this again`;
    throw new Refusal('ignored-file', message);
  }

  await takeBack(pass, [...ours], differences);
  journal.amendOperation({ moving: true });
  // Git checks each file once more as it goes, and takes one that was merely touched for edited.
  const merge = ['read-tree', '-m', '-u', '--no-recurse-submodules', head, result];
  const outcome = await tryGit(pass, merge);
  if (!outcome.stderr.includes('not uptodate')) return void outputOf('git', outcome);
  await runGit(pass, ['update-index', '--refresh']);
  return runGit(pass, merge);
}

/** Undoes what an earlier try wrote. A reset would also take edits that `--assume-unchanged` hides. */
async function takeBack(pass: Pass, paths: readonly string[], differences: Differences): Promise<void> {
  const { disk, repository } = pass.place;
  const added = paths.filter((path) => differences.get(path) === 'A');
  for (const file of added.map((path) => join(repository.topLevel, path)))
    if (disk.stat(file)?.kind !== 'directory') disk.remove(file);
  const input = paths.flatMap((path) => (differences.get(path) === 'A' ? [] : `${path}\0`)).join('');
  if (input !== '') await runGit(pass, ['checkout-index', '--force', '--index', '-z', '--stdin'], { input });
}

function withoutStaged(state: OnBranch): OnBranch {
  return { ...state, changes: state.changes.filter(({ kind }) => kind !== 'staged') };
}

async function isIndexAt(place: Workplace, state: OnBranch, commit: string): Promise<boolean> {
  if (state.changes.length === 0) return state.head === commit;
  return (await askGit(place, ['diff-index', '--cached', commit, '--'])) === '';
}

async function readDifferences(place: Workplace, from: string, to: string): Promise<Differences> {
  const listing = await askGit(place, ['diff-tree', '-r', '-z', '--name-status', from, to]);
  return new Map(
    [...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, letter = '', path = '']) => [path, letter]),
  );
}

/** Files that Git does not track, and would overwrite without a word, where the move adds a path. */
async function findObstacles(place: Workplace, differences: Differences): Promise<string[]> {
  const occupant = (path: string, isParent = false): string[] => {
    const found = path === '.' ? undefined : place.disk.stat(join(place.repository.topLevel, path));
    if (found) return isParent && found.kind === 'directory' ? [] : [path];
    return path === '.' ? [] : occupant(dirname(path), true);
  };
  const occupied = [
    ...new Set([...differences].flatMap(([path, letter]) => (letter === 'A' ? occupant(path) : []))),
  ];
  const listings = [];
  while (occupied.length > 0) {
    const paths = occupied.splice(0, PATHS_PER_COMMAND);
    const args = ['--literal-pathspecs', 'ls-files', '--others', '-z', '--', ...paths];
    listings.push(await askGit(place, args));
  }
  return listings.join('').split('\0').filter(Boolean);
}

/** Git removes a file and then writes it from the start, so a move that was cut short leaves a beginning. */
async function isPartOf(
  { disk, git, repository }: Workplace,
  commit: string,
  path: string,
): Promise<boolean> {
  const file = join(repository.topLevel, path);
  const kind = disk.stat(file)?.kind;
  if (kind === undefined || kind === 'directory') return true;
  const content = kind === 'link' ? Buffer.from(disk.readLink(file) ?? '') : disk.read(file);
  const args = ['cat-file', '--filters', `${commit}:${path}`];
  const { exitCode, stdout } = await git.run(repository.topLevel, args, { encoding: 'latin1' });
  return exitCode === 0 && stdout.startsWith(content?.toString('latin1') ?? '');
}
