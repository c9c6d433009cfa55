// FirstMate updates itself by fast-forward, and only when its tree is clean. A git filter hides the shim
// line from git, and puts it back into each script that an update rewrites.
import { join } from 'node:path';
import type { Repository } from '../../system/git.ts';
import { readGitConfig } from '../../system/git-config.ts';
import type { System } from '../../system/system.ts';
import { SHIM_PATH } from '../../task/home.ts';
import { type Edit, editFile } from './edit.ts';
import { LINE_MARK, SMUDGE_PATH } from './shim.ts';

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
  const apply = async (): Promise<void> => {
    for (const [key, value] of missing)
      await system.git.output(repository.topLevel, ['config', '--local', `${SECTION}.${key}`, value]);
  };
  const attributes = scripts.map((path) => `${path} filter=fm-custody`);
  return [
    ...editBlock(system, repository, 'exclude', untracked),
    ...(missing.length > 0 ? [configEdit(repository, apply)] : []),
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
  const apply = async (): Promise<void> => {
    await git.output(repository.topLevel, ['config', '--local', '--remove-section', SECTION]);
  };
  const keys = [...(await readGitConfig(git, repository)).keys()];
  return [
    ...editBlock(system, repository, 'attributes', []),
    ...(keys.some((key) => key.startsWith(`${SECTION}.`)) ? [configEdit(repository, apply)] : []),
    ...editBlock(system, repository, 'exclude', []),
  ];
}

/** Git takes a file of another size for changed without asking the filter, until its cached size is dropped. */
export async function refreshIndex(
  { git }: System,
  { topLevel }: Repository,
  scripts: readonly string[],
): Promise<void> {
  const doubted = await git.output(topLevel, ['diff-files', '--name-only', '--', ...scripts]);
  if (doubted === '') return;
  const entries = await git.output(topLevel, ['ls-files', '--stage', '--', ...doubted.split('\n')]);
  await git.output(topLevel, ['update-index', '--index-info'], { input: `${entries}\n` });
  await git.run(topLevel, ['update-index', '-q', '--refresh']);
}

function configEdit({ commonDirectory }: Repository, apply: () => Promise<void>): Edit {
  return { action: 'change', path: join(commonDirectory, 'config'), apply };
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
