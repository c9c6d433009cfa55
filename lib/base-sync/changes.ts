// What became of a change, whichever commits carry it: a pick, a squash and a revert all have ids of their own.
// Changed lines only say where to look. A merge that changes nothing is the proof.

import type { Workplace } from '../branch/workplace.ts';
import { askGit } from '../system/git.ts';
import { type Listed, mergeCommits } from './history.ts';

/** The difference between two commits. */
export interface Change {
  readonly from: string;
  readonly to: string;
}

/** How often each line of each file was added, less how often it was removed. */
export type Lines = Map<string, number>;

/** The commits of a base that touch some paths, newest first, and its tip. */
export interface BaseLog {
  readonly tip: string;
  readonly commits: ReadonlyMap<string, Lines>;
}

/** `present` at the tip; `reworked` by later commits after the base took it; or taken and then `reverted`. */
export type Fate = 'absent' | 'present' | 'reworked' | 'reverted';

// A big file is compared by its blob alone, which bounds what is read.
const LOG = [
  ...[
    '--literal-pathspecs',
    '-c',
    'log.follow=false',
    '-c',
    'core.bigFileThreshold=256k',
    'log',
    '--stdin',
    '--format=%x00%H',
    '--root',
  ],
  ...['--patch', '--unified=0', '--full-index', '--no-renames', '--no-relative', '--diff-algorithm=myers'],
  ...['--no-color', '--no-ext-diff', '--no-textconv', '--no-show-signature', '--submodule=short'],
];
// A one-line change shares one of its three entries with a twin that was made on other contents.
const LEAST_SHARE = 1 / 3;
const MOST_SUSPECTS = 5;
const MOST_BASE_COMMITS = 1000;
const NOBODY = Object.fromEntries(
  ['AUTHOR_NAME', 'AUTHOR_EMAIL', 'COMMITTER_NAME', 'COMMITTER_EMAIL'].map((key) => [`GIT_${key}`, 'probe']),
);

/** Whether making the change to that commit would change nothing. */
export async function hasChange(place: Workplace, commit: string, { from, to }: Change): Promise<boolean> {
  // As children of `from`, the two trees merge as a cherry-pick would.
  const standIn = (id: string): Promise<string> =>
    askGit(place, ['commit-tree', '--no-gpg-sign', '-m', id, '-p', from, `${id}^{tree}`], { env: NOBODY });
  const [ours, theirs, tree] = await Promise.all([
    standIn(commit),
    standIn(to),
    askGit(place, ['rev-parse', `${commit}^{tree}`]),
  ]);
  return (await mergeCommits(place, ours, theirs)).tree === tree;
}

/** Whether the holder has that commit's change. A root commit has none. */
export async function hasChangeOf(place: Workplace, holder: string, commit: Listed): Promise<boolean> {
  const change = changeOf(commit);
  return change !== undefined && hasChange(place, holder, change);
}

/** Whether the holder is as if that commit had been reverted. */
export async function hasUndone(place: Workplace, holder: string, commit: Listed): Promise<boolean> {
  const change = changeOf(commit);
  return change !== undefined && hasChange(place, holder, inverse(change));
}

/** Undefined for a root commit. */
export function changeOf({ id, parents: [from] }: Listed): Change | undefined {
  return from === undefined ? undefined : { from, to: id };
}

function inverse({ from, to }: Change): Change {
  return { from: to, to: from };
}

/** `isTaken` says that the base is already known to have had the change. */
export async function findFate(
  place: Workplace,
  { tip, commits }: BaseLog,
  { change, lines, isTaken }: { change: Change; lines: Lines; isTaken: boolean },
): Promise<Fate> {
  const takers = suspects(commits, lines, 1);
  if (takers.length === 0 && !isTaken) return 'absent';
  if (await hasChange(place, tip, change)) return 'present';
  const taker = await findHolder(place, takers, change);
  if (taker === undefined && !isTaken) return 'absent';
  const log = [...commits];
  const takenAt = log.findIndex(([id]) => id === taker);
  const later = taker ? log.slice(0, takenAt) : log;
  const undoer = await findHolder(place, [tip, ...suspects(later, lines, -1)], inverse(change));
  return undoer === undefined ? 'reworked' : 'reverted';
}

async function findHolder(place: Workplace, commits: string[], change: Change): Promise<string | undefined> {
  for (const commit of commits) if (await hasChange(place, commit, change)) return commit;
  return undefined;
}

/** The few commits that make the most of these lines, or with -1 undo them. They keep their order. */
function suspects(commits: Iterable<[string, Lines]>, lines: Lines, sign: 1 | -1): string[] {
  const scored = [...commits].map(([id, theirs]) => ({ id, share: shareOf(lines, theirs, sign) }));
  const alike = scored.filter(({ share }) => share >= LEAST_SHARE);
  const best = alike.toSorted((one, other) => other.share - one.share).slice(0, MOST_SUSPECTS);
  return alike.filter((each) => best.includes(each)).map(({ id }) => id);
}

export function resembles(lines: Lines, others: Lines): boolean {
  return shareOf(lines, others, 1) >= LEAST_SHARE;
}

function shareOf(lines: Lines, others: Lines, sign: 1 | -1): number {
  const [few, many] = lines.size < others.size ? [lines, others] : [others, lines];
  let shared = 0;
  for (const [line, count] of few) if (sign * count * (many.get(line) ?? 0) > 0) shared++;
  return shared && shared / lines.size;
}

export function addLines(total: Lines, more: Iterable<[string, number]> = []): Lines {
  for (const [line, count] of more) {
    const sum = (total.get(line) ?? 0) + count;
    if (sum === 0) total.delete(line);
    else total.set(line, sum);
  }
  return total;
}

/** A merge has none. */
export async function readLines(place: Workplace, commits: readonly string[]): Promise<Map<string, Lines>> {
  return commits.length === 0 ? new Map() : readLog(place, ['--no-walk', '--no-diff-merges'], commits);
}

/** What the base has done since `fork` to the files that these commits change. */
export async function readBaseLog(
  place: Workplace,
  { fork, tip }: { fork: string; tip: string },
  commits: readonly string[],
): Promise<BaseLog> {
  const names = ['diff-tree', '--stdin', '-r', '-z', '--root', '--name-only', '--no-commit-id'];
  const listing = await askGit(place, names, { input: `${commits.join('\n')}\n` });
  const paths = new Set(listing.split('\0').filter((path) => /^[^\n]+$/.test(path)));
  if (paths.size === 0) return { tip, commits: new Map() };
  const options = ['--first-parent', '--diff-merges=first-parent', `--max-count=${MOST_BASE_COMMITS}`];
  return { tip, commits: await readLog(place, options, [tip, `^${fork}`, '--', ...paths]) };
}

async function readLog(
  place: Workplace,
  options: string[],
  input: readonly string[],
): Promise<Map<string, Lines>> {
  const text = await askGit(place, [...LOG, ...options], { input: `${input.join('\n')}\n` });
  const entries = `\n${text}`.split('\n\0').slice(1);
  return new Map(
    entries.map((entry) => [entry.split('\n', 1).join(), addLines(new Map(), parsePatch(entry))]),
  );
}

/** A file's blobs and modes count as lines of it, so that no change is without any. */
function* parsePatch(patch: string): Generator<[string, number]> {
  for (const part of patch.split('\ndiff --git ').slice(1)) {
    const [file, ...rows] = part.split('\n');
    let isInHunk = false;
    for (const row of rows) {
      isInHunk ||= row.startsWith('@@');
      if (isInHunk && /^[+-]/.test(row)) yield [`${file}\n${row.slice(1)}`, row.startsWith('+') ? 1 : -1];
      const [, before, after] = /^index (\w+)\.\.(\w+)/.exec(row) ?? [];
      if (before)
        yield* [
          [`${file} ${before}`, -1],
          [`${file} ${after}`, 1],
        ] satisfies [string, number][];
      const [, age, mode] = /^(old|new) mode (\d+)/.exec(row) ?? [];
      if (mode) yield [`${file} ${mode}`, age === 'new' ? 1 : -1];
    }
  }
}
