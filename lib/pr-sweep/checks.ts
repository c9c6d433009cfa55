// Runs a list of checks, once for each HEAD. A check may have effects, so one that was cut short is not
// run again without a person's word.
import { isDeepStrictEqual } from 'node:util';
import { formatBudget, isSpent } from '../custody/budget.ts';
import { Refusal } from '../system/errors.ts';
import { readWorktree, whyUnclean } from '../system/git-status.ts';
import { describeFailure, type Outcome } from '../system/programs.ts';
import { shellCommand, shellWord } from '../system/text.ts';
import { Detour, NEW_INVOCATION, type Step, type Sweep } from './desk.ts';
import type { CheckRun, Invocation } from './invocation.schema.ts';
import { budgetsOf, currentInvocation } from './invocation.ts';
import type { Checks } from './record.schema.ts';

export interface CheckRequest {
  readonly head: string;
  readonly checks: Checks;
  /** The step to take after a failure. */
  readonly repair: Step;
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
const SAFE_REPEAT: Step = {
  run: 'route --new --confirm-safe-repeat',
  when: 'only if a person confirms that the checks are safe to repeat',
};

export function parseChecks(texts: readonly string[]): Checks {
  if (texts.length > MAX_CHECKS || Buffer.byteLength(texts.join('')) > MAX_CHECK_BYTES)
    throw new Refusal('bad-checks', `give at most ${MAX_CHECKS} checks, of 32 KiB in all`, 'usage');
  return texts.map((text) => ({ command: 'sh', args: ['-c', text] }));
}

export function isSameChecks(one: Checks, other: Checks): boolean {
  return isDeepStrictEqual(one.map(textOf), other.map(textOf));
}

export function checkOptions(checks: Checks): string {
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
    throw new Refusal('checks-frozen', `the checks are fixed until a new invocation (${list}); none was run`);
  }
  if (earlier?.outcome === 'failed') throw failed(request);
  const mayRepeat = safeRepeat && (earlier === undefined || earlier.inherited);
  if ((earlier || request.isInDoubt) && !mayRepeat) throw inDoubt(request);
  const { repairs } = budgetsOf(invocation);
  if (!isSpent(repairs)) return;
  const reason = `the repair attempts are spent (${formatBudget(repairs)}), so no check was run`;
  throw new Detour('repairs-spent', reason, 'person', NEW_INVOCATION);
}

async function runAll(
  sweep: Sweep,
  { head, checks, first }: CheckRequest,
  timeoutMs: number,
): Promise<Fault | undefined> {
  const { programs, repository, onGroup } = sweep;
  let fault = first && faultOf('git diff --check', await first());
  for (const text of checks.map(textOf)) {
    fault ??= faultOf(text, await programs.runShell(text, { cwd: repository.topLevel, timeoutMs, onGroup }));
  }
  if (fault) return fault;
  const worktree = await readWorktree(sweep, repository);
  const change = worktree.head === head ? whyUnclean(worktree) : 'HEAD has moved';
  return change === undefined
    ? undefined
    : { outcome: 'failed', reason: `checks must leave the worktree as it was, but ${change}`, output: '' };
}

function faultOf(name: string, outcome: Outcome): Fault | undefined {
  const { end, exitCode = 0, stdout, stderr } = outcome;
  if (end === 'exited' && exitCode === 0) return undefined;
  // A shell reports that its command was killed as 128 plus the signal.
  const wasCutShort = end === 'timed-out' || end === 'signalled' || (exitCode > 128 && exitCode < 160);
  const reason = end === 'exited' ? `${name} exited ${exitCode}` : describeFailure(name, outcome);
  return { outcome: wasCutShort ? 'unknown' : 'failed', reason, output: (stdout + stderr).slice(-8000) };
}

function textOf({ command, args }: Checks[number]): string {
  const [flag, text, extra] = args;
  const isShellText = command === 'sh' && flag === '-c' && text !== undefined && extra === undefined;
  return isShellText ? text : shellCommand([command, ...args]);
}

function failed({ head, repair }: CheckRequest, output?: string): Detour {
  const reason = `the checks failed on ${head}, and this invocation will not run them there again`;
  return new Detour('check-failed', reason, 'person', repair, output);
}

function inDoubt({ head }: CheckRequest, output?: string): Detour {
  const reason = `a check on ${head} was cut short, so what it did is unknown`;
  return new Detour('check-unknown', reason, 'person', SAFE_REPEAT, output);
}
