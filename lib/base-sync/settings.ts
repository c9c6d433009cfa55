// What a run is told by its user: the settings, and the instruction that says what the branch is for.
import { type Destination, findDestination } from '../branch/destination.ts';
import { badSetting, ToolSettings } from '../branch/settings.ts';
import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { type GitConfig, readGitConfig } from '../system/git.ts';
import { sha256 } from '../system/text.ts';
import { briefPath } from '../task/paths.ts';
import { findTask } from '../task/task.ts';
import type { CheckName, Run } from './run.schema.ts';
import type { PassFacts } from './state/episodes.ts';
import { baseName, type RemoteView, type RunAim } from './state/run.ts';

export interface SyncSettings {
  /** A check that is not configured has no commands. */
  readonly checks: Readonly<Record<CheckName, string[]>>;
  readonly fixer: string | undefined;
  readonly push: boolean;
  readonly closeIntegrated: boolean;
  readonly limits: Run['limits'];
  readonly timeoutMs: number;
  /** The URL of each remote, as configured. */
  readonly remotes: ReadonlyMap<string, string>;
  readonly config: GitConfig;
}

const KEYS = [
  'gate',
  'e2e',
  'review',
  'fixer',
  'push',
  'closeIntegrated',
  'conflictRounds',
  'reviewRounds',
  'gateFixRounds',
  'timeout',
] as const;

const MAX_INSTRUCTION_BYTES = 4 * 1024 * 1024;
const MAX_ROUNDS = 100;
const MAX_TIMEOUT_SECONDS = 7 * 24 * 3600;

export async function readSettings({ git, repository }: Workplace): Promise<SyncSettings> {
  const config = await readGitConfig(git, repository);
  const settings = new ToolSettings<(typeof KEYS)[number]>(config, 'fm-base-sync');
  settings.requireOnly(KEYS);
  return {
    // A blank command would pass without checking anything.
    checks: {
      review: settings.texts('review').slice(-1).filter(Boolean),
      e2e: settings.texts('e2e').filter(Boolean),
      gate: settings.texts('gate').filter(Boolean),
    },
    fixer: settings.texts('fixer').at(-1) || undefined,
    push: settings.flag('push'),
    closeIntegrated: settings.flag('closeIntegrated'),
    limits: {
      conflict: settings.count('conflictRounds', 3, 0, MAX_ROUNDS),
      review: settings.count('reviewRounds', 3, 1, MAX_ROUNDS),
      gate: settings.count('gateFixRounds', 1, 0, MAX_ROUNDS),
    },
    timeoutMs: settings.count('timeout', 1800, 1, MAX_TIMEOUT_SECONDS) * 1000,
    remotes: new Map([...config].flatMap(remoteIn)),
    config,
  };
}

export function hasGate({ checks }: SyncSettings): boolean {
  return checks.gate.length > 0;
}

/** Without a gate nothing is verified, and so nothing is pushed. */
export function settingsForRun(settings: SyncSettings, allowUnverified = false): SyncSettings {
  if (hasGate(settings)) return settings;
  if (allowUnverified) return { ...settings, checks: { review: [], e2e: [], gate: [] }, push: false };
  const remedy =
    "add one, such as `git config fm-base-sync.gate 'make test'`, or only rebase with --allow-unverified";
  throw badSetting(`no gate is configured; ${remedy}`);
}

/** It refuses only what would be pushed. */
export function destinationOf(
  { config, push }: SyncSettings,
  { remote, base, branch }: Pick<Run, 'remote' | 'branch'> & { readonly base: string | undefined },
): Destination {
  const to = findDestination(config, branch, remote);
  const isBase = to.remote === remote && to.branch === base;
  const obstacle = isBase ? `\`git push\` would send ${branch} to its base, ${to.name}` : to.obstacle;
  if (obstacle === undefined || !push) return to;
  throw new Refusal(
    'no-destination',
    `${obstacle}; nothing was changed, mend that or turn fm-base-sync.push off`,
  );
}

/** A finished run answers for a later `run` only while all of this is unchanged. */
export function basisOf(settings: SyncSettings, aim: RunAim, head: string, remote: RemoteView): string {
  const { checks, push, closeIntegrated } = settings;
  const { name, url } = destinationOf(settings, aim);
  const where = [baseName(aim), aim.pr, name, url, head, remote.tip, remote.branchTip];
  return sha256(JSON.stringify([checks, push, closeIntegrated, where]));
}

export function requireRemote({ remotes }: SyncSettings, remote: string): void {
  if (remotes.has(remote)) return;
  throw badSetting(`this repository has no remote ${remote}; name one of its remotes with --remote`);
}

function remoteIn([key, urls]: [string, readonly (string | undefined)[]]): [string, string][] {
  const name = /^remote\.(.+)\.url$/.exec(key)?.[1];
  const url = urls.map((each) => each?.trim()).find(Boolean);
  return name && url ? [[name, url]] : [];
}

/** What the branch is meant to do: the run's instruction file, else the task's brief, else nothing. */
export function readInstruction({ disk, owner }: Workplace, file: string | null): Buffer {
  const path = file ?? (owner && briefPath(owner.context.home, owner.task.id));
  const found = path === undefined ? undefined : disk.stat(disk.realPath(path) ?? path);
  if (path === undefined || (found === undefined && file === null)) return Buffer.alloc(0);
  const bytes = found?.kind === 'file' && found.size <= MAX_INSTRUCTION_BYTES && disk.read(path);
  if (bytes) return bytes;
  const message = `the instruction ${path} must be a file of at most 4 MiB; restore it, or name another with --instruction-file`;
  throw new Refusal('bad-instruction', message);
}

export function hashInstruction(place: Workplace, run: Run): string {
  return sha256(readInstruction(place, run.instruction_file));
}

/** The task and the instruction are read afresh, because a fetch can take long enough for either to change. */
export function gatherFacts(place: Workplace, run: Run, tip: string): PassFacts {
  const { owner, disk, repository } = place;
  const task = owner && findTask(owner.context, owner.task.id);
  const isOwner = task !== undefined && disk.realPath(task.worktree) === repository.topLevel;
  return { task: isOwner ? task.id : null, instruction: hashInstruction(place, run), head: run.head, tip };
}
