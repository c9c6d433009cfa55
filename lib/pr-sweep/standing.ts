// Which feedback still needs a decision, given what earlier sweeps have left. Nothing here touches the world.
import { sha256 } from '../system/text.ts';
import type { Comment, Feedback, Item, Review, Standing, SweepRecord, Thread } from './record.schema.ts';
import { asksNothing, digestOf, itemsOfThread, listItems } from './record.ts';

/** Digests of items. */
export interface Memory {
  readonly settled: ReadonlySet<string>;
  readonly blocked: ReadonlySet<string>;
}

export function findStandings(snapshot: Feedback, memory: Memory): Map<string, Standing> {
  const alone = listItems({ ...snapshot, reviewThreads: [] });
  return new Map([
    ...alone.map((item): [string, Standing] => [item.id, standingOf(item, memory)]),
    ...snapshot.reviewThreads.flatMap((thread) => standingsInThread(thread, memory)),
  ]);
}

export function listUnsettled(snapshot: Feedback, memory: Memory): Item[] {
  const standings = findStandings(snapshot, memory);
  return listItems(snapshot).filter(({ id }) => standings.get(id) === 'unsettled');
}

/** The same for two sweeps only if they have the same to decide. */
export function digestOfUnsettled(snapshot: Feedback, memory: Memory): string {
  return sha256(listUnsettled(snapshot, memory).map(digestOf).join());
}

/** What a sweep leaves for the next. A muted item is not settled, since it may yet be shown. */
export function memoryAfter({ feedback, ledger }: SweepRecord): Record<keyof Memory, string[]> {
  const decisions = new Map(ledger?.map((decision) => [decision.id, decision]));
  const items = listItems(feedback.snapshot).filter(({ kind, node }) => kind === 'thread' || !isMuted(node));
  return {
    settled: items.filter(({ id }) => decisions.get(id)?.disposition !== 'blocked').map(digestOf),
    blocked: items.filter(({ id }) => decisions.get(id)?.forPerson).map(digestOf),
  };
}

/** For a reply of ours whose ID we never learned. It only keeps a thread from being answered again. */
export function digestOfReply(threadId: string, body: string | null): string {
  return sha256(JSON.stringify([threadId, body]));
}

function isMuted({ isMinimized, omitted }: Comment | Review): boolean {
  return isMinimized === true || omitted?.why === 'no-write-access';
}

function standingOf(item: Item, { settled, blocked }: Memory): Standing {
  const { kind, node } = item;
  const digest = digestOf(item);
  if (blocked.has(digest)) return 'blocked';
  if (settled.has(digest)) return 'settled';
  if (item.kind === 'thread_comment' && blocked.has(digestOfReply(item.threadId, item.node.body)))
    return 'blocked';
  if (kind !== 'thread' && isMuted(node)) return 'muted';
  return kind === 'review' && asksNothing(node) ? 'settled' : 'unsettled';
}

function standingsInThread(thread: Thread, memory: Memory): [string, Standing][] {
  const items = itemsOfThread(thread);
  const [own = 'unsettled', ...comments] = items.map((item) => standingOf(item, memory));
  // People settled it among themselves, before any sweep had dealt with it.
  if (thread.isResolved && own === 'unsettled') return items.map(({ id }) => [id, 'settled']);
  const standings = [thread.isResolved ? 'settled' : standingOfOpen(own, comments), ...comments];
  return items.map(({ id }, index) => [id, standings[index] ?? 'unsettled']);
}

/** One that was settled, and is open, has been reopened. */
function standingOfOpen(own: Standing, comments: readonly Standing[]): Standing {
  if (comments.includes('unsettled')) return 'unsettled';
  if (own === 'blocked' || comments.includes('blocked')) return 'blocked';
  return comments.every((standing) => standing === 'muted') ? 'muted' : 'unsettled';
}
