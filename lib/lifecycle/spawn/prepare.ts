// Making a new worktree ready for work: its submodules, the ignored files that it needs, and the project's set-up.
import { dirname, join } from 'node:path';
import { repositoryLock } from '../../custody/repository.ts';
import type { Disk } from '../../system/disk.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import {
  findGitDirectory,
  type GitConfig,
  lookUp,
  NO_GIT_LOCATION,
  type Repository,
  readGitConfig,
  SHELTERED,
} from '../../system/git.ts';
import { listPaths } from '../../system/git-status.ts';
import { describeFailure } from '../../system/programs.ts';
import { filledLines, oneLine } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import type { Remark } from '../../task/host.ts';
import { taskPath } from '../../task/paths.ts';
import { LONG_MS, scratchPath } from '../retire/objects.ts';

/** What a project asks for, in its git config. */
export interface Recipe {
  readonly repository: Repository;
  readonly config: GitConfig;
  readonly hasSubmodules: boolean;
  readonly commands: readonly string[];
  readonly timeoutMs: number;
}

export interface Reporter {
  readonly remark: Remark;
  /** Says what the wait is now for. The function may be called often. */
  progress(describe: () => string): void;
}

const INCLUDE_FILE = '.worktreeinclude';
const TAIL_BYTES = 2000;

export async function readRecipe({ git }: Context, repository: Repository): Promise<Recipe> {
  const config = await readGitConfig(git, repository);
  const last = (name: string, usual: string, form: RegExp, rule: string): string => {
    const value = config.get(`fm-spawn.${name.toLowerCase()}`)?.at(-1)?.trim() ?? usual;
    if (form.test(value)) return value;
    throw new Refusal(
      'bad-option',
      `fm-spawn.${name} in the git config of ${repository.topLevel} must be ${rule}`,
    );
  };
  const submodules = last('submodules', 'true', /^(true|yes|on|1|false|no|off|0)$/i, 'true or false');
  return {
    repository,
    config,
    hasSubmodules: /^(true|yes|on|1)$/i.test(submodules),
    commands: config.get('fm-spawn.setup')?.flatMap((command) => command?.trim() || []) ?? [],
    timeoutMs: 1000 * Number(last('setupTimeout', '1800', /^(?!0*\.?0*$)\d*\.?\d+$/, 'a number of seconds')),
  };
}

/** A project that asks for nothing costs two looks at the disk. */
export async function prepareWorktree(
  context: Context,
  recipe: Recipe,
  id: string,
  worktree: string,
  reporter: Reporter,
): Promise<void> {
  if (recipe.hasSubmodules && context.disk.stat(join(worktree, '.gitmodules'))) {
    reporter.progress(() => `${id}: checking out submodules`);
    await checkOutSubmodules(context, recipe, worktree);
  }
  if (context.disk.stat(join(recipe.repository.topLevel, INCLUDE_FILE))) {
    reporter.progress(() => `${id}: copying what ${INCLUDE_FILE} lists`);
    await copyIncluded(context, recipe.repository.topLevel, worktree, reporter.remark);
  }
  for (const command of recipe.commands) await runSetup(context, recipe, { id, worktree, command }, reporter);
  reporter.progress(() => `starting ${id}`);
}

async function checkOutSubmodules(
  context: Context,
  { repository, config }: Recipe,
  worktree: string,
): Promise<void> {
  const { disk, git } = context;
  const update = ['--literal-pathspecs', 'submodule', '--quiet', 'update'];
  try {
    const paths = await lookUp(context, worktree, [
      'config',
      '--file',
      '.gitmodules',
      '-z',
      '--get-regexp',
      '\\.path$',
    ]);
    const tracked = [...paths.matchAll(/submodule\.([^\n\0]+)\.path\n([^\0]+)/g)].filter(([, , path = '']) =>
      disk.stat(join(worktree, path)),
    );
    // Git refuses a URL on this machine, lest a stranger's .gitmodules name it. These the user has cloned already.
    const accepted = tracked.flatMap(([, name = '', path = '']) =>
      config.has(`submodule.${name}.url`) && disk.stat(join(repository.commonDirectory, 'modules', name))
        ? path
        : [],
    );
    const local = config.has('protocol.file.allow') ? [] : ['-c', 'protocol.file.allow=always'];
    // It writes the config that all worktrees share, and git does not wait for another writer.
    await context.locks.with(repositoryLock(disk, repository), () =>
      git.output(worktree, ['submodule', '--quiet', 'init'], SHELTERED),
    );
    if (accepted.length > 0)
      await git.output(worktree, [...local, ...update, '--', ...accepted], { timeoutMs: LONG_MS });
    await git.output(worktree, [...update, '--init', '--recursive'], { timeoutMs: LONG_MS });
  } catch (error) {
    const remedy = `mend that, or do without them: \`git config fm-spawn.submodules false\` in ${repository.topLevel}`;
    throw new Refusal(
      'setup-failed',
      `the submodules could not be checked out (${messageOf(error)}); ${remedy}`,
    );
  }
}

/**
 * The project's files that git ignores and `.worktreeinclude` matches. A directory that is ignored as a whole is
 * searched only if a pattern matches or names it, so that `.env` does not reach into node_modules.
 */
export async function listIncluded({ disk, git }: Context, project: string): Promise<string[]> {
  const patterns = join(project, INCLUDE_FILE);
  if (disk.stat(disk.realPath(patterns) ?? patterns)?.kind !== 'file') return [];
  const list = async (...options: string[]): Promise<string[]> =>
    (await git.output(project, ['ls-files', '-z', '--others', '--ignored', ...options]))
      .split('\0')
      .filter(Boolean);
  const ignored = new Set(await list('--exclude-standard', '--directory'));
  const matches = await list(`--exclude-from=${patterns}`);
  const folders = new Set(await list(`--exclude-from=${patterns}`, '--directory'));
  const named = new Set(
    filledLines(`${disk.read(patterns)}`).flatMap((line) => (/^[#!]/.test(line) ? [] : line.split('/'))),
  );
  const isWanted = (path: string): boolean => {
    const parents = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));
    const whole = parents.findLast((parent) => ignored.has(parent));
    if (ignored.has(path) || whole === undefined) return ignored.has(path);
    const isNamed = named.has(whole.split('/').at(-2) ?? '');
    return isNamed || parents.some((parent) => parent.length <= whole.length && folders.has(parent));
  };
  return matches.filter((path) => isWanted(path) && disk.stat(join(project, path))?.kind === 'file');
}

async function copyIncluded(
  context: Context,
  project: string,
  worktree: string,
  remark: Remark,
): Promise<void> {
  const { disk, git } = context;
  const top = disk.realPath(worktree) ?? worktree;
  const wanted = (await listIncluded(context, project)).filter((path) => isVacant(disk, join(top, path)));
  if (wanted.length === 0) return;
  const input = wanted.map((path) => `./${path}`).join('\0');
  const answer = await git.run(top, ['check-ignore', '--no-index', '-z', '--stdin'], { input });
  if (answer.exitCode !== 0 && answer.exitCode !== 1)
    throw new Refusal('setup-failed', describeFailure('git', answer));
  const ignored = new Set(answer.stdout.split('\0').map((path) => path.slice('./'.length)));
  const exposed = wanted.filter((path) => !ignored.has(path));
  if (exposed.length > 0) {
    const cause = "the task's first commit does not ignore it, so the worker could commit it";
    remark(
      'warning',
      `${listPaths(exposed)} was not copied: ${cause}; commit the .gitignore, or list it in .git/info/exclude`,
    );
  }
  // A copy that is cut short is never in the worktree, where it would pass for someone's work.
  const scratch = scratchPath(findGitDirectory(disk, top) ?? top);
  for (const path of wanted.filter((each) => ignored.has(each))) {
    try {
      disk.remove(scratch);
      disk.copy(join(project, path), scratch);
      disk.makeDirectory(dirname(join(top, path)));
      disk.move(scratch, join(top, path));
    } catch (error) {
      throw new Refusal(
        'setup-failed',
        `${path}, which ${INCLUDE_FILE} lists, could not be copied (${messageOf(error)})`,
      );
    }
  }
}

/** Nothing is there, and no link on the way leads elsewhere. */
function isVacant(disk: Disk, path: string): boolean {
  if (disk.stat(path)) return false;
  const parent = dirname(path);
  return (
    isVacant(disk, parent) || (disk.realPath(parent) === parent && disk.stat(parent)?.kind === 'directory')
  );
}

async function runSetup(
  { disk, home, programs }: Context,
  { repository, timeoutMs }: Recipe,
  { id, worktree, command }: Record<'id' | 'worktree' | 'command', string>,
  reporter: Reporter,
): Promise<void> {
  const log = taskPath(home, id, 'setup-log');
  disk.append(log, `$ ${command}\n`);
  const start = disk.stat(log)?.size ?? 0;
  const lastLines = (count: number): string => {
    const size = disk.stat(log)?.size ?? 0;
    const tail = disk.readRange(log, Math.max(start, size - TAIL_BYTES), size)?.toString() ?? '';
    return oneLine(filledLines(tail).slice(-count).join(' | '));
  };
  reporter.remark('notice', `setting up ${id} with \`${command}\`; its output goes to ${log}`);
  reporter.progress(() => `${id}: ${lastLines(1) || command}`);
  const env = { ...NO_GIT_LOCATION, FM_PROJECT: repository.topLevel, FM_SETUP_LOG: log };
  const outcome = await programs.runShell(`exec >>"$FM_SETUP_LOG" 2>&1\n${command}`, {
    cwd: worktree,
    env,
    timeoutMs,
  });
  if (outcome.exitCode === 0) return;
  const endings = {
    exited: `exited ${outcome.exitCode}`,
    signalled: 'was killed by a signal',
    'not-started': 'could not be started',
    'timed-out': `was ended after ${timeoutMs / 1000} s (fm-spawn.setupTimeout)`,
  };
  const said = lastLines(12) || oneLine(outcome.stderr);
  const remedy = `mend that, or fm-spawn.setup in the git config of ${repository.topLevel}`;
  throw new Refusal(
    'setup-failed',
    `the set-up command \`${command}\` ${endings[outcome.end]}${said && `: ${said}`}; ${remedy}`,
  );
}
