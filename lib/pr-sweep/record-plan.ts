import { join } from 'node:path';
import { contains, resolveCommit } from '../system/git.ts';
import { confirm } from './authority.ts';
import { requirePhase, type Sweep } from './desk.ts';
import { listItems } from './items.ts';
import type { Result } from './perform.ts';
import type { Plan } from './plan.schema.ts';
import { badPlan, parsePlan } from './plan.ts';
import { project } from './projection.ts';
import type { Decision } from './record.schema.ts';
import { requireClean } from './scope.ts';

/** Saves the decisions, once. No later command replaces them. */
export async function recordPlan(sweep: Sweep, text: string): Promise<Result> {
  const record = sweep.journal.state;
  requirePhase(record, 'record', 'triage', 'refresh-pending');
  const isFirst = record.phase === 'triage';
  const plan = parsePlan(text, listItems(record.feedback.snapshot));
  if (!isFirst && plan.ownedPaths)
    throw badPlan('/ownedPaths must be left out, as this sweep has been published');
  const ownedPaths = isFirst ? checkPaths(sweep, plan.ownedPaths) : record.ownedPaths;
  const head = requireClean((await confirm(sweep)).worktree, record.publicationHead ?? record.original.head);
  const ledger = await expandCommits(sweep, plan.ledger, head);
  sweep.journal.store(
    isFirst ? { phase: 'recorded', ledger, ownedPaths } : project({ ...record, phase: 'refreshed', ledger }),
  );
  return { message: 'Recorded the plan.' };
}

function checkPaths(sweep: Sweep, paths: string[] | undefined): string[] {
  if (paths === undefined) throw badPlan('/ownedPaths is needed: the files that the fixes may change, or []');
  for (const [index, path] of paths.entries()) {
    const problem = whyNotExact(sweep, path);
    if (problem !== undefined) throw badPlan(`/ownedPaths/${index} (${JSON.stringify(path)}) ${problem}`);
  }
  return [...new Set(paths)];
}

function whyNotExact({ disk, repository }: Sweep, path: string): string | undefined {
  if (path.split('/').some((name) => /^(\.{0,2}|\.git)$|\0|^.{256}/is.test(name)))
    return 'must be a file named from the top of the repository, such as src/app.ts';
  const place = join(repository.topLevel, path);
  const found = disk.stat(place);
  if (found?.kind === 'directory' && !disk.stat(join(place, '.git'))) return 'is a directory; name each file';
  if (found === undefined && /[*?]/.test(path)) return 'is a pattern; name each file';
  if (found === undefined && path !== path.trim()) return 'has a stray space at one end';
  return undefined;
}

/** A reply gives the whole commit ID, however short it was in the plan. */
async function expandCommits(sweep: Sweep, entries: Plan['ledger'], head: string): Promise<Decision[]> {
  const known = new Map<string, string | undefined>();
  const ledger: Decision[] = [];
  for (const [index, { id, kind, disposition, note = '', commit: given }] of entries.entries()) {
    if (given !== undefined && !known.has(given)) known.set(given, await findCommit(sweep, given, head));
    const commit = given && known.get(given);
    if (given && !commit)
      throw badPlan(`item ${id}: /ledger/${index}/commit is not a commit that HEAD contains`);
    ledger.push({ id, kind, disposition, note, ...(commit && { commit }) });
  }
  return ledger;
}

async function findCommit(sweep: Sweep, given: string, head: string): Promise<string | undefined> {
  const commit = await resolveCommit(sweep, given);
  return commit?.startsWith(given.toLowerCase()) && (await contains(sweep, head, commit))
    ? commit
    : undefined;
}
