// Running a user's own shell text in a worktree. What to make of each ending is the caller's policy.
import { NO_GIT_LOCATION } from '../system/git.ts';
import type { Outcome, RunOptions } from '../system/programs.ts';
import { shellQuoted } from '../system/text.ts';
import type { Workplace } from './workplace.ts';

export interface CommandOptions extends Pick<RunOptions, 'timeoutMs' | 'cwd' | 'env' | 'input' | 'onGroup'> {
  /** Makes a file for a command's output, which can then be of any size, be followed, and outlive a kill. */
  readonly startLog?: () => string;
}

export interface CommandResult {
  readonly command: string;
  /** `killed` is by a signal that comes from outside; `crashed` by any other, such as SIGSEGV. */
  readonly ending: 'passed' | 'failed' | 'crashed' | 'killed' | 'timed-out' | 'not-started';
  readonly outcome: Outcome;
  /** Where its output is, if not in the outcome. */
  readonly log: string | null;
}

// A shell reports a child that a signal ended as 128 plus the signal's number.
const SIGNAL_BASE = 128;
const LAST_SIGNAL = 31;
const HUP_INT_KILL_TERM = [1, 2, 9, 15];

/** In order, up to and including the first that does not pass. */
export async function runChecks(
  place: Workplace,
  commands: readonly string[],
  options: CommandOptions,
): Promise<CommandResult[]> {
  const results: CommandResult[] = [];
  for (const command of commands) {
    const result = await runCommand(place, command, options);
    results.push(result);
    if (result.ending !== 'passed') break;
  }
  return results;
}

export async function runCommand(
  { programs, repository }: Workplace,
  command: string,
  { startLog, cwd = repository.topLevel, env, ...options }: CommandOptions,
): Promise<CommandResult> {
  const log = startLog?.() ?? null;
  const text = log === null ? command : `exec >>${shellQuoted(log)} 2>&1\n${command}`;
  const outcome = await programs.runShell(text, { ...options, cwd, env: { ...NO_GIT_LOCATION, ...env } });
  return { command, ending: endingOf(outcome), outcome, log };
}

export function endingOf({ end, exitCode = 0 }: Outcome): CommandResult['ending'] {
  if (end !== 'exited') return end === 'signalled' ? 'killed' : end;
  const signal = exitCode - SIGNAL_BASE;
  if (signal < 1 || signal > LAST_SIGNAL) return exitCode === 0 ? 'passed' : 'failed';
  return HUP_INT_KILL_TERM.includes(signal) ? 'killed' : 'crashed';
}
