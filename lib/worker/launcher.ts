// An agent starts through a small shell script that must first win a single-use token. Whoever takes the
// token first, the script or a later pass that revokes it, settles for good whether that line starts a worker.
import { type Identity, identityOf } from '../custody/identity.ts';
import { readLine } from '../system/disk.ts';
import { shellCommand, shellWord } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';

export interface Command {
  readonly argv: readonly string[];
  /** An empty value removes the variable. */
  readonly env: Readonly<Record<string, string>>;
  /** The agent gets a process group of its own, in the terminal's foreground. */
  readonly leadsForeground?: boolean;
}

export interface Launch {
  readonly script: string;
  /** Undefined once it has ended. */
  readonly launcher: Identity | undefined;
  /** Undefined before it starts and after it ends. */
  readonly agent: Identity | undefined;
}

const REVOKED = 'revoked';
// The last agent's input box must not be taken for this one's.
const CLEAR_SCREEN = String.raw`\033[H\033[2J`;
// Leaves the alternate screen, shows the cursor, and ends mouse, focus and bracketed-paste reporting.
const RESET_TERMINAL = String.raw`\033[?1049l\033[?25h\033[?1000l\033[?1002l\033[?1003l\033[?1004l\033[?2004l\033[>4m`;
// The token is spent by now, so a disk that has just filled up is given a few seconds to clear.
const RECORD_PID_AND_EXEC = `for try in 1 2 3 4 5 6 7 8 9 10; do echo "$$" >"$0" && exec "$@"; command -p sleep 1; done; exit 1`;
// A shell can hand the terminal to a new group only with job control, which would take it back at a freeze.
const perl = (code: string): string[] => ['perl', '-MPOSIX', '-e', `$SIG{TTOU} = "IGNORE"; ${code}`, '--'];
const LEAD_FOREGROUND = perl(
  'setpgid(0, 0); tcsetpgrp(0, $$); $SIG{TTOU} = "DEFAULT"; exec { $ARGV[0] } @ARGV; die "$!\\n"',
);
const TAKE_TERMINAL_BACK = perl('tcsetpgrp(0, getpgrp)');

/** Writes one more launcher for the task's generation, and returns its path. */
export function writeLauncher(context: Context, task: Task, command: Command): string {
  const script = taskPath(
    context.home,
    task.id,
    'launch',
    `${task.generation}-${scriptsOf(context, task).length}.sh`,
  );
  context.disk.replace(script, launcherText(context, task, script, command), { durable: true });
  return script;
}

/** The launch that won its token, if one has. */
export function findLaunch(context: Context, task: Task): Launch | undefined {
  const { disk, processes } = context;
  const script = scriptsOf(context, task).find(
    (path) => (disk.readLink(`${path}.token`) ?? REVOKED) !== REVOKED,
  );
  if (script === undefined) return undefined;
  // The pids are believed only while they are this script and its child.
  const shell = processes.get(Number(disk.readLink(`${script}.token`)));
  const isLauncher = shell && processes.arguments(shell.pid).join(' ').includes(script);
  const child = isLauncher ? processes.get(Number(readLine(disk, `${script}.pid`))) : undefined;
  const isAgent = child && child.parent === shell?.pid && child.state !== 'zombie';
  return {
    script,
    launcher: isLauncher ? identityOf(processes, shell) : undefined,
    agent: isAgent ? identityOf(processes, child) : undefined,
  };
}

/** Takes every token that is still free. After this, either the returned launch is the only one, or there is none. */
export function revokeUnusedLaunches(context: Context, task: Task): Launch | undefined {
  for (const script of scriptsOf(context, task)) context.disk.symlink(REVOKED, `${script}.token`);
  return findLaunch(context, task);
}

/** How this generation's agent ended, if its launcher saw it end, and whether its terminal had gone first. */
export function readExit(
  { disk, home }: Context,
  { id, generation }: Task,
): { status: string; wasHungUp: boolean } | undefined {
  const [of, status = '', hangUp] = readLine(disk, taskPath(home, id, 'exited')).split(' ');
  return of === generation ? { status, wasHungUp: hangUp === 'hup' } : undefined;
}

/** A script goes before its token, so that no line left in a terminal finds the one without the other. */
export function removeOldLaunchers({ disk, home }: Context, { id, generation }: Task): void {
  const names = disk
    .list(taskPath(home, id, 'launch'))
    .filter((name) => /\.sh(\.(token|pid|keeper|pipe))?$/.test(name));
  for (const name of names.sort())
    if (!name.startsWith(`${generation}-`)) disk.remove(taskPath(home, id, 'launch', name));
}

/** Whether it was for us to start this generation, so that no agent of another's making can be its worker. */
export function hasLauncher(context: Context, task: Task): boolean {
  return scriptsOf(context, task).length > 0;
}

function scriptsOf({ disk, home }: Context, { id, generation }: Task): string[] {
  const names = disk.list(taskPath(home, id, 'launch'));
  const own = names.filter((name) => name.startsWith(`${generation}-`) && name.endsWith('.sh'));
  return own.map((name) => taskPath(home, id, 'launch', name));
}

// Staying on as the agent's parent, in its process group, lets the agent be frozen without the pane's shell
// taking the terminal, reports its death at once, and keeps input that it never read away from that shell.
function launcherText({ home }: Context, task: Task, script: string, command: Command): string {
  const { env, leadsForeground } = command;
  const argv = [...(leadsForeground ? LEAD_FOREGROUND : []), ...command.argv];
  const names = Object.keys(env);
  const exports = names.flatMap((name) => (env[name] ? `${name}=${shellWord(env[name])}` : []));
  const token = shellWord(`${script}.token`);
  // A disk that has just filled up is given a few seconds. A token that is free again meanwhile has lost its script.
  return `tries=0
until command -p ln -s "$$" ${token} 2>/dev/null; do
  [ ! -L ${token} ] && [ $((tries += 1)) -lt 10 ] && command -p sleep 1 || exit 0
done
[ -f ${shellWord(script)} ] || exit 0
printf '${CLEAR_SCREEN}'
unset FM_TASK_ID GOTMPDIR ${names.filter((name) => !env[name]).join(' ')}
modes=$(command -p stty -g)
hup=
trap hup=hup HUP
trap : INT QUIT
(
  cd ${shellWord(task.worktree)} || exit
  export ${exports.join(' ')}
  exec /bin/sh -c ${shellCommand([RECORD_PID_AND_EXEC, `${script}.pid`, ...argv])}
)
status=$?
${leadsForeground ? shellCommand(TAKE_TERMINAL_BACK) : ''}
echo ${shellWord(task.generation)} "$status" $hup >${shellWord(taskPath(home, task.id, 'exited'))}
[ "$status" -le 128 ] || printf '${RESET_TERMINAL}'
command -p stty -icanon min 0 time 0 && command -p cat >/dev/null
command -p stty "$modes"
`;
}
