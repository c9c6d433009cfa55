import { dirname, join } from 'node:path';
import { type CommandOptions, type CommandResult, runChecks, runCommand } from '../branch/checks.ts';
import type { Disk } from '../system/disk.ts';
import { contains } from '../system/git.ts';
import { listPaths } from '../system/git-status.ts';
import { describeFailure } from '../system/programs.ts';
import type { Environment } from '../system/system.ts';
import { runGit, tryGit, withRepositoryLock } from './git.ts';
import { asOutage, Outage } from './outage.ts';
import { driverEnvironment, type Pass, readRunBranch, recordChild } from './pass.ts';
import type { CheckName, CheckVerdict, OutageCause, Round, Run } from './run.schema.ts';
import { readInstruction } from './settings.ts';
import { lastOf, pendingOperation } from './state/run.ts';
import { runPath } from './store.ts';

// The user's own commands, the checks and the fixer, and what a run makes of the ways in which they end.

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

export function endRound(run: Run, kind: FixRequest['kind'], error?: string, outage?: OutageCause): void {
  const round = lastOf<Round>(run[ROUNDS[kind]]);
  Object.assign(round, { finished: true, error: error ?? null, outage: outage ?? null });
}

// Turning what a fixer left in the worktree into a commit that holds the fix, and nothing else.

const KEPT = 'its edits are left for you to commit or discard';
// Each costs a run of the check.
const MOST_FILES_TRIED = 5;

/**
 * Says what went wrong, if anything did. A fixer that made the commit itself has done no harm. `isAlone` tells
 * whether the task's worker has stayed at rest.
 */
export async function commitFix(
  pass: Pass,
  name: CheckName,
  { code, log }: CommandVerdict,
  isAlone: () => Promise<boolean>,
): Promise<string | undefined> {
  const before = pass.journal.run.head;
  const { head, changes, operation } = await readRunBranch(pass);
  const disturbed = `the worker took a turn beside the fixer, so nobody knows whose each edit is; ${KEPT}`;
  if (code === null) return `the fixer timed out (see ${log}); ${KEPT}`;
  if (operation !== undefined) return `the fixer left a ${operation} under way`;
  if (!(await contains(pass.place, head, before)))
    return `the fixer rewrote the branch, which was at ${before}`;
  if (!(await isAlone())) return disturbed;

  await runGit(pass, ['add', '--update']);
  const created = changes.filter(({ kind }) => kind === 'untracked').map(({ path }) => path);
  const needed = await siftNewFiles(pass, name === 'review' ? 'gate' : name, created, log);
  if (needed.length === created.length) forgetAside(pass, log);
  if (!(await isAlone())) return disturbed;
  if (needed.length > 0) {
    const add = ['--literal-pathspecs', 'add', '--pathspec-from-file=-', '--pathspec-file-nul'];
    await runGit(pass, add, { input: needed.join('\0') });
  }
  const hasEdits = changes.length > created.length;
  if (!hasEdits && needed.length === 0) {
    const strays = created.length > 0 ? `, and only left ${listPaths(created)}` : '';
    return head === before ? `the fixer changed nothing${strays} (see ${log})` : undefined;
  }
  const commit = ['commit', '--quiet', '--message', `Fix what the ${name} reported`];
  const outcome = await withRepositoryLock(pass, () => tryGit(pass, commit));
  return outcome.exitCode === 0
    ? undefined
    : `the fix could not be committed (${describeFailure('git', outcome)}); ${KEPT}`;
}

/** A new file that was not staged may be a log or a note. It stays only if the check needs it, and else goes aside. */
async function siftNewFiles(
  pass: Pass,
  name: CheckName,
  files: string[],
  log: string | null,
): Promise<string[]> {
  const { disk, repository } = pass.place;
  let present = files;
  const leave = (wanted: string[]): string[] => {
    const [going, coming] = [
      present.filter((path) => !wanted.includes(path)),
      wanted.filter((path) => !present.includes(path)),
    ];
    setAside(pass, going, repository.topLevel, log);
    moveFiles(disk, coming, asideOf(log), repository.topLevel);
    present = wanted;
    return wanted;
  };
  const passesWith = async (wanted: string[]): Promise<boolean> => {
    leave(wanted);
    return (await runCheckCommands(pass, name)).every(({ code }) => code === 0);
  };
  if (files.length === 0 || files.length > MOST_FILES_TRIED) return leave([]);
  if ((await passesWith([])) || !(await passesWith(files))) return leave([]);
  let needed = files;
  for (const file of files) {
    const others = needed.filter((path) => path !== file);
    if (others.length > 0 && (await passesWith(others))) needed = others;
  }
  return leave(needed);
}

/** Files that a fixer left, and that are no part of its fix, are kept beside its log. */
export function setAside(pass: Pass, paths: readonly string[], from: string, log: string | null): void {
  if (paths.length === 0) return;
  pass.journal.save((run) =>
    Object.assign(run, { set_aside: [...new Set([...(run.set_aside ?? []), asideOf(log)])] }),
  );
  moveFiles(pass.place.disk, paths, from, asideOf(log));
}

function forgetAside({ journal }: Pass, log: string | null): void {
  journal.save((run) => {
    if (run.set_aside) run.set_aside = run.set_aside.filter((directory) => directory !== asideOf(log));
  });
}

function asideOf(log: string | null): string {
  return `${log}.files`;
}

function moveFiles(disk: Disk, paths: readonly string[], from: string, to: string): void {
  for (const path of paths) {
    disk.makeDirectory(dirname(join(to, path)));
    disk.move(join(from, path), join(to, path));
  }
}
