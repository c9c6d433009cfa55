// Slots, progress and outages, and the two ways to a new episode: the owner's resumption after an outage, and
// the owner's approval after exhaustion.
import { spend } from '../../custody/budget.ts';
import type { Approval, Operation, OutageCause, Run, Stop } from '../run.schema.ts';
import {
  clearStop,
  currentEpisode,
  currentStop,
  lastPass,
  newEpisode,
  operationOf,
  pendingApproval,
  SLOTS_PER_EPISODE,
  short,
} from './run.ts';
import { archiveVerdicts, moveHead } from './verdicts.ts';

/** What a pass found after its fetch. Approvals and resumptions are checked against it. */
export interface PassFacts {
  /** The task that owns the worktree now. */
  readonly task: string | null;
  readonly instruction: string;
  readonly head: string;
  readonly tip: string;
}

export type OperationStart = Pick<
  Operation,
  'head' | 'tip' | 'picks' | 'remote_head' | 'scratch' | 'adopted' | 'by_merge' | 'left_out'
>;

export function nextOperationId(run: Run): number {
  return Math.max(run.base_sync.attempts, ...run.base_sync_recovery.operations.map(({ id }) => id)) + 1;
}

/** Spends a slot. A rebase that is adopted half-way is charged even past the limit. */
export function reserve(run: Run, start: OperationStart): void {
  const episode = currentEpisode(run);
  run.base_sync_recovery.operations.push(newOperation(nextOperationId(run), episode.id, start));
  episode.used = start.adopted ? episode.used + 1 : spend(episode).used;
  run.base_sync.attempts++;
}

export function newOperation(id: number, episode: number, start: OperationStart): Operation {
  const notBegun = { pause: null, validated_head: null, moving: false, kept_patches: false };
  return { id, episode, ...start, ...notBegun, finished: false, failed: false };
}

export function completeOperation(run: Run, head: string, keptPatches: boolean): void {
  const done = { validated_head: head, kept_patches: keptPatches, moving: false, finished: true };
  const { tip } = Object.assign(operationOf(run), done);
  if (run.base_sync.tip === tip) run.base_sync.behind = 0;
  moveHead(run, head);
  noteProgress(run);
  currentEpisode(run).last_sync_head = head;
}

/** The slot stays spent. */
export function failOperation(run: Run): void {
  Object.assign(operationOf(run), { pause: null, finished: true, failed: true });
}

export function noteProgress(run: Run): void {
  const episode = currentEpisode(run);
  episode.synced_head = run.head;
  if (episode.boundary) episode.prior_boundaries.push(episode.boundary);
  episode.boundary = null;
}

/** An outage of known cause that follows progress leaves a boundary, from which the owner may resume. */
export function recordOutage(run: Run, cause: OutageCause, detail: string, at: string): void {
  run.resource_block = { cause, detail, at };
  const episode = currentEpisode(run);
  if (cause === 'unrecorded' || episode.synced_head === null) return;
  episode.boundary ??= { pass: lastPass(run), head: episode.synced_head, at, seq: run.seq, consumed: false };
}

/** Returns its generation. */
export function addResumption(run: Run, instruction: string): number {
  const generation = Math.max(lastUsedGeneration(run), ...run.resumptions.map((each) => each.generation)) + 1;
  run.resumptions.push({ generation, task: run.task, instruction, seq: run.seq });
  return generation;
}

/** Opens an episode if the owner resumed after the boundary, and nothing has changed since. */
export function renew(run: Run, { task, instruction, head, tip }: PassFacts): void {
  const { boundary } = currentEpisode(run);
  const resumption = run.resumptions.at(-1);
  if (currentStop(run) || !boundary || boundary.consumed || !resumption) return;
  const { generation } = resumption;
  if (resumption.seq <= boundary.seq || generation <= lastUsedGeneration(run)) return;
  if (resumption.task !== task || resumption.instruction !== instruction || boundary.head !== head) return;

  boundary.consumed = true;
  const episode = openEpisode(run, 'resumption');
  const renewal = { task, run: run.id, generation, instruction, episode, boundary_pass: boundary.pass };
  run.base_sync_recovery.renewals.push({ ...renewal, head, tip });
}

/** Returns its id. */
function openEpisode(run: Run, reason: string, limit?: number): number {
  const id = currentEpisode(run).id + 1;
  run.base_sync_recovery.episodes.push(newEpisode(id, reason, limit));
  return id;
}

function lastUsedGeneration({ base_sync_recovery: { renewals, authorizations } }: Run): number {
  return Math.max(0, ...[...renewals, ...authorizations].map(({ generation }) => generation ?? 0));
}

/** An approval holds only for the world that the owner saw. */
export function approve(run: Run, facts: PassFacts, generation: number | null, at: string): void {
  const stop = currentStop(run);
  if (stop?.kind !== 'exhausted') throw new Error(`run ${run.id} is not exhausted`);
  stop.rejection = null;
  run.base_sync_recovery.authorizations.push({
    run: run.id,
    task: facts.task,
    stop: { ...stop },
    scope: { tip: facts.tip, instruction: facts.instruction, episode: currentEpisode(run).id },
    generation,
    interval: true,
    at,
    consumed: false,
    invalidated: null,
  });
}

/** Uses up the pending approval, if there is one: it opens an episode, or is invalidated with the reason. */
export function consumeApproval(run: Run, facts: PassFacts): void {
  const approval = pendingApproval(run);
  if (approval === undefined) return;
  approval.consumed = true;
  approval.invalidated = findMismatch(run, approval, facts) ?? null;
  const stop = currentStop(run);
  if (approval.invalidated !== null) {
    if (stop) stop.rejection = approval.invalidated;
    return;
  }
  archiveVerdicts(run, 'e2e', 'gate');
  clearStop(run, 'exhausted');
  openEpisode(run, 'approval', approval.interval ? SLOTS_PER_EPISODE : 1);
}

/** A part of its scope that is null limits nothing. */
function findMismatch(run: Run, approval: Approval, facts: PassFacts): string | undefined {
  const { tip = null, instruction = null, episode = null } = approval.scope ?? {};
  const { generation, stop } = approval;
  if (approval.run !== run.id) return `it was given for run ${approval.run}`;
  if (approval.task !== facts.task) return 'the worktree passed to another task';
  if (stop.head !== facts.head) return `HEAD moved from ${short(stop.head)} to ${short(facts.head)}`;
  if (!isSameExhaustion(stop, currentStop(run))) return 'the stop that it was given for no longer stands';
  if (tip !== null && tip !== facts.tip) return `the base moved from ${short(tip)} to ${short(facts.tip)}`;
  if (instruction !== null && instruction !== facts.instruction) return 'the instruction was edited';
  if (episode !== null && episode !== currentEpisode(run).id) return `episode ${episode} has ended`;
  if (generation !== null && run.base_sync_recovery.renewals.some((used) => used.generation >= generation))
    return `resumption ${generation} was already used`;
  return undefined;
}

function isSameExhaustion(approved: Stop, current: Stop | null): boolean {
  if (approved.kind !== 'exhausted' || current?.kind !== 'exhausted') return false;
  return approved.head === current.head && approved.attempts === current.attempts;
}
