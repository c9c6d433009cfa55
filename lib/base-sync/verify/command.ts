// The user's own commands: the checks and the fixer.
import { join } from 'node:path';
import { NO_GIT_LOCATION } from '../../system/git.ts';
import type { Environment } from '../../system/system.ts';
import { shellQuoted } from '../../system/text.ts';
import { driverEnvironment, recordChild } from '../driver.ts';
import { readInstruction } from '../instruction.ts';
import { asOutage, Outage } from '../outage.ts';
import type { Pass } from '../pass.ts';
import type { Round, Run } from '../run.schema.ts';
import { NEW_ROUND } from '../state/repairs.ts';
import { lastOf, pendingOperation } from '../state/run.ts';
import { runPath } from '../store.ts';

export interface CommandResult {
  /** Null after a timeout. */
  readonly code: number | null;
  readonly log: string;
}

export interface FixRequest {
  readonly kind: 'conflict' | 'gate' | 'review';
  readonly command: string;
  readonly directory: string;
  readonly paths: readonly string[];
  readonly output: string;
  /** Adds the round to the run. */
  spend(run: Run, round: Round): void;
}

const TRY_LATER = 75;
// A shell reports a child that SIGHUP, SIGINT, SIGKILL or SIGTERM ended as 128 plus the signal's number.
const KILLED_CHILD = [129, 130, 137, 143];
const ROUNDS = { conflict: 'rebase_fixes', gate: 'gate_fixes', review: 'review_fixes' } as const;

/** Runs it to a verdict, or throws an outage. */
export async function runCommand(
  pass: Pass,
  name: string,
  command: string,
  given: { cwd?: string; env?: Environment; input?: string } = {},
): Promise<CommandResult> {
  const { place, ledger, settings } = pass;
  const { run } = ledger;
  const about = { FM_HEAD: run.head, FM_BASE_TIP: pendingOperation(run)?.tip ?? run.base_sync.tip ?? '' };
  const log = startLog(pass, name);
  // Straight to the file, so that output of any size can be followed as it comes, and outlives a kill.
  const { end, exitCode } = await place.programs.runShell(`exec >>${shellQuoted(log)} 2>&1\n${command}`, {
    timeoutMs: settings.timeoutMs,
    cwd: given.cwd ?? run.worktree,
    env: { ...NO_GIT_LOCATION, ...driverEnvironment(run), ...about, ...given.env },
    input: given.input,
    onGroup: (pid) => recordChild(pass, pid),
  });

  if (end === 'timed-out') return { code: null, log };
  if (exitCode === TRY_LATER) throw new Outage('exit_75', `the ${name} \`${command}\` exited 75; see ${log}`);
  if (exitCode !== undefined && !KILLED_CHILD.includes(exitCode)) return { code: exitCode, log };
  const ending = end === 'not-started' ? 'could not be started' : 'was killed by a signal';
  throw new Outage('unrecorded', `the ${name} \`${command}\` ${ending}; see ${log}`);
}

function startLog({ place: { disk, repository }, ledger }: Pass, name: string): string {
  const logs = runPath(repository, ledger.run.id, 'logs');
  const log = join(logs, `${disk.list(logs).length + 1}-${name}.log`);
  disk.makeDirectory(logs);
  disk.replace(log, '');
  return log;
}

/** The round is saved before the fixer starts, so that no crash gives it back. */
export async function runFixer(pass: Pass, request: FixRequest): Promise<CommandResult> {
  const { place, ledger } = pass;
  const { kind, command, directory, paths, output } = request;
  const instruction = readInstruction(place, ledger.run.instruction_file).toString();
  ledger.save((run) => request.spend(run, NEW_ROUND));
  try {
    const input = JSON.stringify({ instruction, paths, output });
    return await runCommand(pass, 'fixer', command, { cwd: directory, env: { FM_FIX_KIND: kind }, input });
  } catch (error) {
    const outage = asOutage(error);
    if (outage) ledger.save((run) => endRound(run, kind, outage.message, outage.cause));
    throw error;
  }
}

export function endRound(
  run: Run,
  kind: FixRequest['kind'],
  error: string | undefined,
  outage: Round['outage'] = null,
): void {
  Object.assign(lastOf<Round>(run[ROUNDS[kind]]), { finished: true, error: error ?? null, outage });
}
