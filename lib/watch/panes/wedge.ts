// The wedge timer: a pane that stays as it is raises the alarm again and again, each time more plainly.
import { crewState } from '../crew.ts';
import { logTriage } from '../logs.ts';
import { isAway } from '../marker.ts';
import { type Finding, seconds, staleFinding, type Watch } from '../watch.ts';
import { deferWedge } from './deferrals.ts';
import { clearDeferrals, resetTimer, type Window } from './markers.ts';

/** It only ever wakes the supervisor. Nothing is stopped on the evidence of a screen. */
export async function runWedgeTimer(watch: Watch, window: Window): Promise<Finding | undefined> {
  const { task, target, timer } = window;
  const idle = timer.stampAge();
  if (idle === undefined) {
    startWedgeTimer(window);
    logTriage(watch, `absorbed stale, timer reset: ${target}`);
    return undefined;
  }
  if (idle < watch.settings.staleEscalate) return undefined;
  if (!watch.lineage.defersWedges) return escalate(watch, window, idle);
  if (!isAway(watch) && (await crewState(watch, task.id, task)).verdict === 'run-done') {
    resetTimer(window);
    logTriage(watch, `absorbed timer expiry (run-step done): ${target}`);
    return undefined;
  }
  const deferred = await deferWedge(watch, window, idle);
  return deferred ? deferred.reminder : escalate(watch, window, idle);
}

export function startWedgeTimer(window: Window): void {
  window.timer.stamp();
  clearDeferrals(window);
}

function escalate(watch: Watch, window: Window, idle: number): Finding {
  const count = (window.escalations.number() ?? 0) + 1;
  const demand = `, demand-deep-inspection: same pane has wedge-escalated ${count} times in a row - do not re-absorb on the run-step/pane state alone`;
  const detail = `idle ${seconds(idle)}, possible wedge, escalation ${count}${count >= watch.settings.demandInspectionAt ? demand : ''}`;
  return staleFinding(window.task.id, window.target, detail, () => {
    window.escalations.write(`${count}\n`);
    window.timer.remove();
    clearDeferrals(window);
  });
}
