// The fork ranks status lines, and spares its supervisor the turn ends that say nothing.

import { durationSetting } from '../../../task/settings.ts';
import type { Decision } from '../../../task/status-log.ts';
import { isCaptainHold, openDecisions, statusLinesFrom, statusVerb } from '../../../task/status-log.ts';
import type { Task } from '../../../task/task.ts';
import type { SignalDuties } from '../../../watch/duties.ts';
import { hashScreen, readScreens } from '../../../watch/panes/observe.ts';
import { windowMarkers } from '../../../watch/panes/window.ts';
import type { News } from '../../../watch/signals.ts';
import { hasNews } from '../../../watch/signals.ts';
import { isTerminal } from '../../../watch/status.ts';
import type { Watch } from '../../../watch/watch.ts';
import { isSwitchedOn } from '../../scripts.ts';
import { seenOffset } from '../../signals.ts';
import { deferEchoes } from './echoes.ts';

const LOST_REPLY = /^pending-reply-(missed|delivery-unknown|recovery-delivery-(failed|unknown)):/;

export const FORK_SIGNALS: SignalDuties = {
  classify: (watch, { id, name, found }) =>
    classifySpan(watch, statusLinesFrom(watch, id, seenOffset(watch, name, found))),
  canPassOver: isStillChurning,
  defer: deferEchoes,
};

function classifySpan(watch: Watch, span: readonly string[]): News {
  // Progress is the bulk of a long log, and no rule below reads it.
  const lines = span.filter((line) => statusVerb(line) !== 'working');
  const open = [...openDecisions(watch.env, lines).values()];
  const decision = open.some(isForMain) || lines.some((line) => isCaptainHold(watch.env, line));
  return {
    actionable: decision || hasNews(watch, lines),
    urgent: decision || lines.some(isTerminal),
    decision,
  };
}

function isForMain({ verb, key, note }: Decision): boolean {
  return verb === 'needs-decision' || (key.startsWith('pending-reply-') && LOST_REPLY.test(note));
}

/** For agents that never report busy: a screen that is still changing puts off a bare turn end, for a while. */
async function isStillChurning(watch: Watch, tasks: readonly Task[]): Promise<boolean> {
  if (!isSwitchedOn(watch, 'turnend-churn-absorb')) return false;
  const limit = durationSetting(
    watch.env,
    'FM_TURNEND_CHURN_ABSORB_SECS',
    watch.env.FM_TURNEND_CHURN_ABSORB_SECS ? 0 : 900,
  );
  if (limit === 0 || tasks.some(({ kind }) => kind === 'secondmate')) return false;
  const screens = await readScreens(watch, tasks).catch(() => undefined);
  const windows = tasks.map((task) => ({
    ...windowMarkers(watch, task),
    screen: screens?.get(task.id)?.screen,
  }));
  if (!windows.every(({ screen, hash }) => screen && hash.exists() && hash.text() !== hashScreen(screen)))
    return false;
  const spent = windows.filter(
    ({ churnSince }) => churnSince.exists() && (churnSince.stampAge() ?? limit) >= limit,
  );
  for (const { churnSince } of spent) churnSince.remove();
  if (spent.length > 0) return false;
  for (const { churnSince, stale, escalations } of windows) {
    if (!churnSince.exists()) churnSince.stamp();
    stale.remove();
    escalations.remove();
  }
  return true;
}
