// The file names and variables are the ones that FirstMate's scripts look for.
import { join } from 'node:path';
import type { Context, Home } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { taskPath } from '../../task/paths.ts';
import { writeExtension } from './extension.ts';
import { connectBroker } from './omp-broker.ts';
import { identifyInstallation } from './omp-installation.ts';
import { refuseProjectExtensions } from './omp-project.ts';
import type { NativeDoorbell, RecordLines, Wired, Wiring, WiringRequest } from './wiring.ts';

const CHECKOUT_DOORBELL = '.omp/extensions/lib/fm-task-inbox-doorbell.ts';
const CHECKOUT_MODEL_SWITCH = '.omp/extensions/lib/fm-task-model-switch.ts';

const pathOf = (home: Home, id: string, name: string): string => join(home.state, `${id}.omp-${name}`);

export const ompExtension: Wiring = {
  source: 'omp-ext',
  files: (home, id) => ['ext.ts', 'ready', 'started'].map((name) => pathOf(home, id, name)),
  startMarker: (home, id) => pathOf(home, id, 'started'),
  doorbell,
  install,
  identify(context, candidate): Promise<RecordLines> {
    connectBroker(context.disk, candidate.env);
    return identifyInstallation(context, candidate);
  },
  admit: refuseProjectExtensions,
};

function doorbell(home: Home, id: string): NativeDoorbell {
  return {
    marker: pathOf(home, id, 'doorbell-ready'),
    failure: pathOf(home, id, 'doorbell-failed'),
    orPaste: false,
  };
}

function install(context: Context, request: WiringRequest): Wired {
  const { task, temporary } = request;
  const { home } = context;
  const { marker, failure } = doorbell(home, task.id);
  const broker = connectBroker(context.disk, request.env);
  const target = metaValue(task.meta, 'prewalk_into');
  const prewalk = target ? ['--prewalk', `--prewalk-into=${target}`] : [];
  return {
    ...broker,
    args: ['--session-dir', join(temporary, 'omp-sessions'), ...prewalk, ...loadExtension(context, request)],
    env: {
      ...broker.env,
      FM_OMP_BIN: metaValue(task.meta, 'omp_bin'),
      FM_OMP_BUN: metaValue(task.meta, 'omp_bun'),
      FM_OMP_TASK_INBOX_DIR: taskPath(home, task.id, 'inbox'),
      FM_OMP_TASK_DOORBELL_READY: marker,
      FM_OMP_TASK_DOORBELL_FAILED: failure,
    },
    // FirstMate's scripts take the leader of the pane's foreground group for the agent.
    leadsForeground: home.checkout !== undefined,
  };
}

function loadExtension(
  context: Context,
  { task: { id, generation }, reporter, turnEndMarker }: WiringRequest,
): string[] {
  const { disk, home } = context;
  const { marker: readyMarker, failure: failureJournal } = doorbell(home, id);
  const settings = {
    reporter,
    doorbell: { inboxDir: taskPath(home, id, 'inbox'), readyMarker, failureJournal },
    touch: {
      ready: pathOf(home, id, 'ready'),
      turnStart: pathOf(home, id, 'started'),
      turnEnd: turnEndMarker,
    },
  };
  const theirs = (path: string): string | undefined =>
    home.checkout && disk.realPath(join(home.checkout, path));
  // The checkout's `switch-model` talks to this.
  const module = theirs(CHECKOUT_MODEL_SWITCH);
  const options = { requestDir: `${readyMarker}.requests`, spawnGen: generation };
  const companions = module ? [{ module, name: 'installTaskModelSwitch', options }] : [];
  return writeExtension(context, pathOf(home, id, 'ext.ts'), settings, theirs(CHECKOUT_DOORBELL), companions);
}
