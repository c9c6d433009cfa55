// `begin` and `finish` take the single steps in their order, each with its own checks and its own journal.
import { Refusal } from '../system/errors.ts';
import { readWorktree } from '../system/git-status.ts';
import { validate } from './checks.ts';
import { commit } from './commit.ts';
import { needsCheckList, owesChecks } from './import.ts';
import type { GoAhead } from './invocation.ts';
import { showUnsettled } from './plan.ts';
import { publish } from './publish.ts';
import type { CheckList } from './record.schema.ts';
import { PLANNED_PHASES } from './record.ts';
import { finalize, refresh } from './refresh.ts';
import { SweepRefusal } from './refusal.ts';
import { resolve } from './resolve.ts';
import { resume } from './resume.ts';
import { route, start } from './route.ts';
import { findSweep, recordFor, type Sweep, type SweepPlace, type VerbResult } from './sweep.ts';

const MAX_REFRESHES = 3;

/** Routes, then starts or resumes, and shows whatever has yet to be decided. */
export async function begin(
  place: SweepPlace,
  url: string | undefined,
  goAhead: GoAhead,
): Promise<VerbResult> {
  const routed = await route(place, url, goAhead);
  const found = routed.extra?.route;
  if (!found?.ticket) return routed;
  const begun = await (found.action === 'start' ? start : resume)(place, found.ticket);
  const sweep = findSweep(place);
  const shown = sweep?.journal.state.ledger === null ? showUnsettled(sweep) : undefined;
  return {
    message: [begun.message, shown?.message].filter(Boolean).join(' '),
    next: shown?.next,
    extra: { route: { ...found, ticket: null }, ...begun.extra, ...shown?.extra },
  };
}

/** Takes every step that is left, from the commit on. */
export async function finish(sweep: Sweep, message: string, checks: CheckList): Promise<VerbResult> {
  const record = recordFor(sweep, 'finish', ...PLANNED_PHASES);
  const done = record.phase === 'recorded' ? await deliver(sweep, message, checks) : [];
  for (let refreshes = 1; ; refreshes++) {
    try {
      await refresh(sweep);
      done.push(await resolve(sweep, []));
      const { state } = sweep.journal;
      if (needsCheckList(state) && checks.length === 0) return together(done);
      return together([...done, await finalize(sweep, owesChecks(state) ? checks : [])]);
    } catch (error) {
      const isNews = error instanceof Refusal && ['feedback-changed', 'base-moved'].includes(error.code);
      if (!isNews || refreshes === MAX_REFRESHES) throw error;
    }
  }
}

async function deliver(sweep: Sweep, message: string, checks: CheckList): Promise<VerbResult[]> {
  const done: VerbResult[] = [];
  if ((await readWorktree(sweep, sweep.repository)).changes.length > 0) {
    if (message.trim() === '')
      throw new SweepRefusal(
        'bad-usage',
        'there are changes to commit, so -m is needed; nothing was changed',
      );
    done.push(await commit(sweep, message));
  }
  const { head } = await readWorktree(sweep, sweep.repository);
  const { original, validation } = sweep.journal.state;
  if (head !== original.head && (head !== validation?.head || checks.length > 0))
    done.push(await validate(sweep, checks));
  return [...done, await publish(sweep)];
}

function together(results: readonly VerbResult[]): VerbResult {
  const message = results.map((result) => result.message).join(' ');
  return results.at(-1)?.isAllSettled ? { message, next: null } : { message };
}
