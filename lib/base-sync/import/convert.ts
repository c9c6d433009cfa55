// Turns magi's record into ours. Whatever it spent stays spent, and nothing is inferred in its favour.
import { sha256 } from '../../system/text.ts';
import type { Approval, Episode, Run, Stop } from '../run.schema.ts';
import { newOperation } from '../state/episodes.ts';
import { newEpisode, newRun, type RunOrigin, SLOTS_PER_EPISODE, statusOf } from '../state/run.ts';
import type { MagiBoundary, MagiRun, MagiStop } from './magi.schema.ts';

/** Gives each time in the record its place in our order of events. */
type Sequence = (at: string | null | undefined) => number;

const COMMIT = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const TYPED = ['exhausted', 'conflict', 'divergence', 'publication', 'closing_integrated_pr'] as const;

export function convertRun(magi: MagiRun, origin: RunOrigin, source: string, at: string): Run {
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
