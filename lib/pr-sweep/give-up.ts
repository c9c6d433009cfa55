// The ways out that are always open: `block` leaves some items to a person, and `abandon` ends the whole sweep.
import { basename, dirname, join } from 'node:path';
import { Journal } from '../custody/record.ts';
import { listPaths } from '../system/git-status.ts';
import { requireKnownItems } from './plan.ts';
import { requireNoOpenAttempt } from './pull-request.ts';
import type { ItemDecision, SweepRecord } from './record.schema.ts';
import { digestOf, itemsOfThread, PLANNED_PHASES, project } from './record.ts';
import { ROUTE, SweepRefusal } from './refusal.ts';
import { digestOfReply } from './standing.ts';
import {
  completeImport,
  readSettled,
  recordFor,
  type Sweep,
  type SweepPlace,
  type VerbResult,
} from './sweep.ts';

/** The one change that a saved plan allows. It only takes claims back. A thread brings its comments. */
export function block(sweep: Sweep, ids: readonly string[], note: string): VerbResult {
  const record = recordFor(sweep, 'block', ...PLANNED_PHASES);
  requireNoOpenAttempt(record);
  const chosen = new Set(requireKnownItems(record.feedback.snapshot, ids).map(({ id }) => id));
  const ledger = (record.ledger ?? []).map((decision): ItemDecision => {
    const { id, kind } = decision;
    return chosen.has(id) ? { id, kind, disposition: 'blocked', note, forPerson: true } : decision;
  });
  sweep.journal.store(record.projection ? project({ ...record, ledger }) : { ledger });
  return { message: `Left ${listPaths(ids)} to a person. No reply is sent there.` };
}

/** It needs neither GitHub nor a sound record, and keeps the record under another name. */
export function abandon(place: SweepPlace): VerbResult {
  const { disk, clock, env, files } = place;
  if (env.FM_TASK_ID) {
    const message = `only a person gives up a sweep, and this is the worker of task ${env.FM_TASK_ID}`;
    throw new SweepRefusal('caller-is-worker', `${message}; nothing was changed`, { kind: 'person' });
  }
  const damaged = [files.invocation, files.settled].filter((file) => file.inspect()?.problem !== undefined);
  const leaving = [...damaged, ...(disk.stat(files.record.path) ? [files.record] : [])];
  if (leaving.length === 0)
    throw new SweepRefusal('no-sweep', 'this worktree has no open sweep', { next: ROUTE });
  const shelf = join(dirname(files.record.path), `abandoned-${clock.now()}`);
  const shelve = ({ path }: { readonly path: string }): void =>
    void disk.rename(path, join(shelf, basename(path)));
  disk.makeDirectory(shelf);
  damaged.forEach(shelve);
  const record = files.record.readIfSound();
  if (record) rememberReplies(place, record);
  if (leaving.includes(files.record)) shelve(files.record);
  return {
    message: `Gave the sweep up. The worktree, the branch and GitHub are as they were. Its record is in ${shelf}.`,
  };
}

/** A thread that has, or may have, our reply must not get a second one from the next sweep. */
function rememberReplies(place: SweepPlace, { attempts, feedback }: SweepRecord): void {
  const sent = attempts.resolutions.filter(({ step, state }) => step === 'reply' && state !== 'blocked');
  const answered = feedback.snapshot.reviewThreads.filter(({ id }) =>
    sent.some(({ threadId }) => threadId === id),
  );
  const invocation = Journal.resume(place.files.invocation);
  const digests = [
    ...answered.flatMap(itemsOfThread).map(digestOf),
    ...sent.map(({ threadId, body }) => digestOfReply(threadId, body)),
  ];
  invocation?.store({ blocked: [...new Set([...(invocation.state.blocked ?? []), ...digests])] });
  place.files.settled.write(completeImport(readSettled(place)));
}
