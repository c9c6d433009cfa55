// Questions about commits. They use plumbing, whose output no setting of the user's can change.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { askGit } from '../system/git.ts';
import { outputOf } from '../system/programs.ts';
import { sha256 } from '../system/text.ts';
import type { PickedCommit } from './run.schema.ts';

export interface Listed extends PickedCommit {
  readonly tree: string;
  readonly parents: readonly string[];
}

export interface Comparison {
  /** What the head has and the tip lacks, oldest first. */
  readonly commits: Listed[];
  /** The ids of those whose patch the tip has too. */
  readonly shared: ReadonlySet<string>;
  /** How many of the tip's commits the head lacks. */
  readonly behind: number;
  /** They have an ancestor in common. */
  readonly related: boolean;
  /** Undefined when head and tip are the same commit. */
  readonly tipTree: string | undefined;
}

const FIELDS = ['%m', '%H', '%T', '%P', '%an <%ae>', '%aI', '%s'];
const FORMAT = ['--no-commit-header', '--encoding=UTF-8', '--topo-order', `--format=${FIELDS.join('%x00')}`];
const DIFF = ['diff-tree', '--stdin', '--root', '--always', '--patch', '--unified=0', '--no-renames'];
// What differs when the same commit is replayed somewhere else.
const INCIDENTAL = /^($|index \w+\.\.|@@ -\d|\(cherry picked from commit \w+\)$)/;

/** How a head stands to a tip, from one walk of both. */
export async function compare(place: Workplace, head: string, tip: string): Promise<Comparison> {
  const listed = (await revList(place, ['--cherry-mark', '--boundary', ...FORMAT, `${tip}...${head}`])).map(
    parseCommit,
  );
  const apart = listed.filter(({ mark }) => mark !== '-').reverse();
  const commits = ancestryOf(head, apart);
  return {
    commits,
    shared: new Set(commits.filter(({ mark }) => mark === '=').map(({ id }) => id)),
    behind: apart.length - commits.length,
    related: head === tip || apart.length < listed.length,
    tipTree: listed.find(({ id }) => id === tip)?.tree,
  };
}

/** Of commits that are listed oldest first: that one, and its ancestors. */
export function ancestryOf<T extends Listed>(last: string, commits: readonly T[]): T[] {
  const reached = new Set([last]);
  for (const { id, parents } of commits.toReversed())
    if (reached.has(id)) for (const parent of parents) reached.add(parent);
  return commits.filter(({ id }) => reached.has(id));
}

/** What these heads reach and the others do not, oldest first. A commit that Git has forgotten is passed over. */
export async function listCommits(
  place: Workplace,
  heads: readonly string[],
  others: readonly string[],
  newest = -1,
): Promise<Listed[]> {
  if (heads.every((head) => others.includes(head))) return [];
  const input = [...heads, ...others.map((other) => `^${other}`), ''].join('\n');
  const args = [...FORMAT, `--max-count=${newest}`, '--ignore-missing', '--stdin'];
  return (await revList(place, args, input)).map(parseCommit).reverse();
}

/** `mark` is `=` if the other side of a comparison has the same patch, and `-` for an ancestor of both. */
function parseCommit(line: string): Listed & { readonly mark: string } {
  const [mark = '', id = '', tree = '', parents = '', author = '', date = '', subject = ''] =
    line.split('\0');
  return { mark, id, tree, parents: parents.split(' ').filter(Boolean), author, date, subject };
}

/** One at a time, since each test runs Git. */
export async function commitsWhere(
  commits: readonly Listed[],
  test: (commit: Listed) => Promise<boolean>,
): Promise<Listed[]> {
  const found = [];
  for (const commit of commits) if (await test(commit)) found.push(commit);
  return found;
}

/** As a run stores them. A merge is never replayed. */
export function picksOf(commits: readonly Listed[]): PickedCommit[] {
  return commits.flatMap(({ id, author, date, subject, parents }) =>
    parents.length > 1 ? [] : { id, author, date, subject },
  );
}

/** The commits of `other` that `head` has neither as they are nor as a patch, newest first. */
export function missingFrom(place: Workplace, head: string, other: string): Promise<string[]> {
  return revList(place, ['--cherry-pick', '--right-only', `${head}...${other}`]);
}

/** The commits of `head` that none of the others reaches, newest first. */
export function commitsBeyond(place: Workplace, head: string, others: readonly string[]): Promise<string[]> {
  return revList(place, ['--ignore-missing', '--stdin', head], others.map((other) => `^${other}\n`).join(''));
}

/** The tree that merging two commits would give, or the paths that conflict. Unrelated histories have neither. */
export async function mergeCommits(
  { git, repository }: Workplace,
  one: string,
  other: string,
): Promise<{ tree: string | undefined; paths: string[] }> {
  const args = ['merge-tree', '--write-tree', '--no-messages', '--name-only', '-z', one, other];
  const outcome = await git.run(repository.topLevel, args);
  if (/^usage: git merge-tree|unknown rev --write-tree/m.test(outcome.stderr))
    throw new Refusal('old-git', 'fm-base-sync needs Git 2.38 or later; nothing was rebased');
  const isAnswer = outcome.exitCode === 1 || outcome.stderr.includes('unrelated histories');
  const [tree, ...paths] = (isAnswer ? outcome.stdout : outputOf('git', outcome)).split('\0').filter(Boolean);
  return { tree: isAnswer ? undefined : tree, paths };
}

async function revList(place: Workplace, args: string[], input?: string): Promise<string[]> {
  return (await askGit(place, ['rev-list', ...args, '--'], { input })).split('\n').filter(Boolean);
}

/** Equal for two commits with the same author, message and changed lines. */
export async function digestsOf(place: Workplace, commits: readonly Listed[]): Promise<Map<string, string>> {
  const options = { input: commits.map(({ id }) => `${id}\n`).join(''), encoding: 'latin1' } as const;
  const text = await askGit(place, [...DIFF, '--format=%x00%H%n%an <%ae>%n%B'], options);
  const entries = `\n${text}`.split('\n\0').map((entry): [string, string] => {
    const [id = '', ...lines] = entry.split('\n');
    return [id, sha256(lines.filter((line) => !INCIDENTAL.test(line)).join('\n'))];
  });
  return new Map(entries);
}
