// The first process of a worker's pane. It takes the worker's environment from a pipe, runs the launcher, and then
// keeps the pane at a prompt of its own. So a launch meets no user's shell, and a pane shows whether it is free.
import { waitFor } from '../system/clock.ts';
import type { ProcessInfo } from '../system/processes.ts';
import { shellQuoted, shellWord } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { readPane } from '../task/pane.ts';
import { paneVariables, requireTerminal } from '../terminal/table.ts';
import type { Pane } from '../terminal/terminal.ts';
import { isShell } from './programs.ts';

export interface Keeper {
  readonly argv: readonly string[];
  /** It runs nothing until it has read `environmentLine` here, and ends if nobody holds the other end. */
  readonly pipe: string;
}

const PROMPT = '$';
const KEEPING = /\.keeper keep$/;
// For the launcher to tidy the terminal, after its agent has ended.
const TIDY_MS = 1500;

export function writeKeeper(context: Context, launcher: string, worktree: string): Keeper {
  const [script, pipe] = [`${launcher}.keeper`, `${launcher}.pipe`];
  context.disk.replace(script, keeperText(shellWord(launcher), shellWord(pipe), shellWord(worktree)));
  return { argv: ['/bin/sh', script], pipe };
}

/** One line, of which a part counts for nothing. */
export function environmentLine(variables: Readonly<Record<string, string>>): string {
  const assignments = Object.entries(variables).map(
    ([name, value]) => `${name}=${shellQuoted(value).replaceAll('\n', `'"$fm_newline"'`)}`,
  );
  return `command export fm_newline ${assignments.join(' ')}; unset fm_newline; fm_is_whole=1\n`;
}

// The launcher is a job, so that it leads the foreground group and hears of a hang-up. Each `exec` puts the
// environment where a later launch can read it, and the last one hands the pane to whoever entered a line.
// That is no login shell, whose profile could reset the PATH on which the agent was found.
function keeperText(launcher: string, pipe: string, worktree: string): string {
  const own = paneVariables().map((name) => `\${${name}+"${name}=$${name}"}`);
  return String.raw`case $1 in
'') exec /usr/bin/env -i ${own.join(' ')} /bin/sh "$0" receive ;;
receive)
  [ -p ${pipe} ] || exit
  exec 3<>${pipe} 4<${pipe} 3>&-
  fm_newline='
'
  eval "$(command -p head -n 1 <&4)"
  [ "$fm_is_whole" ] || exit
  cd ${worktree}
  exec /bin/sh "$0" keep 4<&- ;;
esac
set -m
/bin/sh ${launcher}
while kill -0 %1 2>/dev/null; do
  fm_modes=$(command -p stty -g)
  command -p stty sane
  printf '\nThe agent is suspended. Enter resumes it.\n'
  read -r fm_line || exit
  command -p stty "$fm_modes"
  fg >/dev/null
done
set +m
trap : INT QUIT
printf '\033[m\033[J\nThe agent has ended. Enter starts your shell.\n${PROMPT} '
IFS= read -r fm_line
export SHELL="${'$'}{SHELL:-/bin/sh}"
[ -z "$fm_line" ] || exec "$SHELL" -i -c "$fm_line
exec \"\$SHELL\" -i"
exec "$SHELL" -i
`;
}

/** The pane's first process and all below it, nearest first. */
export function processesIn({ processes }: Context, pane: Pane): ProcessInfo[] {
  const root = pane.isDead ? undefined : processes.get(pane.pid);
  return root ? [root, ...processes.descendants(root.pid).filter(({ state }) => state !== 'zombie')] : [];
}

/** Whether nothing of a person's can be in the pane: nothing runs there, or its keeper waits with nothing typed. */
export async function isFree(context: Context, pane: Pane): Promise<boolean> {
  if (pane.keyObstacle !== undefined) return false;
  if (pane.isDead) return true;
  const isKeeper = ({ pid }: ProcessInfo): boolean =>
    KEEPING.test(context.processes.arguments(pid).join(' '));
  const answer = await waitFor(context.clock, TIDY_MS, async () => {
    const screen = (await readPane(context, pane, {})) ?? '';
    const inside = processesIn(context, pane);
    const keeper = inside.find(isKeeper);
    if (keeper === undefined) return 'taken';
    const isAlone = !inside.some(({ parent }) => parent === keeper.pid);
    return isAlone && `\n${screen.trimEnd()}`.endsWith(`\n${PROMPT}`) && 'free';
  });
  return answer === 'free';
}

/**
 * Closes a pane that is free, and otherwise says why it stays. One that another program opened has no keeper:
 * it is closed if the caller has just ended the agent that held it, and only shells are left.
 */
export async function closePane(context: Context, pane: Pane, hadAgent = false): Promise<string | undefined> {
  const isBare = (): boolean => hadAgent && !pane.isOurs && processesIn(context, pane).every(isShell);
  if (!isBare() && !(await isFree(context, pane))) return 'someone may be using it';
  await requireTerminal(context, pane.handle.terminal).close(context, pane);
  return undefined;
}
