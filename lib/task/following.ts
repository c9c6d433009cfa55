// What is stored of following a task. lib/follow writes it.

import { type FollowSummary, followingSchema } from './following.schema.ts';
import type { Context } from './home.ts';
import { metaValue } from './meta.ts';
import { taskRecord } from './paths.ts';
import type { Task } from './task.ts';

export const NOT_YET_SEEN: FollowSummary = {
  state: 'following',
  why: 'it has not been looked at yet',
  next_action: null,
  pull_request: null,
  withheld: [],
};

/** The watcher keeps its branch deliverable until it is merged. */
export function isFollowed({ meta }: Task): boolean {
  return metaValue(meta, 'follow').toLowerCase() === 'on';
}

export const followingFile = taskRecord(followingSchema, 'recovery', 'following.json');

/** Undefined for a task that is not followed. */
export function summarizeFollowing(context: Context, task: Task): FollowSummary | undefined {
  if (!isFollowed(task)) return undefined;
  const file = followingFile(context, task.id);
  const found = file.inspect();
  if (found?.problem === undefined) return found?.value.summary ?? NOT_YET_SEEN;
  const why = `${file.path} is damaged: ${found.problem}`;
  return {
    ...NOT_YET_SEEN,
    state: 'needs-you',
    why,
    next_action: 'move it away, which forgets what was told',
  };
}
