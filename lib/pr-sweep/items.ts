import { sha256 } from '../system/text.ts';
import type { Item, Snapshot } from './feedback.schema.ts';

export const MAX_ITEMS = 1000;

/** Each thread is followed by its comments. */
export function listItems({ conversationComments, reviews, reviewThreads }: Snapshot): Item[] {
  return [
    ...conversationComments.map((node): Item => ({ id: node.id, kind: 'conversation_comment', node })),
    ...reviews.map((node): Item => ({ id: node.id, kind: 'review', node })),
    ...reviewThreads.flatMap((thread): Item[] => [
      { id: thread.id, kind: 'thread', node: thread },
      ...thread.comments.map(
        (node): Item => ({ id: node.id, kind: 'thread_comment', node, threadId: thread.id }),
      ),
    ]),
  ];
}

export function nameItems(snapshot: Snapshot): Pick<Item, 'id' | 'kind'>[] {
  return listItems(snapshot).map(({ id, kind }) => ({ id, kind }));
}

/** It changes when someone edits the item, but not when a push moves its thread or the thread is resolved. */
export function digestOf(item: Item): string {
  return sha256(JSON.stringify([item.id, item.kind, ...contentOf(item)]));
}

function contentOf({ kind, node }: Item): unknown[] {
  switch (kind) {
    case 'thread':
      return [node.path, node.diffSide, node.startDiffSide, node.originalLine, node.originalStartLine];
    case 'review':
      return [node.author?.login, node.body, node.state, node.submittedAt];
    case 'conversation_comment':
    case 'thread_comment':
      return [node.author?.login, node.body, node.createdAt];
  }
}

export function isOpenThread(item: Item): boolean {
  return item.kind === 'thread' && !item.node.isResolved;
}
