// What a checkout asks of the watcher: upstream's duties, and what dnth's fork adds to them.

import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import type { Duties, Observer, PaneDuties } from '../../watch/duties.ts';
import type { WorkEvidence } from '../../watch/fleet.ts';
import type { Finding, Watch } from '../../watch/watch.ts';
import { askCrewState, PIPELINE } from '../crew-state.ts';
import { readMode } from '../mode.ts';
import { checkoutBin, checkoutOf, isFork } from '../scripts.ts';
import { isAgentGone, markerKey, readPanes, TransitionObserver } from './backends.ts';
import { choresObserver, migrateChecks } from './chores.ts';
import { openWorkJudge } from './fork/backstops.ts';
import { sendEchoesAlong } from './fork/echoes.ts';
import { FORK_SIGNALS } from './fork/signals.ts';
import { deferWedge, nameWait } from './fork/waits.ts';
import { runMergePoll } from './merge-polls.ts';
import { QUEUE, QueueObserver } from './queue.ts';
import { runRelay } from './relays.ts';
import { judgeMateByBeacon, judgeMateByStatus } from './secondmates.ts';

const PANES: PaneDuties = {
  believesLaunch: true,
  doubtsIdleWorkers: true,
  markerKey,
  read: readPanes,
  isAgentGone,
  judgeSecondmate: judgeMateByStatus,
};

const UPSTREAM: Duties = {
  prepare: migrateChecks,
  scriptPath: (context) => `${checkoutBin(context)}/fm-watch.sh`,
  observers: (watch) => [
    modeObserver(watch),
    choresObserver(watch),
    new QueueObserver(watch),
    new TransitionObserver(watch),
  ],
  runCheck: async (watch, name) => (await runRelay(watch, name)) ?? runMergePoll(watch, name),
  askActivity,
  queue: QUEUE,
  panes: PANES,
};

const FORK: Duties = {
  ...UPSTREAM,
  async prepare(context): Promise<void> {
    refuseWorker(context);
    await migrateChecks(context);
  },
  queue: { ...QUEUE, afterQueued: sendEchoesAlong },
  signals: FORK_SIGNALS,
  panes: { ...PANES, judgeSecondmate: judgeMateByBeacon, idleJudge: openWorkJudge, deferWedge, nameWait },
};

export function dutiesOf(context: Context): Duties {
  return isFork(context) ? FORK : UPSTREAM;
}

/** An update that changes the scripts ends this watcher, so that theirs is armed next. */
function modeObserver(watch: Watch): Observer {
  return {
    async *poll(): AsyncGenerator<Finding> {
      if (readMode(watch, checkoutOf(watch, watch.home), watch.home.config).name === 'replacing') return;
      const { stepAside } = await import('../beside/step-aside.ts');
      yield { reason: `check: ${(await stepAside(watch)).text}`, wakes: [] };
      watch.processes.signal(watch.processes.self, 'SIGTERM');
    },
  };
}

/** Work needs a running pipeline or a busy pane. Only the fork makes anything of a run that is done. */
async function askActivity(watch: Watch, id: string): Promise<WorkEvidence | undefined> {
  const crew = await askCrewState(watch, id);
  if (crew === undefined) return undefined;
  const { state, source } = crew;
  if (state === 'paused' || (state === 'working' && (source === PIPELINE || source === 'pane'))) return state;
  return state === 'done' && source === PIPELINE && isFork(watch) ? 'run-done' : 'none';
}

function refuseWorker({ env: { FM_TASK_ID: worker } }: Context): void {
  if (!worker) return;
  const message = `watcher: FAILED - refusing to run the watcher from an fm-spawn task worker environment (FM_TASK_ID=${worker})`;
  throw new Refusal('caller-is-worker', message, 'fault');
}
