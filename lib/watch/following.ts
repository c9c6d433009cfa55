// Following is done by a process of its own, which outlives the watcher. The watcher only starts it.

import { delegate, refuseGateAgent } from '../claims/authority.ts';
import { isFollowed, summarizeFollowing } from '../task/following.ts';
import { detachOwn } from '../task/home.ts';
import { followLock } from '../task/locks.ts';
import { durationSetting } from '../task/settings.ts';
import type { Task } from '../task/task.ts';
import { marker } from './marker.ts';
import type { Watch } from './watch.ts';

/** With no task followed, it touches nothing. */
export async function startFollowing(watch: Watch, tasks: readonly Task[]): Promise<void> {
  const followed = tasks.filter(isFollowed);
  if (followed.length === 0) return;
  const lastPass = marker(watch, '.last-follow');
  if (lastPass.age() < durationSetting(watch.env, 'FM_FOLLOW_SECS')) return;
  if (watch.locks.isHeld(followLock(watch.home, 'look'))) return;
  lastPass.touch();
  if (followed.every((task) => summarizeFollowing(watch, task)?.state === 'merged')) return;
  // The pass starts in the home, and so cannot see for itself where we were started.
  await refuseGateAgent(watch);
  await detachOwn(watch, 'fm-custody', 'follow', `--on-behalf=${delegate(watch.authority)}`);
}
