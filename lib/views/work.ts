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

interface Format {
  readonly flags: readonly string[];
  readonly separator: string;
  /** What stands for a new file that is not read. */
  name(path: string): string;
}

// A data file or a log that the worker left is only named, as a binary file is.
const MAX_SHOWN_BYTES = 2 * 1024 * 1024;
const SETTINGS = ['-c', 'diff.autoRefreshIndex=false', '-c', `core.bigFileThreshold=${MAX_SHOWN_BYTES}`];
const DIFF = [...SETTINGS, 'diff', '--no-color', '--no-ext-diff'];
// With these settings of a project's, git would write a file into the repository, or trust an entry unread.
const LIST = [
  '-c',
  'core.splitIndex=false',
  '-c',
  'core.ignoreStat=false',
  'update-index',
  '-z',
  '--index-info',
];
const COUNTS: Format = {
  flags: ['--numstat', '--no-renames', '-z'],
  separator: '',
  name: (path) => `-\t-\t${path}\0`,
};
const PATCH: Format = {
  flags: [],
  separator: '\n',
  name: (path) => `New file ${JSON.stringify(path)} is too large to show`,
};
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
    diffFrom(context, task, base, COUNTS),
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
  return diffFrom(context, task, base, PATCH);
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

async function diffFrom(context: Context, { worktree }: Task, base: string, format: Format): Promise<string> {
  const { git, disk } = context;
  const [tracked, listed] = await Promise.all([
    git.output(worktree, [...DIFF, ...format.flags, base, '--']),
    git.output(worktree, ['ls-files', '--others', '--exclude-standard', '-z'], { encoding: 'latin1' }),
  ]);
  // As latin1, so that git gets back even a name that is not UTF-8.
  const untracked = listed.split('\0').filter((path) => path !== '' && !path.endsWith('/'));
  const decoded = (path: string): string => Buffer.from(path, 'latin1').toString();
  const large = new Set(
    untracked.filter((path) => (disk.stat(join(worktree, decoded(path)))?.size ?? 0) > MAX_SHOWN_BYTES),
  );
  const small = untracked.filter((path) => !large.has(path));
  const added = small.length > 0 ? await diffUntracked(context, worktree, small, format) : '';
  return [tracked, added, ...[...large].map(decoded).map(format.name)].filter(Boolean).join(format.separator);
}

/**
 * Git shows a new file only once an index lists it, so these get an index of their own. `git add` would match every
 * path against every other. An entry's mode and object are placeholders: with no time stamp, git reads the file.
 */
async function diffUntracked(
  context: Context,
  worktree: string,
  paths: string[],
  { flags }: Format,
): Promise<string> {
  const { git, disk } = context;
  const nothing = await git.output(worktree, ['hash-object', '-t', 'tree', '/dev/null']);
  const env = { GIT_INDEX_FILE: join(tmpdir(), `fm-diff-${randomToken(context, 12)}`) };
  try {
    const input = Buffer.from(paths.map((path) => `100644 ${nothing}\t${path}\0`).join(''), 'latin1');
    await git.output(worktree, LIST, { env, input });
    return await git.output(worktree, [...DIFF, ...flags, nothing, '--'], { env });
  } finally {
    disk.remove(env.GIT_INDEX_FILE);
  }
}
