// Which base a branch is on. A wrong one would have another branch's commits pushed as its own, so a base that is
// only a guess has to fit the branch's history.
import { findDestination, findUpstream, type Upstream } from '../branch/destination.ts';
import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { askGit } from '../system/git.ts';
import {
  isSameRepository,
  parsePullRequestUrl,
  parseRemoteUrl,
  readPullRequest,
} from '../system/github-pulls.ts';
import { listCommits } from './history.ts';
import type { Access, OnBranch } from './pass.ts';
import { readPast, readReflog } from './past.ts';
import type { Run } from './run.schema.ts';
import { destinationOf, readInstruction, requireRemote } from './settings.ts';
import { baseName, describeCommits, identityOf, type RunAim } from './state/run.ts';
import { readRunsOfBranch } from './store.ts';

export interface AimRequest {
  readonly base?: string;
  readonly remote?: string;
  readonly pr?: string;
  /** An absolute path. */
  readonly instructionFile?: string;
}

/** Without a base, it is at the remote's default branch. */
export type Aim = Omit<RunAim, 'base'> & { readonly base: string | undefined };

interface PullBase {
  readonly url: string;
  readonly base: string;
  /** Those of our remotes that are known to be its repository. */
  readonly remotes: readonly string[];
}

/** The last run of this branch in any worktree, and not of an earlier branch that had the same name. */
export async function findEarlierRun(place: Workplace, branch: string): Promise<Run | undefined> {
  const runs = readRunsOfBranch(place, branch);
  if (runs.length === 0) return undefined;
  const held = new Set((await readReflog(place, `refs/heads/${branch}`)).map(({ id }) => id));
  const lastStart = ({ passes }: Run): number => Date.parse(passes.at(-1)?.started_at ?? '') || 0;
  const order = (one: Run, other: Run): number =>
    one.worktree === other.worktree ? one.ordinal - other.ordinal : lastStart(one) - lastStart(other);
  return runs
    .filter(({ head }) => held.size === 0 || held.has(head))
    .sort(order)
    .at(-1);
}

/** What is not given stays as the branch's last run had it, so that a plain `run` never changes the base. */
export async function chooseAim(
  access: Access,
  request: AimRequest,
  { branch }: OnBranch,
  earlier: Run | undefined,
): Promise<{ aim: Aim; isCertain: boolean }> {
  const { place, settings } = access;
  const instruction_file = request.instructionFile ?? earlier?.instruction_file ?? null;
  readInstruction(place, instruction_file);
  const pr = request.pr ?? place.owner?.pr ?? earlier?.pr ?? null;
  const known = request.base ?? earlier?.base;
  const pull = await readPullBase(access, { pr, branch }).catch((error) => {
    // A run that knows its base and pushes nothing can do without GitHub.
    if (error instanceof Refusal && known !== undefined && !settings.push) return undefined;
    throw error;
  });
  const tracked = known === undefined && !pull ? await findTrackedBase(access, branch) : undefined;
  const base = known ?? pull?.base ?? tracked?.branch;
  const remote = request.remote ?? earlier?.remote ?? pull?.remotes[0] ?? tracked?.remote ?? 'origin';
  requireRemote(settings, remote);
  const aim = { remote, base, branch, pr, instruction_file };
  // Somebody who is about to point the pull request at another base may rebase onto that first.
  const mismatch =
    pull && base && (settings.push || !request.base) && describeMismatch(pull, { remote, base });
  if (mismatch) {
    const remedy = `change the pull request's base, or follow it with --base ${pull.base}${pull.remotes[0] ? ` --remote ${pull.remotes[0]}` : ''}`;
    throw new Refusal('other-base', `${mismatch}; nothing was changed, ${remedy}`);
  }
  return { aim, isCertain: request.base !== undefined || pull !== undefined };
}

/** Asked again before a push, since a pull request can be given another base at any time. */
export async function findOtherBase(access: Access, run: Run): Promise<string | undefined> {
  const pull = await readPullBase(access, run);
  return pull && describeMismatch(pull, run);
}

function describeMismatch(pull: PullBase, aim: Pick<Run, 'remote' | 'base'>): string | undefined {
  const remote = pull.remotes.includes(aim.remote) ? aim.remote : (pull.remotes[0] ?? aim.remote);
  if (pull.base === aim.base && remote === aim.remote) return undefined;
  return `the branch follows ${baseName(aim)}, but ${pull.url} is into ${baseName({ remote, base: pull.base })}`;
}

/** Undefined without a pull request, and for that of another branch, as a task's can be. */
async function readPullBase(
  { place, settings }: Access,
  { pr, branch }: Pick<Run, 'pr' | 'branch'>,
): Promise<PullBase | undefined> {
  const address = pr === null ? undefined : parsePullRequestUrl(pr);
  if (address === undefined) return undefined;
  const { url, baseRefName, headRefName } = await readPullRequest(place, address);
  const names = [
    branch,
    findDestination(settings.config, branch).branch,
    findUpstream(settings.config, branch)?.branch,
  ];
  if (!names.includes(headRefName)) return undefined;
  const remotes = [...settings.remotes].flatMap(([name, remoteUrl]) => {
    const hosted = parseRemoteUrl(remoteUrl);
    return hosted && isSameRepository(hosted, address) ? name : [];
  });
  return { url, base: baseRefName, remotes };
}

/** As for `git rebase`, an upstream is the base, unless it is where the branch itself is kept. */
async function findTrackedBase({ place, settings }: Access, branch: string): Promise<Upstream | undefined> {
  const upstream = findUpstream(settings.config, branch);
  if (upstream === undefined || !settings.remotes.has(upstream.remote)) return undefined;
  if ([branch, findDestination(settings.config, branch).branch].includes(upstream.branch)) return undefined;
  const [theirs, ours] = await Promise.all([
    readReflog(place, `refs/remotes/${upstream.remote}/${upstream.branch}`),
    readReflog(place, `refs/heads/${branch}`),
  ]);
  const pushed = new Set(theirs.filter(({ action }) => action === 'update by push').map(({ id }) => id));
  // The oldest entry is where the branch began.
  return ours.slice(0, -1).some(({ id }) => pushed.has(id)) ? undefined : upstream;
}

/** Refuses a branch that stands on commits of another, unless an earlier run has already taken them for its own. */
export async function requireOwnBase(
  { place, settings }: Access,
  aim: RunAim,
  { head, tip, earlier }: { head: string; tip: string | undefined; earlier: Run | undefined },
): Promise<void> {
  const to = destinationOf(settings, aim);
  const { made, allBaseTips } = await readPast(place, aim, to);
  const accepted = [tip, earlier?.head, ...allBaseTips].filter((id) => id !== undefined);
  const received = (await listCommits(place, [head], accepted)).filter((each) => !made.has(identityOf(each)));
  if (received[0] === undefined) return;
  const listing = [
    'for-each-ref',
    '--format=%(refname:lstrip=2)',
    '--contains',
    received[0].id,
    'refs/remotes/',
  ];
  const isAnother = (name: string): boolean =>
    name !== '' && ![aim.branch, to.branch, 'HEAD'].includes(name.slice(name.indexOf('/') + 1));
  const other = (await askGit(place, listing)).split('\n').find(isAnother);
  if (other === undefined) return;
  const problem = `${aim.branch} has ${describeCommits(received.slice(0, 1))} from ${other}, which ${baseName(aim)} lacks`;
  throw new Refusal(
    'unclear-base',
    `${problem}; nothing was changed, say once which is its base with --base (and --remote)`,
  );
}
