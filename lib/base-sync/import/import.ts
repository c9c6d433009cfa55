import { dirname, join } from 'node:path';
import type { Workplace } from '../../branch/workplace.ts';
import { parseJson } from '../../custody/schema.ts';
import { timestamp } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import { resolveCommit } from '../../system/git.ts';
import { readWorktree, whyUnclean } from '../../system/git-status.ts';
import { sha256 } from '../../system/text.ts';
import { compare, picksOf } from '../history.ts';
import { type Access, type OnBranch, ownership, requireBranch, withAccess } from '../pass.ts';
import { locateScratch, readUnfinishedRebase, scratchPath } from '../rebase/scratch.ts';
import type { Approval, Episode, Run, Stop } from '../run.schema.ts';
import { readInstruction } from '../settings.ts';
import { newOperation, reserve } from '../state/episodes.ts';
import {
  isFinal,
  newEpisode,
  newRun,
  pendingOperation,
  type RunOrigin,
  SLOTS_PER_EPISODE,
  statusOf,
} from '../state/run.ts';
import { isOwnId, runFile, runPath } from '../store.ts';
import { type MagiBoundary, type MagiRun, type MagiStop, magiRunSchema } from './magi.schema.ts';

// Adopting a run of magi's. Only this folder knows of magi; what leaves it is a run like any other.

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

// Turns magi's record into ours. Whatever it spent stays spent, and nothing is inferred in its favour.

/** Gives each time in the record its place in our order of events. */
type Sequence = (at: string | null | undefined) => number;

const COMMIT = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const TYPED = ['exhausted', 'conflict', 'divergence', 'publication', 'closing_integrated_pr'] as const;

function convertRun(magi: MagiRun, origin: RunOrigin, source: string, at: string): Run {
  const { tip = null, behind, attempts = 0 } = magi.base_sync ?? {};
  const run: Run = {
    ...newRun(origin),
    ...convertRepairs(magi),
    imported: { source, at },
    base_sync: { tip, behind: behind ?? 0, attempts },
    passes: (magi.passes ?? []).map(({ index, started_at, end }) => ({
      index,
      started_at,
      end: end?.how === 'parked' ? 'recorded' : 'unrecorded',
    })),
    resource_block: magi.resource_block
      ? { cause: 'unrecorded', detail: magi.resource_block.detail ?? '', at: magi.resource_block.at ?? '' }
      : null,
  };
  const times = timesIn(magi);
  const places = new Map(times.map((time, index) => [time, index + 1]));
  run.base_sync_recovery = convertRecovery(magi, run, (time) => places.get(Date.parse(time ?? '')) ?? 0);
  return { ...run, seq: times.length + 1, status: statusOf(run) };
}

function timesIn({ base_sync_recovery: recovery }: MagiRun): number[] {
  const episodes = recovery?.episodes ?? [];
  const boundaries = episodes.flatMap((each) => [each.boundary, ...(each.prior_boundaries ?? [])]);
  const approved = (recovery?.authorizations ?? []).map(({ stop }) => stop);
  const events = [recovery?.stop, ...(recovery?.stops ?? []), ...approved, ...boundaries];
  return events
    .map((event) => Date.parse(event?.at ?? ''))
    .filter(Number.isFinite)
    .sort((one, other) => one - other);
}

function convertRepairs(magi: MagiRun): Partial<Run> {
  const outcomes = (magi.gate ?? []).map(({ command, code }) => ({ command, code: code ?? null, log: null }));
  const commands = outcomes.map(({ command }) => command);
  const spentRound = { head: null, finished: true, error: null, outage: null };
  const head = magi.gate_ran ? magi.gate_head : null;
  return {
    // Nothing shows that the tree was clean after magi's gate, so its verdict is history.
    verification_history: head ? [{ check: 'gate', head, commands, outcomes }] : [],
    reviews: (magi.reviews ?? []).map(({ head, clean }) => ({
      head,
      clean,
      command: null,
      log: null,
      seq: 0,
    })),
    gate_fixes: (magi.gate_fixes ?? []).map(() => spentRound),
    rebase_fixes: (magi.rebase_fixes ?? []).map(({ stop, paths, finished, error, outage }) => ({
      operation: null,
      stop: typeof stop === 'string' && COMMIT.test(stop) ? stop : null,
      paths: paths ?? [],
      finished: finished ?? false,
      error: error ?? null,
      outage: (outage ?? null) === null ? null : 'unrecorded',
    })),
  };
}

function convertRecovery(magi: MagiRun, run: Run, seqOf: Sequence): Run['base_sync_recovery'] {
  const recovery = magi.base_sync_recovery ?? {};
  const { tip, attempts } = run.base_sync;
  const text = magi.base_sync?.conflict;
  const current = recovery.stop ?? (text ? { head: run.head, tip, detail: text } : null);
  const stop = current && convertStop(run, current, seqOf(current.at));
  const stops = (recovery.stops ?? []).map((each) => convertStop(run, each, seqOf(each.at)));
  const isListed = stops.some(({ kind, head }) => kind === stop?.kind && head === stop.head);
  const authorizations = convertApprovals(magi, run, seqOf);
  const last = authorizations.at(-1);
  const episodes = convertEpisodes(magi, seqOf);
  return {
    episodes: episodes.length > 0 ? episodes : [{ ...newEpisode(0, 'initial'), used: attempts }],
    operations: (recovery.operations ?? []).map(({ id, episode, head, tip, finished, validated_head }) => ({
      ...newOperation(id, episode, { head, tip, picks: [], remote_head: null, scratch: '', adopted: false }),
      finished,
      validated_head: validated_head ?? null,
    })),
    stop: stop && { ...stop, rejection: last?.stop.head === stop.head ? last.invalidated : null },
    stops: [...stops, ...(stop && !isListed ? [stop] : [])].sort((one, other) => one.seq - other.seq),
    renewals: (recovery.renewals ?? []).map((renewal) => {
      const { task = null, run, generation, instruction, episode, boundary_pass, head, tip } = renewal;
      return { task, run, generation, instruction: sha256(instruction), episode, boundary_pass, head, tip };
    }),
    authorizations,
  };
}

function convertEpisodes({ base_sync_recovery: recovery }: MagiRun, seqOf: Sequence): Episode[] {
  const convert = ({ pass, head, at, consumed }: MagiBoundary): Episode['prior_boundaries'][number] => ({
    pass,
    head,
    at,
    seq: seqOf(at),
    consumed: consumed ?? false,
  });
  return (recovery?.episodes ?? []).map((episode) => ({
    ...newEpisode(episode.id, episode.reason ?? 'imported'),
    used: episode.used,
    synced_head: episode.synced_head ?? null,
    last_sync_head: episode.last_sync_head ?? null,
    boundary: episode.boundary ? convert(episode.boundary) : null,
    prior_boundaries: (episode.prior_boundaries ?? []).map(convert),
  }));
}

function convertApprovals(magi: MagiRun, run: Run, seqOf: Sequence): Approval[] {
  return (magi.base_sync_recovery?.authorizations ?? []).map(({ scope, stop, task, ...approval }) => ({
    run: approval.run ?? run.id,
    // The run's task in magi is whichever task has the worktree here.
    task: task && task !== magi.origin?.task ? task : run.task,
    stop: convertStop(run, stop, seqOf(stop.at)),
    scope: scope
      ? {
          tip: scope.tip ?? null,
          instruction: typeof scope.instruction === 'string' ? sha256(scope.instruction) : null,
          episode: scope.episode ?? null,
        }
      : null,
    generation: approval.generation ?? null,
    interval: approval.interval ?? false,
    at: approval.at ?? '',
    consumed: approval.consumed,
    invalidated: approval.invalidated ?? null,
  }));
}

function convertStop(run: Run, stop: MagiStop, seq: number): Stop {
  const detail = stop.detail ?? '';
  const kind = stop.kind ? TYPED.find((each) => each === stop.kind) : classifyStop(run, detail);
  return {
    kind: kind ?? 'unknown',
    head: stop.head,
    tip: stop.tip ?? null,
    attempts: stop.attempts ?? run.base_sync.attempts,
    detail,
    at: stop.at ?? '',
    seq,
    unverified_sync: stop.unverified_sync ?? false,
    check: null,
    rejection: null,
  };
}

/** Older records give only a sentence. An approval can pass exhaustion, so only its exact words count. */
export function classifyStop({ remote, base, branch, base_sync }: Run, text: string): Stop['kind'] {
  const moved = `${base} moved ${base_sync.behind} commit(s) ahead of ${branch} after 4`;
  const exhaustion = [
    `${moved} rebase(s); rebasing again would only race it`,
    `${moved} synchronization(s); synchronizing again would only race it`,
  ];
  const closing = `${branch} is already in ${remote}/${base}, but its pull request could not be closed (`;
  if (base_sync.attempts >= SLOTS_PER_EPISODE && exhaustion.includes(text)) return 'exhausted';
  if (text.startsWith(closing) && text.endsWith('); resume to retry')) return 'closing_integrated_pr';
  if (text.includes('not rebasing over')) return 'divergence';
  if (/refused the push|could not push|could not be pushed/.test(text)) return 'publication';
  return text.includes('conflicts with') && text.includes('did not rebase') ? 'conflict' : 'unknown';
}
