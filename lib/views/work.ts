// What a worker has done to its task's branch, committed or not. It changes nothing in the worktree or its index.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { styleText } from 'node:util';
import { findDefaultBranches, lookUp } from '../system/git.ts';
import { randomToken } from '../system/system.ts';
import { countOf, printable } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import type { Page } from './page.ts';
import type { Work } from './views.schema.ts';

// A data file or a log that the worker left is only named, as a binary file is.
const SETTINGS = ['-c', 'diff.autoRefreshIndex=false', '-c', 'core.bigFileThreshold=2m'];
const DIFF = [...SETTINGS, 'diff', '--no-color', '--no-ext-diff'];
const TONES = { '+': 'green', '-': 'red', '@': 'cyan', d: 'bold' } as const;

/** Its base is where the branch left `mainLines`, which the tasks of one project share. */
export async function readWork(
  context: Context,
  task: Task,
  mainLines = findMainLines(context, task.project),
): Promise<Work> {
  const base = await context.git.output(task.worktree, ['merge-base', 'HEAD', ...(await mainLines)]);
  const [subjects, counts] = await Promise.all([
    context.git.output(task.worktree, ['log', '--reverse', '--format=%h %s', `${base}..HEAD`, '--']),
    diffFrom(context, task, base, ['--numstat', '--no-renames', '-z']),
  ]);
  const files = [...counts.matchAll(/([\d-]+)\t([\d-]+)\t([^\0]*)\0/g)].map(
    ([, added, removed, path = '']) => ({
      path,
      added: Number(added) || 0,
      removed: Number(removed) || 0,
    }),
  );
  return { base, commits: subjects.split('\n').filter(Boolean), files };
}

export function readPatch(context: Context, task: Task, { base }: Work): Promise<string> {
  return diffFrom(context, task, base, []);
}

export function describeWork({ commits, files }: Work): string {
  if (files.length + commits.length === 0) return 'no change';
  const total = (side: 'added' | 'removed'): number => files.reduce((sum, file) => sum + file[side], 0);
  return `${countOf(commits.length, 'commit')}, ${countOf(files.length, 'file')}, +${total('added')} -${total('removed')}`;
}

export function renderWork(work: Work, patch: string | undefined, { coloured }: Page): string {
  const tinted = (line: string): string => {
    const tone = TONES[line[0] as keyof typeof TONES];
    return coloured && tone ? styleText(tone, line, { validateStream: false }) : line;
  };
  const files = work.files.map(({ path, added, removed }) => `  ${path}  +${added} -${removed}`);
  const heading = [
    describeWork(work),
    ...work.commits.map((commit) => `  ${commit}`),
    ...(patch === undefined ? files : []),
  ];
  const body = patch ? ['', ...printable(patch.trimEnd()).split('\n').map(tinted)] : [];
  return [...heading.map(printable), ...body].join('\n');
}

/** The tips of the project's main line, and of the branch that it has checked out. */
export async function findMainLines(context: Context, project: string): Promise<string[]> {
  const [defaults, current] = await Promise.all([
    findDefaultBranches(context.git, project),
    lookUp(context, project, ['rev-parse', '--quiet', '--verify', 'HEAD']),
  ]);
  return [current, ...defaults.flatMap(({ local, origin }) => [local, origin])].flatMap((tip) => tip || []);
}

/** Git shows a new file only once an index lists it, so those get an index of their own. */
async function diffFrom(
  context: Context,
  { worktree }: Task,
  base: string,
  format: string[],
): Promise<string> {
  const { git, disk } = context;
  const [tracked, listed] = await Promise.all([
    git.output(worktree, [...DIFF, ...format, base, '--']),
    git.output(worktree, ['ls-files', '--others', '--exclude-standard', '-z']),
  ]);
  const untracked = listed.split('\0').filter((path) => path !== '' && !path.endsWith('/'));
  if (untracked.length === 0) return tracked;
  const env = {
    GIT_INDEX_FILE: join(tmpdir(), `fm-diff-${randomToken(context, 12)}`),
    GIT_LITERAL_PATHSPECS: '1',
  };
  try {
    const add = [
      '-c',
      'core.splitIndex=false',
      'add',
      '--intent-to-add',
      '--sparse',
      '--pathspec-from-file=-',
      '--pathspec-file-nul',
    ];
    await git.output(worktree, add, { env, input: untracked.join('\0') });
    const added = await git.output(worktree, [...DIFF, ...format], { env });
    return [tracked, added].filter(Boolean).join(format.length > 0 ? '' : '\n');
  } finally {
    disk.remove(env.GIT_INDEX_FILE);
  }
}
