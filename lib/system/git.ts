import { type Fingerprint, fingerprint } from './fingerprint.ts';
import { type Outcome, outputOf, type Programs, type RunOptions } from './programs.ts';

/** Real, absolute paths. */
export interface Repository {
  readonly topLevel: string;
  /** Shared by all worktrees of one repository. */
  readonly commonDirectory: string;
  /** This worktree's own part of it. */
  readonly gitDirectory: string;
}

export interface Git {
  run(directory: string, args: readonly string[], options?: Partial<RunOptions>): Promise<Outcome>;
  /** The output of a command that has to succeed, without its last line feed. */
  output(directory: string, args: readonly string[], options?: Partial<RunOptions>): Promise<string>;
  /** Undefined if the directory is absent or in no working tree. */
  locate(directory: string): Promise<Repository | undefined>;
  /** Changes nothing, not even the index's stat cache. */
  fingerprint(worktree: string): Promise<Fingerprint>;
}

const TIMEOUT_MS = 120_000;
const QUICK = /^(rev-parse|rev-list|config|symbolic-ref|for-each-ref|show-ref|merge-base|cat-file)$/;
const NO_WORKTREE =
  /not a git repository|must be run in a work tree|cannot change to .*: (No such file or|Not a) directory/s;

/** When we are called from a Git hook, these would point every Git command at the hook's repository. */
export const NO_GIT_LOCATION = {
  GIT_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_COMMON_DIR: undefined,
};

const ENVIRONMENT = {
  ...NO_GIT_LOCATION,
  GIT_OPTIONAL_LOCKS: '0',
  GIT_TERMINAL_PROMPT: '0',
  LC_ALL: 'C',
};

export function createGit(programs: Programs): Git {
  const git: Git = {
    run: (directory, args, options = {}) =>
      programs.run('git', ['-C', directory, ...args], {
        timeoutMs: TIMEOUT_MS,
        quick: QUICK.test(args[0] ?? ''),
        ...options,
        env: { ...ENVIRONMENT, ...options.env },
      }),
    output: async (...call) => outputOf('git', await git.run(...call)).replace(/\n$/, ''),
    async locate(directory): Promise<Repository | undefined> {
      const asked = ['--show-toplevel', '--git-common-dir', '--git-dir'];
      const outcome = await git.run(directory, ['rev-parse', '--path-format=absolute', ...asked]);
      if (NO_WORKTREE.test(outcome.stderr)) return undefined;
      const [topLevel = '', commonDirectory = '', gitDirectory = ''] = outputOf('git', outcome).split('\n');
      return { topLevel, commonDirectory, gitDirectory };
    },
    fingerprint: (worktree) => fingerprint(git.output, worktree),
  };
  return git;
}
