import type { GitConfig } from '../system/git.ts';
import type { Outcome } from '../system/programs.ts';
import { confirm } from './authority.ts';
import { passChecks } from './checks.ts';
import { requirePhase, type Sweep } from './desk.ts';
import { currentInvocation } from './invocation.ts';
import type { Result } from './perform.ts';
import type { Checks } from './record.schema.ts';
import { requireClean, requireDescent, requireNoPendingScope } from './scope.ts';

const REPAIR = { run: 'commit -m <message>', when: 'once the fault is mended' };

/** With no checks given, it runs the invocation's own list. */
export async function validate(sweep: Sweep, given: Checks): Promise<Result> {
  const record = sweep.journal.state;
  requirePhase(record, 'validate', 'recorded');
  requireNoPendingScope(record);
  const { worktree, config } = await confirm(sweep);
  const head = await requireDescent(sweep, record, requireClean(worktree));
  const checks = given.length > 0 ? given : (currentInvocation(sweep).state.frozenChecks ?? []);
  await passChecks(sweep, { head, checks, repair: REPAIR, first: () => checkDiff(sweep, config, head) });
  requireClean((await confirm(sweep)).worktree, head);
  sweep.journal.store({ validation: { head, checks } });
  return { message: `Validated ${head}.` };
}

function checkDiff({ git, repository, journal }: Sweep, config: GitConfig, head: string): Promise<Outcome> {
  // Or each line added to a file with CRLF endings would count as trailing white space.
  const whitespace = `core.whitespace=cr-at-eol,${config.get('core.whitespace')?.at(-1) ?? ''}`;
  const range = `${journal.state.original.head}..${head}`;
  return git.run(repository.topLevel, ['-c', whitespace, 'diff', '--check', '--no-color', range, '--']);
}
