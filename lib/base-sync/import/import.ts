// Adopting a run of magi's. Only this folder knows of magi; what leaves it is a run like any other.
import { dirname, join } from 'node:path';
import type { Workplace } from '../../branch/workplace.ts';
import { parseJson } from '../../custody/schema.ts';
import { timestamp } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import { resolveCommit } from '../../system/git.ts';
import { readWorktree, whyUnclean } from '../../system/git-status.ts';
import { compare, picksOf } from '../history.ts';
import { type Access, type OnBranch, ownership, requireBranch, withAccess } from '../pass.ts';
import { locateScratch, readUnfinishedRebase } from '../rebase/inspect.ts';
import { scratchPath } from '../rebase/scratch.ts';
import type { Run } from '../run.schema.ts';
import { readInstruction } from '../settings.ts';
import { reserve } from '../state/episodes.ts';
import { isFinal, pendingOperation, type RunOrigin } from '../state/run.ts';
import { isOwnId, runFile, runPath } from '../store.ts';
import { convertRun } from './convert.ts';
import { type MagiRun, magiRunSchema } from './magi.schema.ts';

const FINISHED = ['merged', 'ready', 'failed', 'verified_noop', 'superseded', 'already_in_base'];
// A process that began this much later than the driver did is another one, even if the clock was adjusted.
const CLOCK_SLACK_MS = 60_000;

/** Adopts the run in magi's record, in one save. The record itself is only read. */
export async function importRun(given: Workplace, path: string, text: string): Promise<Run> {
  const parsed = parseJson(magiRunSchema, Buffer.from(text));
  if (parsed.problem !== undefined)
    throw new Refusal('bad-import', `${path} is not a run record of magi's: ${parsed.problem}`);
  const magi = parsed.value;
  const refusal = (why: string): Refusal =>
    new Refusal('import-refused', `${path} was not imported, because ${why}`);

  return withAccess(given, 'import', async (access, latest) => {
    const { place } = access;
    const { disk, repository } = place;
    const already = runFile(place, magi.id).read();
    if (already) return already;
    const state = requireBranch(repository.topLevel, await readWorktree(place, repository));
    const obstacle = await findObstacle(place, magi, state, latest);
    if (obstacle !== undefined) throw refusal(obstacle);

    const run = convertRun(magi, originOf(access, magi, state, latest), path, timestamp(place.clock));
    const mismatch = await adoptRebase(place, run, magi, state, join(dirname(path), 'base-sync'));
    if (mismatch !== undefined) throw refusal(mismatch);
    disk.makeDirectory(runPath(repository, run.id));
    disk.replace(runPath(repository, run.id, 'imported.json'), text, { durable: true });
    if (run.instruction_file) disk.replace(run.instruction_file, magi.instruction ?? '', { durable: true });
    runFile(place, run.id).write(run);
    return run;
  });
}

async function findObstacle(
  place: Workplace,
  magi: MagiRun,
  state: OnBranch,
  latest: Run | undefined,
): Promise<string | undefined> {
  const { disk, git, repository } = place;
  const winner = magi.candidates.find(({ label }) => label === magi.tally.winner);
  if (FINISHED.includes(magi.status)) return `the run has ended (${magi.status})`;
  if (magi.released_to) return `the run was released to ${magi.released_to}`;
  if (isOwnId(magi.id)) return `its id ${magi.id} has the form of this tool's own`;
  if ((await git.locate(magi.repo))?.commonDirectory !== repository.commonDirectory)
    return `it is for the repository ${magi.repo}`;
  if (!winner?.worktree) return 'it names no winning worktree';
  if (disk.realPath(winner.worktree) !== repository.topLevel)
    return `it is for the worktree ${winner.worktree}; name that with -C`;
  if (winner.branch !== state.branch) return `it is for the branch ${winner.branch}, not ${state.branch}`;
  if (latest && !isFinal(latest)) return `this worktree's run ${latest.id} is unfinished`;
  return (await isDriverGone(place, magi))
    ? undefined
    : `its driver, pid ${magi.driver_pid}, may still be running`;
}

async function isDriverGone({ processes, programs }: Workplace, magi: MagiRun): Promise<boolean> {
  const { driver_pid: pid, driver_started_at: startedAt, driver_exited: exited } = magi;
  if (!pid || (processes.get(pid)?.state ?? 'zombie') === 'zombie') return true;
  if (!startedAt) return exited === true;
  const options = { timeoutMs: 10_000, env: { LC_ALL: 'C', TZ: 'UTC' } };
  const { stdout } = await programs.run('ps', ['-o', 'lstart=', '-p', `${pid}`], options);
  return Date.parse(`${stdout.trim()} UTC`) > Number(startedAt) * 1000 + CLOCK_SLACK_MS;
}

function originOf({ place, settings }: Access, magi: MagiRun, state: OnBranch, latest?: Run): RunOrigin {
  const { review_rounds, gate_fix_rounds } = magi.config?.graph ?? {};
  const { conflict, review, gate } = settings.limits;
  const hasBrief = readInstruction(place, null).length > 0;
  return {
    ...ownership(place),
    id: magi.id,
    ordinal: (latest?.ordinal ?? 0) + 1,
    worktree: place.repository.topLevel,
    branch: state.branch,
    head: state.head,
    remote: magi.config?.merge?.remote ?? 'origin',
    base: magi.base_branch,
    pr: magi.pr?.url ?? place.owner?.pr ?? null,
    instruction_file: hasBrief ? null : runPath(place.repository, magi.id, 'instruction.md'),
    limits: { conflict, review: review_rounds ?? review, gate: gate_fix_rounds ?? gate },
  };
}

/** Takes over a rebase left unfinished in magi's scratch, or says why it is not the one in the record. */
async function adoptRebase(
  place: Workplace,
  run: Run,
  magi: MagiRun,
  state: OnBranch,
  scratch: string,
): Promise<string | undefined> {
  const found = await locateScratch(place, scratch);
  const pending = pendingOperation(run);
  if (pending) {
    const { head, tip, id } = pending;
    if (!(await resolveCommit(place, head)) || !(await resolveCommit(place, tip)))
      return 'the commits of its pending rebase are not in this repository';
    const where = found ? { scratch, adopted: true } : { scratch: scratchPath(place.repository, run, id) };
    Object.assign(pending, where, { picks: picksOf((await compare(place, head, tip)).commits) });
    return undefined;
  }

  const rebase = found && run.resource_block && readUnfinishedRebase(place.disk, found);
  if (!rebase) return undefined;
  const { origHead, headName, onto } = rebase;
  const from = magi.rebase_fixes?.at(-1)?.from ?? origHead;
  const tip = await resolveCommit(place, onto);
  const unclean = whyUnclean(state);
  if (found.commonDirectory !== place.repository.commonDirectory)
    return `${scratch} belongs to another repository`;
  if (headName !== `refs/heads/${run.branch}`) return `the rebase in ${scratch} is of ${headName}`;
  if (origHead !== state.head) return `the rebase in ${scratch} began at ${origHead}, not at HEAD`;
  if (from !== origHead) return `its last fixer round began at ${from}, not at HEAD`;
  if (tip !== onto) return `the rebase in ${scratch} is onto "${onto}", which is no commit`;
  if (unclean) return `a rebase is unfinished, and in ${run.worktree} ${unclean}`;
  const picks = picksOf((await compare(place, origHead, tip)).commits);
  reserve(run, { head: origHead, tip, picks, remote_head: null, scratch, adopted: true });
  return undefined;
}
