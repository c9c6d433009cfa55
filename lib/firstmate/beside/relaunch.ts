// The checkout's own `fm-control.sh relaunch`, which applies its permissions, accounts, holds and backends.

import { join } from 'node:path';
import { waitFor } from '../../system/clock.ts';
import { Refusal } from '../../system/errors.ts';
import { describeFailure } from '../../system/programs.ts';
import type { Context } from '../../task/home.ts';
import type { HostCall, HostRelaunch } from '../../task/host.ts';
import { taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import { hasKnownTerminal, targetOf } from '../../task/task.ts';
import type { Agent } from '../../worker/agent.ts';
import { isGone, lookAtAgent } from '../../worker/agent.ts';
import { callLibrary, checkoutBin, handedOver, readSibling, runSibling, siblingPath } from '../scripts.ts';
import { noteUnfinished } from './check.ts';

const CONTROL = 'fm-control.sh';
const SETTLE_MS = 5000;
// herdr looks for an agent's process every 5 s, and lets go of it after six misses.
const FORGET_MS = 90_000;
const FORGET_POLL_MS = 1000;
const UNSEEN = 'it sees an agent whose process we cannot find';

// The questions that their relaunch asks first, each where the checkout is new enough to have it.
const FORESEE = `has() { declare -F "$1" >/dev/null; }
refuse() { echo "$1" >&2; exit 1; }
! has fm_backend_validate_task_endpoint || fm_backend_validate_task_endpoint "$1" "$2" >/dev/null || exit 1
for ask in fm_control_backend_state_verified fm_control_backend_relaunch_supported; do
  ! has "$ask" || "$ask" "$3" || refuse "it does not relaunch on $3"
done
! has fm_control_harness_family || [ "$(fm_control_harness_family "$5")" = "$5" ] ||
  refuse "it cannot rebuild the command of the harness $5"
fm_backend_agent_state "$3" "$4" "$1"`;

// It waits for our word, so it never runs if we die before its pid is stored. What it prints outlives us.
const HELD_BACK = 'read -r _ && exec "$@" </dev/null >"$0" 2>&1';

export const RELAUNCH: HostRelaunch = { vet, showEnd, run };

async function vet(context: Context, task: Task): Promise<string> {
  const agent = await lookAtAgent(context, task);
  let obstacle: string | undefined;
  // A backend can take a moment to see that an agent has ended.
  await waitFor(context.clock, SETTLE_MS, async () => {
    obstacle = obstacleIn(context, task, await askAgentState(context, task), agent);
    return obstacle === undefined || !isGone(agent);
  });
  if (obstacle !== undefined) throw foreseen(obstacle);
  return `bin/${CONTROL}`;
}

/** Their relaunch believes the terminal, and would type an exit command into the shell and then give up. */
async function showEnd(context: Context, task: Task): Promise<void> {
  const { state, pane } = await lookAtAgent(context, task);
  const terminal = context.terminals.get(task.backend);
  if (state !== 'dead' || terminal?.forgetAgent === undefined) return;
  await terminal.forgetAgent(context, pane);
  const isSeen = await waitFor(context.clock, FORGET_MS, async () => {
    if ((await askAgentState(context, task)) !== 'alive') return true;
    await context.clock.sleep(FORGET_POLL_MS);
    return false;
  });
  if (!isSeen) throw foreseen(UNSEEN);
}

async function askAgentState(context: Context, task: Task): Promise<string> {
  const outcome = await callLibrary(context, {
    libraries: ['fm-backend.sh', 'fm-control-lib.sh'],
    script: FORESEE,
    args: [taskPath(context.home, task.id, 'meta'), task.id, task.backend, targetOf(task), task.harness],
    timeoutMs: 30_000,
  });
  if (outcome.exitCode !== 0) throw foreseen(describeFailure('its backend library', outcome));
  return outcome.stdout.trim();
}

function obstacleIn(context: Context, task: Task, state: string, agent: Agent): string | undefined {
  // herdr gives a pane's id out again, and their relaunch would type into whichever pane has it.
  if (state !== 'missing' && hasKnownTerminal(task) && agent.pane === undefined)
    return `${task.window} may be someone else's pane`;
  const isUnexplained = isGone(agent) && !(agent.pane && context.terminals.get(task.backend)?.forgetAgent);
  if (state === 'alive') return isUnexplained ? UNSEEN : undefined;
  if (state === 'dead') return undefined;
  if (state !== 'missing') return `it reads the agent's state as ${JSON.stringify(state)}`;
  return isGone(agent) && opensWindows(context) ? undefined : "the task's window is gone";
}

/** The fork's recovery always has. Upstream's relaunch has since it lost this refusal. */
function opensWindows(context: Context): boolean {
  const refusal = 'endpoint is gone, so there is no agent to stop';
  return (
    siblingPath(context, 'fm-stall-recovery.sh') !== undefined ||
    !readSibling(context, CONTROL).includes(refusal)
  );
}

function foreseen(obstacle: string): Refusal {
  return new Refusal('host-refused', `bin/${CONTROL} would not relaunch it: ${obstacle}`);
}

async function run(
  context: Context,
  { id }: Task,
  { note, log, timeoutMs, onGroup }: HostCall,
): Promise<void> {
  noteUnfinished(context, true);
  const script = join(checkoutBin(context) ?? '', CONTROL);
  await runSibling(context, '/bin/sh', ['-c', HELD_BACK, log, script, id, 'relaunch', '--note', note], {
    env: handedOver(context),
    input: '\n',
    timeoutMs,
    onGroup,
  });
}
