// Where a bare `git push` would send a branch, from Git's configuration alone.
import type { GitConfig } from '../system/git.ts';
import { withoutLogin } from '../system/text.ts';

export interface Destination {
  /** What to push to: a remote's name, or a URL, as `gh pr checkout` sets for a fork. */
  readonly remote: string;
  readonly branch: string;
  /** Such as `origin/topic`, with no password in it. */
  readonly name: string;
  /** As configured, before `insteadOf`. */
  readonly url: string;
  /** What to read, to see what a push would find. */
  readonly source: string;
  /** Why no single branch can be pushed to. The rest is then only the likeliest place. */
  readonly obstacle: string | undefined;
}

export interface Upstream {
  readonly remote: string;
  readonly branch: string;
}

const HEADS = 'refs/heads/';

/** The remote branch that `git pull` would take. */
export function findUpstream(config: GitConfig, branch: string): Upstream | undefined {
  const [remote, ref] = ['remote', 'merge'].map((key) => config.get(`branch.${branch}.${key}`)?.at(-1));
  if (!remote || remote === '.' || !ref?.startsWith(HEADS)) return undefined;
  return { remote, branch: ref.slice(HEADS.length) };
}

/** `fallback` is the remote for a repository that has no `origin`, and names no other. */
export function findDestination(config: GitConfig, local: string, fallback = 'origin'): Destination {
  const setting = (key: string): string | undefined => config.get(key)?.at(-1);
  const upstream = findUpstream(config, local);
  const remote =
    setting(`branch.${local}.pushremote`) ??
    setting('remote.pushdefault') ??
    upstream?.remote ??
    (config.has('remote.origin.url') ? 'origin' : fallback);
  const followsUpstream =
    remote === upstream?.remote && /^(upstream|tracking)$/.test(setting('push.default') ?? '');
  const mapped = (config.get(`remote.${remote}.push`) ?? []).flatMap((refspec = '') =>
    mapRef(refspec, local),
  );
  const [ref = HEADS + (followsUpstream ? upstream.branch : local)] = mapped;
  const branch = ref.startsWith(HEADS) ? ref.slice(HEADS.length) : local;

  const pushUrls = config.get(`remote.${remote}.pushurl`);
  const [url = remote, another] = pushUrls ?? config.get(`remote.${remote}.url`) ?? [];
  const obstacles = [
    another !== undefined && `the remote ${remote} pushes to more than one URL`,
    !ref.startsWith(HEADS) && `the remote ${remote} pushes ${local} to ${ref}, which is no branch`,
  ];
  return {
    remote,
    branch,
    name: `${withoutLogin(remote)}/${branch}`,
    url,
    source: pushUrls ? url : remote,
    obstacle: obstacles.find(Boolean) || undefined,
  };
}

/** The full name to which a refspec sends the branch, if it is about that branch. */
function mapRef(refspec: string, local: string): string[] {
  const [from = '', to = ''] = refspec.replace(/^\+/, '').split(':');
  const ref = HEADS + local;
  const [before = '', after] = from.split('*');
  const matches =
    after === undefined
      ? ['HEAD', '@', local, ref].includes(from)
      : ref.startsWith(before) && ref.endsWith(after);
  if (!matches) return [];
  const target = to.replace('*', () => ref.slice(before.length, ref.length - (after?.length ?? 0))) || ref;
  return [target.startsWith('refs/') ? target : HEADS + target];
}
