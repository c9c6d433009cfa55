import { join } from 'node:path';
import type { Workplace } from '../../branch/workplace.ts';
import { isSpent } from '../../custody/budget.ts';
import { askGit, type Repository } from '../../system/git.ts';
import { type FileChange, listPaths, readWorktree } from '../../system/git-status.ts';
import { sha256 } from '../../system/text.ts';
import { endRound, runFixer, setAside } from '../commands.ts';
import { runGit } from '../git.ts';
import type { Pass } from '../pass.ts';
import type { Pause } from '../run.schema.ts';
import { operationOf, short } from '../state/run.ts';
import { conflictBudget } from '../state/verdicts.ts';
import { IN_SCRATCH, inspectScratch, runRebase, startRebase } from './scratch.ts';

// Takes a rebase that is paused at a conflict one step on.

export type ConflictStep =
  { readonly finished: boolean } | { readonly givenUp: string; readonly pause: Pause };

export async function stepThroughConflict(
  pass: Pass,
  scratch: Repository,
  commit: string,
): Promise<ConflictStep> {
  const { journal, settings } = pass;
  const { pause: saved, adopted } = operationOf(journal.run);
  const pause = saved?.commit === commit ? saved : await describePause(pass.place, scratch, commit);
  if (pause.resolved || (adopted && pause.paths.length === 0))
    return { finished: await continueRebase(pass, scratch, pause) };
  // Git stopped here for another reason than a conflict, and would go on without the commit.
  if (pause.paths.length === 0) return { finished: await startRebase(pass) };

  const conflict = `${short(commit)} conflicts with the base in ${listPaths(pause.paths, 50)}`;
  const lastError = journal.run.rebase_fixes.findLast(({ stop }) => stop === commit)?.error;
  if (settings.fixer === undefined) return { givenUp: `${conflict}, and no fixer is configured`, pause };
  if (isSpent(conflictBudget(journal.run, commit)))
    return {
      givenUp: `${conflict}, and the fixer has no round left${lastError ? ` (${lastError})` : ''}`,
      pause,
    };
  await fixConflict(pass, scratch, pause, settings.fixer, lastError ? `${conflict}\n${lastError}` : conflict);
  return { finished: false };
}

async function fixConflict(
  pass: Pass,
  scratch: Repository,
  pause: Pause,
  command: string,
  output: string,
): Promise<void> {
  const { place, journal } = pass;
  const { commit, paths } = pause;
  const { code, log } = await runFixer(pass, {
    kind: 'conflict',
    command,
    directory: scratch.topLevel,
    paths,
    output,
    spend(run, round): void {
      const operation = Object.assign(operationOf(run), { pause });
      run.rebase_fixes.push({ operation: operation.id, stop: commit, paths, ...round });
    },
  });
  // A fixer may have driven the rebase itself. Then the state that it left decides, on the next step.
  const now = await inspectScratch(place, journal.run);
  if (now.phase !== 'paused' || now.commit !== commit)
    return journal.save((run) => endRound(run, 'conflict'));
  const problem = code === null ? 'the fixer timed out' : await judgeResolution(pass, scratch, pause, log);
  journal.save((run) => {
    endRound(run, 'conflict', problem);
    operationOf(run).pause = { ...pause, resolved: problem === undefined };
  });
}

async function continueRebase(pass: Pass, scratch: Repository, pause: Pause): Promise<boolean> {
  await stage(pass, scratch, pause.paths);
  const { changes } = await readWorktree(pass.place, scratch);
  // Left to `rebase --continue`, the message would lose each line that starts with #.
  const commit = ['commit', '--quiet', '--allow-empty-message', '--reuse-message', pause.commit];
  if (changes.some(({ kind }) => kind === 'staged'))
    await runGit(pass, [...IN_SCRATCH, ...commit], { scratch: scratch.topLevel });
  return runRebase(pass, ['--continue']);
}

// Whether a fixer has resolved a conflict. The files and the index decide, whatever it exited with.

const MARKER = /^(?:[<>|]{7,}(?: .*)?|={7})$/gm;
const ABSENT = 'absent';

async function describePause(place: Workplace, scratch: Repository, commit: string): Promise<Pause> {
  const { head, changes } = await readWorktree(place, scratch);
  const paths = changes.filter(({ kind }) => kind === 'unmerged').map(({ path }) => path);
  const parent = head ?? commit;
  const stamps = paths.map((path) => stampOf(place, scratch, path));
  const others = await digestOtherEntries(
    place,
    scratch,
    await findOpenPaths(place, { commit, parent, paths }),
  );
  return { commit, parent, paths, stamps, others, resolved: false };
}

/** Says what is wrong, in words that the next round's fixer is given too. */
async function judgeResolution(
  pass: Pass,
  scratch: Repository,
  pause: Pause,
  log: string | null,
): Promise<string | undefined> {
  const { place } = pass;
  const { changes } = await readWorktree(place, scratch);
  const pathsOf = (kind: FileChange['kind']): string[] =>
    changes.flatMap((each) => (each.kind === kind ? each.path : []));
  const open = await findOpenPaths(place, pause);
  const strays = pathsOf('unstaged').filter((path) => !open.has(path));
  if (strays.length > 0) return `files without a conflict were changed: ${listPaths(strays)}`;
  // A pause that was saved by 0.1.0 spared only the conflicted paths.
  const digests = [open, new Set(pause.paths)].map((spared) => digestOtherEntries(place, scratch, spared));
  if (!(await Promise.all(digests)).includes(pause.others))
    return 'changes to files without a conflict were staged';

  // A binary or deleted file has no markers, so being left alone must not pass for being resolved.
  const unmerged = new Set(pathsOf('unmerged'));
  const isUntouched = (path: string, stamp: string | undefined): boolean =>
    unmerged.has(path) && stamp !== ABSENT && stamp === stampOf(place, scratch, path);
  const untouched = pause.paths.filter((path, index) => isUntouched(path, pause.stamps[index]));
  if (untouched.length > 0) return `conflicts were left alone: ${listPaths(untouched)}`;
  const edited = [...new Set([...pause.paths, ...pathsOf('unstaged')])];
  for (const path of edited)
    if (await hasMarkers(place, scratch, pause, path)) return `conflict markers remain in ${path}`;

  const created = pathsOf('untracked').filter((path) => !edited.includes(path));
  setAside(pass, created, scratch.topLevel, log);
  await stage(pass, scratch, edited);
  const staged = await place.git.output(scratch.topLevel, ['diff-index', '--cached', pause.parent, '--']);
  return staged === '' ? 'the resolution keeps nothing of the commit' : undefined;
}

/** Code can have moved to any file that the commit or the base changed, so a fix may belong in one of those. */
async function findOpenPaths(
  place: Workplace,
  { commit, parent, paths }: Pick<Pause, 'commit' | 'parent' | 'paths'>,
): Promise<Set<string>> {
  const list = (...commits: string[]): Promise<string> =>
    askGit(place, ['diff-tree', '-r', '-z', '--root', '--name-only', '--no-commit-id', ...commits]);
  const listings = await Promise.all([list(commit), list(commit, parent)]);
  return new Set([...paths, ...listings.flatMap((listing) => listing.split('\0'))]);
}

/** A scratch has no submodule checked out, so one that is still unmerged takes the commit's version. */
async function stage(pass: Pass, { topLevel }: Repository, paths: readonly string[]): Promise<void> {
  const { git, disk } = pass.place;
  const entries = await git.output(topLevel, ['ls-files', '--stage', '-z']);
  const links = [...entries.matchAll(/(?<=^|\0)160000 (\w+) (\d)\t([^\0]+)/g)].filter(
    ([, , , path = '']) => paths.includes(path) && disk.stat(join(topLevel, path))?.kind === 'directory',
  );
  // Of a path's entries the last one stays, and Git lists the commit's side last.
  const chosen = links.map(([, id, , path]) => `160000 ${id} 0\t${path}\0`).join('');
  const files = paths.filter((path) => !links.some((link) => link[3] === path));
  const update = (args: string[], input: string): Promise<void> =>
    runGit(pass, [...IN_SCRATCH, 'update-index', '-z', ...args], { scratch: topLevel, input });
  if (chosen !== '') await update(['--index-info'], chosen);
  await update(['--add', '--remove', '--stdin'], files.map((path) => `${path}\0`).join(''));
}

function stampOf({ disk }: Workplace, { topLevel }: Repository, path: string): string {
  const found = disk.stat(join(topLevel, path));
  return found ? `${found.inode}:${found.size}:${found.modifiedNs}` : ABSENT;
}

async function digestOtherEntries(
  { git }: Workplace,
  { topLevel }: Repository,
  open: ReadonlySet<string>,
): Promise<string> {
  const entries = (await git.output(topLevel, ['ls-files', '--stage', '-z'])).split('\0');
  return sha256(entries.filter((entry) => !open.has(entry.slice(entry.indexOf('\t') + 1))).join('\0'));
}

/** A line that either side of the conflict already had, such as a heading's underline, is not a marker. */
async function hasMarkers(
  { disk, git }: Workplace,
  { topLevel }: Repository,
  pause: Pause,
  path: string,
): Promise<boolean> {
  const file = join(topLevel, path);
  const found = disk.stat(file)?.kind === 'file' && disk.read(file)?.toString().match(MARKER);
  if (!found) return false;
  const sides = await Promise.all(
    [pause.parent, pause.commit].map((side) => git.run(topLevel, ['cat-file', 'blob', `${side}:${path}`])),
  );
  const known = new Set(sides.flatMap(({ stdout }) => stdout.match(MARKER) ?? []));
  return found.some((line) => !known.has(line));
}
