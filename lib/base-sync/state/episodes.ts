// Slots, progress and outages, and the one way in which an outage leads to a new episode.
import { spend } from '../../custody/budget.ts';
import type { Cause, Operation, Run } from '../run.schema.ts';
import { moveHead } from './evidence.ts';
import { currentEpisode, lastPass, newEpisode, operationOf, standingStop } from './run.ts';

/** What a pass found after its fetch. Approvals and resumptions are checked against it. */
export interface Facts {
  /** The task that owns the worktree now. */
  readonly task: string | null;
  readonly instruction: string;
  readonly head: string;
  readonly tip: string;
}

export type Reservation = Pick<Operation, 'head' | 'tip' | 'picks' | 'remote_head' | 'scratch' | 'adopted'>;

export function nextOperationId(run: Run): number {
  return Math.max(run.base_sync.attempts, ...run.base_sync_recovery.operations.map(({ id }) => id)) + 1;
}

/** Spends a slot. A rebase that began before the run was imported is charged even past the limit. */
export function reserve(run: Run, reservation: Reservation): void {
  const episode = currentEpisode(run);
  run.base_sync_recovery.operations.push(newOperation(nextOperationId(run), episode.id, reservation));
  episode.used = reservation.adopted ? episode.used + 1 : spend(episode).used;
  run.base_sync.attempts++;
}

export function newOperation(id: number, episode: number, reservation: Reservation): Operation {
  const notBegun = { pause: null, validated_head: null, moving: false, kept_patches: false };
  return { id, episode, ...reservation, ...notBegun, finished: false, failed: false };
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
export function block(run: Run, cause: Cause, detail: string, at: string): void {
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
export function renew(run: Run, { task, instruction, head, tip }: Facts): void {
  const { boundary } = currentEpisode(run);
  const resumption = run.resumptions.at(-1);
  if (standingStop(run) || !boundary || boundary.consumed || !resumption) return;
  const { generation } = resumption;
  if (resumption.seq <= boundary.seq || generation <= lastUsedGeneration(run)) return;
  if (resumption.task !== task || resumption.instruction !== instruction || boundary.head !== head) return;

  boundary.consumed = true;
  const episode = openEpisode(run, 'resumption');
  const renewal = { task, run: run.id, generation, instruction, episode, boundary_pass: boundary.pass };
  run.base_sync_recovery.renewals.push({ ...renewal, head, tip });
}

/** Returns its id. */
export function openEpisode(run: Run, reason: string, limit?: number): number {
  const id = currentEpisode(run).id + 1;
  run.base_sync_recovery.episodes.push(newEpisode(id, reason, limit));
  return id;
}

function lastUsedGeneration({ base_sync_recovery: { renewals, authorizations } }: Run): number {
  return Math.max(0, ...[...renewals, ...authorizations].map(({ generation }) => generation ?? 0));
}
