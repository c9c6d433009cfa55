// Whether a fixer has resolved a conflict. The files and the index decide, whatever it exited with.
import { join } from 'node:path';
import type { Workplace } from '../../branch/workplace.ts';
import type { Repository } from '../../system/git.ts';
import { listPaths, readWorktree } from '../../system/git-status.ts';
import { sha256 } from '../../system/text.ts';
import { runGit } from '../git.ts';
import type { Pass } from '../pass.ts';
import type { Pause } from '../run.schema.ts';
import { IN_SCRATCH } from './scratch.ts';

const MARKER = /^(?:[<>|]{7,}(?: .*)?|={7})$/gm;
const ABSENT = 'absent';

export async function describePause(place: Workplace, scratch: Repository, commit: string): Promise<Pause> {
  const { head, changes } = await readWorktree(place, scratch);
  const paths = changes.filter(({ kind }) => kind === 'unmerged').map(({ path }) => path);
  const stamps = paths.map((path) => stampOf(place, scratch, path));
  const others = await digestOtherEntries(place, scratch, paths);
  return { commit, parent: head ?? commit, paths, stamps, others, resolved: false };
}

/** Says what is wrong, in words that the next round's fixer is given too. */
export async function judgeResolution(
  pass: Pass,
  scratch: Repository,
  pause: Pause,
): Promise<string | undefined> {
  const { place } = pass;
  const { changes } = await readWorktree(place, scratch);
  const conflicted = new Set(pause.paths);
  const strays = changes.filter(({ path, kind }) => kind !== 'staged' && !conflicted.has(path));
  if (strays.length > 0)
    return `files without a conflict were changed: ${listPaths(strays.map(({ path }) => path))}`;
  if ((await digestOtherEntries(place, scratch, pause.paths)) !== pause.others)
    return 'changes to files without a conflict were staged';

  // A binary or deleted file has no markers, so being left alone must not pass for being resolved.
  const unmerged = new Set(changes.filter(({ kind }) => kind === 'unmerged').map(({ path }) => path));
  const isUntouched = (path: string, stamp: string | undefined): boolean =>
    unmerged.has(path) && stamp !== ABSENT && stamp === stampOf(place, scratch, path);
  const untouched = pause.paths.filter((path, index) => isUntouched(path, pause.stamps[index]));
  if (untouched.length > 0) return `conflicts were left alone: ${listPaths(untouched)}`;
  for (const path of pause.paths)
    if (await hasMarkers(place, scratch, pause, path)) return `conflict markers remain in ${path}`;

  await stage(pass, scratch, pause);
  const staged = await place.git.output(scratch.topLevel, ['diff-index', '--cached', pause.parent, '--']);
  return staged === '' ? 'the resolution keeps nothing of the commit' : undefined;
}

export function stage(pass: Pass, { topLevel }: Repository, { paths }: Pause): Promise<void> {
  const input = paths.map((path) => `${path}\0`).join('');
  return runGit(pass, [...IN_SCRATCH, 'update-index', '--add', '--remove', '-z', '--stdin'], {
    scratch: topLevel,
    input,
  });
}

function stampOf({ disk }: Workplace, { topLevel }: Repository, path: string): string {
  const found = disk.stat(join(topLevel, path));
  return found ? `${found.inode}:${found.size}:${found.modifiedNs}` : ABSENT;
}

async function digestOtherEntries(
  { git }: Workplace,
  { topLevel }: Repository,
  paths: string[],
): Promise<string> {
  const conflicted = new Set(paths);
  const entries = (await git.output(topLevel, ['ls-files', '--stage', '-z'])).split('\0');
  return sha256(entries.filter((entry) => !conflicted.has(entry.slice(entry.indexOf('\t') + 1))).join('\0'));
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
