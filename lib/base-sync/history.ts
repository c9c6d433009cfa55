// Questions about commits. They use plumbing, whose output no setting of the user's can change.

import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { askGit } from '../system/git.ts';
import { sha256 } from '../system/text.ts';
import type { PickedCommit } from './run.schema.ts';

export interface Comparison {
  /** What a rebase would replay, oldest first. */
  readonly picks: PickedCommit[];
  /** The ids of the picks whose patch the tip has too. */
  readonly shared: ReadonlySet<string>;
  readonly merges: string[];
  /** How many of the tip's commits the head lacks. */
  readonly behind: number;
  /** They have an ancestor in common. */
  readonly related: boolean;
  /** Undefined when head and tip are the same commit. */
  readonly tipTree: string | undefined;
}

interface Listed extends PickedCommit {
  /** `=` if the other side has the same patch, and `-` for an ancestor of both. */
  readonly mark: string;
  readonly tree: string;
  readonly parents: string[];
}

const FIELDS = ['%m', '%H', '%T', '%P', '%an <%ae>', '%aI', '%s'];
const DIFF = ['diff-tree', '--stdin', '--root', '--always', '--patch', '--unified=0', '--no-renames'];
// What differs when the same commit is replayed somewhere else.
const INCIDENTAL = /^($|index \w+\.\.|@@ -\d|\(cherry picked from commit \w+\)$)/;

/** How a head stands to a tip, from one walk of both. */
export async function compare(place: Workplace, head: string, tip: string): Promise<Comparison> {
  const format = ['--no-commit-header', '--encoding=UTF-8', `--format=${FIELDS.join('%x00')}`];
  const walk = ['--cherry-mark', '--boundary', '--topo-order', ...format, `${tip}...${head}`];
  const listed = (await revList(place, walk)).map(parseCommit);
  const apart = listed.filter(({ mark }) => mark !== '-');
  // Children come before their parents, so this set has a commit of the head's by the time it is met.
  const reached = new Set([head]);
  for (const { id, parents } of apart) if (reached.has(id)) for (const parent of parents) reached.add(parent);
  const own = apart.filter(({ id }) => reached.has(id)).reverse();
  const picks = own.filter(({ parents }) => parents.length < 2);
  return {
    picks: picks.map(({ id, author, date, subject }) => ({ id, author, date, subject })),
    shared: new Set(picks.filter(({ mark }) => mark === '=').map(({ id }) => id)),
    merges: own.filter(({ parents }) => parents.length > 1).map(({ id }) => id),
    behind: apart.length - own.length,
    related: head === tip || apart.length < listed.length,
    tipTree: listed.find(({ id }) => id === tip)?.tree,
  };
}

function parseCommit(line: string): Listed {
  const [mark = '', id = '', tree = '', parents = '', author = '', date = '', subject = ''] =
    line.split('\0');
  return { mark, id, tree, parents: parents.split(' '), author, date, subject };
}

/** The commits of `other` that `head` has neither as they are nor as a patch, newest first. */
export function missingFrom(place: Workplace, head: string, other: string): Promise<string[]> {
  return revList(place, ['--cherry-pick', '--right-only', `${head}...${other}`]);
}

/** The commits of `head` that none of the others reaches, newest first. */
export function commitsBeyond(place: Workplace, head: string, others: readonly string[]): Promise<string[]> {
  return revList(place, ['--ignore-missing', '--stdin', head], others.map((other) => `^${other}\n`).join(''));
}

/** Where a branch has stood, as far as its reflog remembers. */
function formerTips(place: Workplace, branch: string): Promise<string[]> {
  return revList(place, ['--walk-reflogs', `refs/heads/${branch}`]);
}

/** The tree that merging two commits would give. Undefined for a conflict or unrelated histories. */
export async function mergedTree(place: Workplace, one: string, other: string): Promise<string | undefined> {
  const args = ['merge-tree', '--write-tree', '--no-messages', one, other];
  const outcome = await place.git.run(place.repository.topLevel, args);
  if (/^usage: git merge-tree|unknown rev --write-tree/m.test(outcome.stderr))
    throw new Refusal('old-git', 'fm-base-sync needs Git 2.38 or later; nothing was rebased');
  return outcome.exitCode === 0 ? outcome.stdout.trim() : undefined;
}

async function revList(place: Workplace, args: string[], input?: string): Promise<string[]> {
  return (await askGit(place, ['rev-list', ...args, '--'], { input })).split('\n').filter(Boolean);
}

/**
 * Of commits of `other` whose patch the branch has: those that it has only in another form, and never held itself.
 * Git's patch id ignores whitespace, the message and the author, so it cannot tell a commit from an amend of it.
 */
export async function findAmended(
  place: Workplace,
  { branch, head }: { branch: string; head: string },
  other: string,
  commits: readonly string[],
): Promise<string[]> {
  if (commits.length === 0) return [];
  const { shared } = await compare(place, head, other);
  const digests = await digestsOf(place, [...shared, ...commits]);
  const ours = new Set([...shared].map((id) => digests.get(id)));
  // An amend that was made here is in the reflog, and a push is meant to publish it.
  const neverHeld = new Set(await commitsBeyond(place, other, [head, ...(await formerTips(place, branch))]));
  return commits.filter((id) => neverHeld.has(id) && !ours.has(digests.get(id)));
}

async function digestsOf(place: Workplace, commits: string[]): Promise<Map<string, string>> {
  const options = { input: `${commits.join('\n')}\n`, encoding: 'latin1' } as const;
  const text = await askGit(place, [...DIFF, '--format=%x00%H%n%an <%ae>%n%B'], options);
  const entries = `\n${text}`.split('\n\0').map((entry): [string, string] => {
    const [id = '', ...lines] = entry.split('\n');
    return [id, sha256(lines.filter((line) => !INCIDENTAL.test(line)).join('\n'))];
  });
  return new Map(entries);
}
