// The user's own commands, the checks and the fixer, and what a run makes of the ways in which they end.
import { join } from 'node:path';
import { type CommandOptions, type CommandResult, runChecks, runCommand } from '../branch/checks.ts';
import type { Environment } from '../system/system.ts';
import { asOutage, Outage } from './outage.ts';
import { driverEnvironment, type Pass, recordChild } from './pass.ts';
import type { CheckName, CheckVerdict, OutageCause, Round, Run } from './run.schema.ts';
import { readInstruction } from './settings.ts';
import { lastOf, pendingOperation } from './state/run.ts';
import { runPath } from './store.ts';

/** Its code is null after a timeout. */
export type CommandVerdict = CheckVerdict['outcomes'][number];

interface FixRequest {
  readonly kind: 'conflict' | 'gate' | 'review';
  readonly command: string;
  readonly directory: string;
  readonly paths: readonly string[];
  readonly output: string;
  /** Adds the round to the run. */
  spend(run: Run, round: Round): void;
}

const TRY_LATER = 75;
const ROUNDS = { conflict: 'rebase_fixes', gate: 'gate_fixes', review: 'review_fixes' } as const;

/** Runs them up to the first red one, or throws an outage. */
export async function runCheckCommands(pass: Pass, name: CheckName): Promise<CommandVerdict[]> {
  const results = await runChecks(pass.place, pass.settings.checks[name], optionsFor(pass, name));
  return results.map((result) => verdictOn(name, result));
}

function verdictOn(name: string, { command, ending, outcome, log }: CommandResult): CommandVerdict {
  const outage = (cause: OutageCause, what: string): Outage =>
    new Outage(cause, `the ${name} \`${command}\` ${what}; see ${log}`);
  if (ending === 'not-started') throw outage('unrecorded', 'could not be started');
  if (ending === 'killed') throw outage('unrecorded', 'was killed by a signal');
  if (outcome.exitCode === TRY_LATER) throw outage('exit_75', 'exited 75');
  return { command, code: outcome.exitCode ?? null, log };
}

function optionsFor(pass: Pass, name: string, env: Environment = {}): CommandOptions {
  const { run } = pass.journal;
  const about = { FM_HEAD: run.head, FM_BASE_TIP: pendingOperation(run)?.tip ?? run.base_sync.tip ?? '' };
  return {
    timeoutMs: pass.settings.timeoutMs,
    env: { ...driverEnvironment(run), ...about, ...env },
    onGroup: (pid) => recordChild(pass, pid),
    startLog: () => startLog(pass, name),
  };
}

function startLog({ place: { disk, repository }, journal }: Pass, name: string): string {
  const logs = runPath(repository, journal.run.id, 'logs');
  const log = join(logs, `${disk.list(logs).length + 1}-${name}.log`);
  disk.makeDirectory(logs);
  disk.replace(log, '');
  return log;
}

/** The round is saved before the fixer starts, so that no crash gives it back. */
export async function runFixer(pass: Pass, request: FixRequest): Promise<CommandVerdict> {
  const { place, journal } = pass;
  const { kind, command, directory, paths, output } = request;
  const instruction = readInstruction(place, journal.run.instruction_file).toString();
  journal.save((run) => request.spend(run, { finished: false, error: null, outage: null }));
  try {
    const input = JSON.stringify({ instruction, paths, output });
    const options = { ...optionsFor(pass, 'fixer', { FM_FIX_KIND: kind }), cwd: directory, input };
    return verdictOn('fixer', await runCommand(place, command, options));
  } catch (error) {
    const outage = asOutage(error);
    if (outage) journal.save((run) => endRound(run, kind, outage.message, outage.cause));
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
