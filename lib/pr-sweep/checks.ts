// `validate`, and running a list of checks once for each HEAD. A check may have effects, so one that was cut
// short is not run again without a person's word.
import { isDeepStrictEqual } from 'node:util';
import { endingOf, runChecks } from '../branch/checks.ts';
import { formatBudget, isSpent } from '../custody/budget.ts';
import type { GitConfig } from '../system/git.ts';
import { readWorktree, whyUnclean } from '../system/git-status.ts';
import { describeFailure, type Outcome } from '../system/programs.ts';
import { shellCommand, shellWord } from '../system/text.ts';
import { budgetsOf, currentInvocation } from './invocation.ts';
import { confirmUnchanged } from './pull-request.ts';
import type { CheckList, CheckRun, Invocation } from './record.schema.ts';
import { COMMIT, NEW_INVOCATION, type NextStep, SweepRefusal } from './refusal.ts';
import { recordBeforePush, requireClean, requireDescent } from './scope.ts';
import type { Sweep, VerbResult } from './sweep.ts';

interface CheckRequest {
  readonly head: string;
  readonly checks: CheckList;
  /** The step to take after a failure. */
  readonly repair: NextStep;
  /** An earlier run is in doubt, though no invocation has a note of it. */
  readonly isInDoubt?: boolean;
  /** Called once the run is sure to be made, before it is. */
  readonly onStart?: () => void;
  /** The tool's own check, which comes first. */
  readonly first?: () => Promise<Outcome>;
}

interface Fault {
  readonly outcome: 'failed' | 'unknown';
  readonly reason: string;
  readonly output: string;
}

const MAX_CHECKS = 32;
const MAX_CHECK_BYTES = 32 * 1024;
const SAFE_REPEAT: NextStep = {
  verb: 'route',
  args: '--new --confirm-safe-repeat',
  when: 'only if a person confirms that the checks are safe to repeat',
};

/** With no checks given, it runs the invocation's own list. */
export async function validate(sweep: Sweep, given: CheckList): Promise<VerbResult> {
  recordBeforePush(sweep, 'validate');
  const { worktree, config } = await confirmUnchanged(sweep);
  const head = await requireDescent(sweep, requireClean(worktree));
  const checks = given.length > 0 ? given : (currentInvocation(sweep).state.frozenChecks ?? []);
  const repair = { ...COMMIT, when: 'once the fault is mended' };
  await passChecks(sweep, { head, checks, repair, first: () => checkDiff(sweep, config, head) });
  requireClean((await confirmUnchanged(sweep)).worktree, head);
  sweep.journal.store({ validation: { head, checks } });
  return { message: `Validated ${head}.` };
}

function checkDiff({ git, repository, journal }: Sweep, config: GitConfig, head: string): Promise<Outcome> {
  // Or each line added to a file with CRLF endings would count as trailing white space.
  const whitespace = `core.whitespace=cr-at-eol,${config.get('core.whitespace')?.at(-1) ?? ''}`;
  const range = `${journal.state.original.head}..${head}`;
  return git.run(repository.topLevel, ['-c', whitespace, 'diff', '--check', '--no-color', range, '--']);
}

export function parseChecks(texts: readonly string[]): CheckList {
  if (texts.length > MAX_CHECKS || Buffer.byteLength(texts.join('')) > MAX_CHECK_BYTES)
    throw new SweepRefusal('bad-checks', `give at most ${MAX_CHECKS} checks, of 32 KiB in all`);
  return texts.map((text) => ({ command: 'sh', args: ['-c', text] }));
}

export function isSameChecks(one: CheckList, other: CheckList): boolean {
  return isDeepStrictEqual(one.map(textOf), other.map(textOf));
}

export function checkOptions(checks: CheckList): string {
  return checks.map((check) => ` --check ${shellWord(textOf(check))}`).join('');
}

/** Returns only if the checks have passed on this HEAD, now or earlier in the invocation. */
export async function passChecks(sweep: Sweep, request: CheckRequest): Promise<void> {
  const { head, checks } = request;
  const invocation = currentInvocation(sweep);
  const { executed, limits } = invocation.state;
  const earlier = executed.find((run) => run.head === head && isSameChecks(run.checks, checks));
  if (earlier?.outcome === 'passed') return;
  requireAllowed(invocation.state, request, earlier);

  const others = executed.filter((run) => run !== earlier);
  const save = (outcome: CheckRun['outcome']): void =>
    void invocation.store({ frozenChecks: checks, executed: [...others, { head, checks, outcome }] });
  request.onStart?.();
  save('unknown');
  const fault = await runAll(sweep, request, limits.checkTimeoutMinutes * 60_000);
  save(fault?.outcome ?? 'passed');
  if (fault === undefined) return;
  const output = `${fault.reason}\n${fault.output}`;
  throw fault.outcome === 'failed' ? failed(request, output) : inDoubt(request, output);
}

function requireAllowed(invocation: Invocation, request: CheckRequest, earlier: CheckRun | undefined): void {
  const { frozenChecks, safeRepeat } = invocation;
  if (frozenChecks && !isSameChecks(frozenChecks, request.checks)) {
    const list = checkOptions(frozenChecks).trim() || 'none';
    const message = `the checks are fixed until a new invocation (${list}); none was run`;
    throw new SweepRefusal('checks-frozen', message);
  }
  if (earlier?.outcome === 'failed') throw failed(request);
  const mayRepeat = safeRepeat && (earlier === undefined || earlier.inherited);
  if ((earlier || request.isInDoubt) && !mayRepeat) throw inDoubt(request);
  const { repairs } = budgetsOf(invocation);
  if (!isSpent(repairs)) return;
  const reason = `the repair attempts are spent (${formatBudget(repairs)}), so no check was run`;
  throw new SweepRefusal('repairs-spent', reason, { next: NEW_INVOCATION });
}

async function runAll(sweep: Sweep, request: CheckRequest, timeoutMs: number): Promise<Fault | undefined> {
  const { head, checks, first } = request;
  const { repository, onGroup } = sweep;
  const own = await first?.();
  if (own && endingOf(own) !== 'passed') return faultOf('git diff --check', own);
  const last = (await runChecks(sweep, checks.map(textOf), { timeoutMs, onGroup })).at(-1);
  if (last && last.ending !== 'passed') return faultOf(last.command, last.outcome);
  const worktree = await readWorktree(sweep, repository);
  const change = worktree.head === head ? whyUnclean(worktree) : 'HEAD has moved';
  return change === undefined
    ? undefined
    : { outcome: 'failed', reason: `checks must leave the worktree as it was, but ${change}`, output: '' };
}

function faultOf(name: string, outcome: Outcome): Fault {
  const { end, exitCode, stdout, stderr } = outcome;
  const wasCutShort = ['killed', 'crashed', 'timed-out'].includes(endingOf(outcome));
  const reason = end === 'exited' ? `${name} exited ${exitCode}` : describeFailure(name, outcome);
  return { outcome: wasCutShort ? 'unknown' : 'failed', reason, output: (stdout + stderr).slice(-8000) };
}

function textOf({ command, args }: CheckList[number]): string {
  const [flag, text, extra] = args;
  const isShellText = command === 'sh' && flag === '-c' && text !== undefined && extra === undefined;
  return isShellText ? text : shellCommand([command, ...args]);
}

function failed({ head, repair }: CheckRequest, output?: string): SweepRefusal {
  const reason = `the checks failed on ${head}, and this invocation will not run them there again`;
  return new SweepRefusal('check-failed', reason, { next: repair, output });
}

function inDoubt({ head }: CheckRequest, output?: string): SweepRefusal {
  const reason = `a check on ${head} was cut short, so what it did is unknown`;
  return new SweepRefusal('check-unknown', reason, { next: SAFE_REPEAT, output });
}
