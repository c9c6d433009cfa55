import { basename, dirname, join } from 'node:path';
import { waitFor } from '../../system/clock.ts';
import type { FileInfo } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import type { Repository } from '../../system/git.ts';
import { readGitConfig } from '../../system/git.ts';
import type { System } from '../../system/system.ts';
import { SHIM_PATH } from '../../task/home.ts';
import { type Edit, editFile, listLeftovers, removeLeftovers, removeTree } from './edit.ts';
import { LINE_MARK, SMUDGE_PATH } from './shim.ts';

// FirstMate updates itself by fast-forward, and only when its tree is clean. A git filter hides the shim
// line from git, and puts it back into each script that an update rewrites.

const SECTION = 'filter.fm-custody';
// Every worktree of the repository gets the filter, but it adds the line only where we are installed.
const FILTER = {
  clean: `LC_ALL=C sed '/ ${LINE_MARK}$/d'`,
  smudge: `if test -f ${SMUDGE_PATH}; then sh ${SMUDGE_PATH}; else cat; fi`,
};
const BLOCK = /^# fm-custody begins\r?\n.*?^# fm-custody ends\r?\n/ms;

export async function addFilter(
  system: System,
  repository: Repository,
  scripts: readonly string[],
  untracked: readonly string[],
): Promise<Edit[]> {
  const settings = await readGitConfig(system.git, repository);
  const missing = Object.entries(FILTER).filter(
    ([key, value]) => settings.get(`${SECTION}.${key}`)?.at(-1) !== value,
  );
  const changes = missing.map(([key, value]) => [`${SECTION}.${key}`, value]);
  const attributes = scripts.map((path) => `${path} filter=fm-custody`);
  return [
    ...editBlock(system, repository, 'exclude', untracked),
    ...(missing.length > 0 ? [configEdit(system, repository, changes)] : []),
    ...editBlock(system, repository, 'attributes', attributes),
  ];
}

/** The settings are shared, so they stay while another worktree, such as a secondmate's home, is installed. */
export async function removeFilter(system: System, repository: Repository): Promise<Edit[]> {
  const { disk, git } = system;
  const listed = await git.output(repository.topLevel, ['worktree', 'list', '--porcelain']);
  const others = [...listed.matchAll(/^worktree (.+)$/gm)].map(([, path = '']) => path);
  if (others.some((path) => disk.realPath(path) !== repository.topLevel && disk.stat(join(path, SHIM_PATH))))
    return [];
  const changes = [['--remove-section', SECTION]];
  const keys = [...(await readGitConfig(git, repository)).keys()];
  return [
    ...editBlock(system, repository, 'attributes', []),
    ...(keys.some((key) => key.startsWith(`${SECTION}.`)) ? [configEdit(system, repository, changes)] : []),
    ...editBlock(system, repository, 'exclude', []),
  ];
}

/** Git takes a file of another size for changed without asking the filter, until its cached size is dropped. */
export async function refreshIndex(
  system: System,
  { topLevel, gitDirectory }: Repository,
  scripts: readonly string[],
): Promise<void> {
  const { git } = system;
  const doubted = await git.output(topLevel, ['diff-files', '--name-only', '--', ...scripts]);
  if (doubted === '') return;
  await changeGitFile(system, join(gitDirectory, 'index'), async (draft) => {
    const env = { GIT_INDEX_FILE: draft };
    const entries = await git.output(topLevel, ['ls-files', '--stage', '--', ...doubted.split('\n')], {
      env,
    });
    await git.output(topLevel, ['update-index', '--index-info'], { env, input: `${entries}\n` });
    await git.run(topLevel, ['update-index', '-q', '--refresh'], { env });
  });
}

/** What a killed run left in the repository. */
export function removeGitLeftovers(system: System, { commonDirectory, gitDirectory }: Repository): Edit[] {
  const locked = [join(commonDirectory, 'config'), join(gitDirectory, 'index')];
  const lists = ['exclude', 'attributes'].map((name) => join(commonDirectory, 'info', name));
  return [
    ...locked.flatMap((path) => removeOwnLock(system, path)),
    ...removeLeftovers(system, [...locked, ...lists]),
  ];
}

/** Each change is the arguments of one `git config`. */
function configEdit(system: System, { topLevel, commonDirectory }: Repository, changes: string[][]): Edit {
  const path = join(commonDirectory, 'config');
  const apply = (): Promise<void> =>
    changeGitFile(system, path, async (draft) => {
      for (const change of changes) await system.git.output(topLevel, ['config', '--file', draft, ...change]);
    });
  return { action: 'change', path, apply };
}

/** Our lines go first, so that the rest keeps its bytes even if it lacks a last line feed. */
function editBlock(system: System, repository: Repository, name: string, lines: readonly string[]): Edit[] {
  const block = `# fm-custody begins\n${lines.map((line) => `/${line}\n`).join('')}# fm-custody ends\n`;
  return editFile(system, join(repository.commonDirectory, 'info', name), (text) => {
    const rest = text?.replace(BLOCK, '');
    if (lines.length > 0) return `${block}${rest ?? ''}`;
    return rest === text ? text : rest || undefined;
  });
}

const LOCK_WAIT_MS = 5000;

/** `change` runs again if someone else wrote the file meanwhile. */
export async function changeGitFile(
  system: System,
  given: string,
  change: (draft: string) => Promise<unknown>,
): Promise<void> {
  const path = system.disk.realPath(given) ?? given;
  if (await waitFor(system.clock, LOCK_WAIT_MS, () => tryChange(system, path, change))) return;
  const remedy = `wait for the git that is using it, or remove ${path}.lock if none is, then run this again`;
  throw new Refusal('git-busy', `${path} stays locked, so the checkout is only partly changed; ${remedy}`);
}

async function tryChange(
  { disk, processes }: System,
  path: string,
  change: (draft: string) => Promise<unknown>,
): Promise<boolean> {
  const [draft, lock] = [join(dirname(path), `.${basename(path)}.${processes.self}.tmp`), `${path}.lock`];
  try {
    // Git replaces a file and never writes into it. A link also keeps the index's time, by which git judges it.
    disk.link(path, draft);
    const original = disk.stat(draft);
    await change(draft);
    if (isSameFile(original, disk.stat(draft))) return true;
    if (!disk.link(draft, lock)) return false;
    if (isSameFile(original, disk.stat(path))) return disk.rename(lock, path);
    disk.remove(lock);
    return false;
  } finally {
    disk.remove(draft);
  }
}

/** The lock of a run that was killed while it changed this file. It has to go before the draft that proves it. */
function removeOwnLock(system: System, given: string): Edit[] {
  const { disk } = system;
  const path = disk.realPath(given) ?? given;
  const lock = disk.stat(`${path}.lock`);
  const isOurs = listLeftovers(system, path).some((draft) => isSameFile(lock, disk.stat(draft)));
  return isOurs ? removeTree(system, `${path}.lock`) : [];
}

function isSameFile(one: FileInfo | undefined, other: FileInfo | undefined): boolean {
  return one !== undefined && one.inode === other?.inode && one.modifiedNs === other.modifiedNs;
}
