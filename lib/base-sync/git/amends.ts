// Git's patch id ignores whitespace, the message and the author, so it cannot tell a commit from an amend of it.

import type { Workplace } from '../../branch/workplace.ts';
import { sha256 } from '../../system/text.ts';
import { commitsBeyond, compare, formerTips } from './history.ts';

const DIFF = ['diff-tree', '--stdin', '--root', '--always', '--patch', '--unified=0', '--no-renames'];
// What differs when the same commit is replayed somewhere else.
const INCIDENTAL = /^($|index \w+\.\.|@@ -\d|\(cherry picked from commit \w+\)$)/;

/** Of commits of `other` whose patch the branch has: those that it has only in another form, and never held itself. */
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

async function digestsOf({ git, repository }: Workplace, commits: string[]): Promise<Map<string, string>> {
  const options = { input: `${commits.join('\n')}\n`, encoding: 'latin1' } as const;
  const text = await git.output(repository.topLevel, [...DIFF, '--format=%x00%H%n%an <%ae>%n%B'], options);
  const entries = `\n${text}`.split('\n\0').map((entry): [string, string] => {
    const [id = '', ...lines] = entry.split('\n');
    return [id, sha256(lines.filter((line) => !INCIDENTAL.test(line)).join('\n'))];
  });
  return new Map(entries);
}
