import { basename, resolve } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import type { Task } from '../task/task.ts';

const SHELL_SYNTAX = /[$`\\'"*?[~#!;|&<>(){}\r\n]/;
const PARTS = /^((?:[A-Za-z_]\w*=\S*\s+)*)(?:command\s+(?:-p\s+)*(?:--\s+)?)?([^\s=]+)(\s|$)/;
const LOADER_VARIABLE = /(^|\s)((LD|DYLD|LDR)_\w*|LIBPATH|SHLIB_PATH)=/;
const INTERPRETER = /^(ld[.-](so|linux|musl|.*\.so)|dyld$|python|perl|ruby|lua|tclsh)/;
// Programs that can be told to run another.
const WRAPPERS = `omp env time busybox toybox bash sh zsh fish dash ksh csh tcsh
  nohup nice timeout stdbuf setsid chroot runcon unshare taskset ionice sudo doas xargs flock parallel systemd-run
  tmux screen byobu zellij dtach abduco dvtm rlwrap unbuffer watch strace gdb lldb valgrind
  git make cmake ninja npm npx yarn pnpm pip pip3 cargo go uv poetry docker podman ssh scp rsync find
  tar gtar bsdtar star cpio pax ar 7z 7za 7zr zip unzip sed ed ex vi vim nvi less more man info pinfo perldoc pydoc
  node bun deno java php awk gawk mawk nawk python python3 perl ruby lua tclsh`.split(/\s+/);

/** `path` is the search path that the command will have. A relative program is looked for in the worktree. */
export async function vetRawCommand(
  context: Context,
  task: Task,
  command: string,
  path: string,
): Promise<void> {
  const problem = await findProblem(context, task, command.trim(), path);
  if (problem === undefined) return;
  const remedy = 'name one native program and plain arguments, or use --harness omp';
  throw new Refusal('raw-command-refused', `raw launch command could invoke omp, as ${problem}; ${remedy}`);
}

async function findProblem(
  { disk, programs }: Context,
  { worktree }: Task,
  command: string,
  path: string,
): Promise<string | undefined> {
  const [, assignments = '', word = ''] = PARTS.exec(command) ?? [];
  if (SHELL_SYNTAX.test(command) || word === '') return 'it holds shell syntax';
  if (LOADER_VARIABLE.test(assignments)) return 'it sets a variable of the loader';
  const searched = [...assignments.matchAll(/(?:^|\s)PATH=(\S*)/g)].at(-1)?.[1] ?? path;
  if (searched.split(':').some((entry) => !entry.startsWith('/'))) return 'its PATH has a relative entry';

  const realFile = async (name: string, within: string): Promise<string | undefined> => {
    const found = await programs.find(name, within);
    return found && disk.realPath(found);
  };
  const file = await realFile(word.includes('/') ? resolve(worktree, word) : word, searched);
  if (file === undefined) return `${word} is no program that can be found`;
  if (`${disk.readRange(file, 0, 2)}` === '#!') return `${word} is a script`;
  const inodeOf = (of = ''): string => `${disk.stat(of)?.device}:${disk.stat(of)?.inode}`;
  const wrappers = await Promise.all(
    WRAPPERS.map((name) => realFile(name, `${searched}:${path}:/usr/bin:/bin`)),
  );
  const isWrapper =
    [word, file].some((each) => WRAPPERS.includes(basename(each)) || INTERPRETER.test(basename(each))) ||
    wrappers.some((wrapper) => inodeOf(wrapper) === inodeOf(file));
  return isWrapper ? `${word} is omp or can start other programs` : undefined;
}
