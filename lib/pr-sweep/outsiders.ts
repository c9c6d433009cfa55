// Anyone can comment on a public pull request. An agent that nobody watches is not shown what they wrote.
import { type GitHubSystem, queryGitHubInPart } from '../system/github.ts';
import { ownerAndName } from '../system/github-pulls.ts';
import type { Comment, Feedback, Review } from './record.schema.ts';
import { asksNothing, listItems, omit, rewrite } from './record.ts';

interface Collaborators {
  readonly edges: readonly { readonly permission: string; readonly node: { readonly login: string } }[];
}

/** Takes out the words of everyone who is not known to have write access. Our own login's stay. */
export async function withholdOutsiders(system: GitHubSystem, snapshot: Feedback): Promise<Feedback> {
  const writers = await findWriters(system, snapshot);
  return rewrite(snapshot, (item) => {
    const { kind, node } = item;
    const isTrusted = node.viewerDidAuthor || writers.has(node.author?.login);
    return isTrusted || (kind === 'review' && asksNothing(node)) ? node : omit(item, 'no-write-access', 0);
  });
}

/** A review says whether its author can push. A member or a collaborator may be allowed only to read. */
async function findWriters(system: GitHubSystem, snapshot: Feedback): Promise<Set<string | undefined>> {
  const nodes = listItems(snapshot).flatMap(({ kind, node }) => (kind === 'thread' ? [] : node));
  const loginsOf = (some: readonly (Comment | Review)[]): string[] =>
    some.flatMap(({ author }) => author?.login ?? []);
  const writers = new Set([
    ...loginsOf(nodes.filter(({ authorAssociation }) => authorAssociation === 'OWNER')),
    ...loginsOf(snapshot.reviews.filter(({ authorCanPushToRepository }) => authorCanPushToRepository)),
  ]);
  const reviewers = new Set(loginsOf(snapshot.reviews));
  const insiders = nodes.filter(
    ({ authorAssociation = '', viewerDidAuthor }) =>
      !viewerDidAuthor && ['MEMBER', 'COLLABORATOR'].includes(authorAssociation),
  );
  const unsure = [...new Set(loginsOf(insiders))].filter(
    (login) => !writers.has(login) && !reviewers.has(login),
  );
  return new Set([...writers, ...(unsure.length > 0 ? await askWhoWrites(system, snapshot, unsure) : [])]);
}

/** GitHub answers this only for a login that can push itself. Without an answer, nobody counts. */
async function askWhoWrites(
  system: GitHubSystem,
  { pullRequest: { host, base } }: Feedback,
  logins: readonly string[],
): Promise<string[]> {
  const declared = logins.map((_login, n) => `$login${n}:String!`);
  const fields = logins.map(
    (_login, n) => `who${n}:collaborators(login:$login${n},first:1){edges{permission node{login}}}`,
  );
  const { repository } = await queryGitHubInPart<{ repository: Record<string, Collaborators | null> }>(
    system,
    {
      host,
      query: `query Writers($owner:String!,$name:String!,${declared}){repository(owner:$owner,name:$name){${fields.join(' ')}}}`,
      variables: {
        ...ownerAndName(base.repository),
        ...Object.fromEntries(logins.map((login, n) => [`login${n}`, login])),
      },
    },
  );
  return Object.values(repository ?? {})
    .flatMap((found) => found?.edges ?? [])
    .flatMap(({ permission, node }) =>
      ['ADMIN', 'MAINTAIN', 'WRITE'].includes(permission) ? node.login : [],
    );
}
