import { describeFailure } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { HostDoorbell } from '../task/host.ts';
import { metaValue } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import { targetOf } from '../task/task.ts';
import { bridgeOf } from './agent-hooks.ts';
import { callLibrary, isFork, siblingPath } from './scripts.ts';

const INBOX_LIBRARY = 'fm-task-inbox-lib.sh';

// For a checkout with no inbox, this answers with the codes of dnth's ring. It types only into an empty input box.
const TYPE_LINE = `case $(fm_backend_agent_state "$1" "$2") in dead* | missing*) exit 6 ;; esac
[ "$(fm_backend_composer_state "$1" "$2" "$4")" = empty ] || exit 1
verdict=$(fm_backend_send_text_submit "$1" "$2" "$3" 1 0.4 0.3 "$4") && [ "$verdict" != send-failed ] || exit 2`;

const OBSTACLES: Readonly<Record<number, string>> = {
  1: 'the input box is not empty',
  2: 'the terminal did not take the doorbell',
  3: "OMP's doorbell refused it",
  4: "OMP's doorbell queued it, and no turn has begun",
  5: 'another delivery has the pane',
  6: 'the agent has exited',
};

export const DOORBELL: HostDoorbell = {
  owns: (context, task) => bridgeOf(context, task) !== undefined,
  checksInputBox,
  typesIntoEveryAgent: (context) => !isFork(context),
  ring: ringThroughCheckout,
};

/** Its doorbell knows its own line in an input box, and its own agents. */
export const BESIDE_DOORBELL: HostDoorbell = {
  ...DOORBELL,
  owns: (context, task) => hasLadder(context) || DOORBELL.owns(context, task),
};

/** Whether the checkout has an inbox of its own, which its watcher rings. */
export function hasLadder(context: Context): boolean {
  return siblingPath(context, INBOX_LIBRARY) !== undefined;
}

/** The fork's types into any screen. */
function checksInputBox(context: Context): boolean {
  return siblingPath(context, 'fm-backend.sh') !== undefined && !hasLadder(context);
}

async function ringThroughCheckout(
  context: Context,
  task: Task,
  line: string,
  record: string,
): Promise<string | undefined> {
  const place = [task.backend, targetOf(task)];
  const label = `fm-${task.id}`;
  const runtime = [task.harness, metaValue(task.meta, 'omp_bun'), metaValue(task.meta, 'omp_bin')];
  const call = hasLadder(context)
    ? {
        libraries: [INBOX_LIBRARY],
        script: 'fm_task_inbox_ring "$@"',
        args: [...place, record, label, ...runtime],
      }
    : { libraries: ['fm-backend.sh'], script: TYPE_LINE, args: [...place, line, label] };
  const outcome = await callLibrary(context, { ...call, timeoutMs: 30_000 });
  if (outcome.exitCode === 0) return undefined;
  // Upstream's own ring has 3 for what is 6 in the fork's.
  const code = outcome.exitCode === 3 && !isFork(context) ? 6 : outcome.exitCode;
  return OBSTACLES[code ?? -1] ?? describeFailure("the checkout's doorbell", outcome);
}
