// Each host judges its own tasks. We only ask for its answer, and one that does not come is unknown.
import { parseJson } from '../custody/schema.ts';
import { STATES } from '../recovery/verdict.ts';
import { describeFailure } from '../system/programs.ts';
import { type Remote, runRemote } from '../system/ssh.ts';
import type { System } from '../system/system.ts';
import { unreadable } from './status.ts';
import { type FleetStatus, fleetOutlineSchema, fleetStatusSchema, type HomeStatus } from './views.schema.ts';

export async function askHost(system: System, remote: Remote, timeoutMs: number): Promise<HomeStatus> {
  const outcome = await runRemote(system, remote, { words: ['fm-custody', 'status', '--json'], timeoutMs });
  const unknown = (problem: string): HomeStatus => ({ host: remote.name, fleet: null, problem });
  if (outcome.exitCode === 127) return unknown('fm-custody is not on the PATH of a login shell there');
  if (outcome.exitCode !== 0) return unknown(describeFailure('ssh', outcome));
  const answer = Buffer.from(outcome.stdout);
  const whole = parseJson(fleetStatusSchema, answer);
  const fleet = whole.value?.sites[0]?.fleet ?? readOutline(answer);
  return fleet
    ? { host: remote.name, fleet, problem: null }
    : unknown(`its answer is not a fleet's status (${whole.problem}); install the same version there`);
}

/** Of a later version's answer, what every version says. */
function readOutline(answer: Buffer): FleetStatus | undefined {
  const fleet = parseJson(fleetOutlineSchema, answer).value?.sites[0]?.fleet;
  if (fleet === undefined) return undefined;
  const { state, pid, last_pass_seconds, start } = fleet.watcher;
  const tasks = fleet.tasks.map(({ task, state, why, next_action }) => ({
    ...unreadable(task, why),
    state: STATES.find((known) => known === state) ?? 'unknown',
    next_action,
  }));
  return { home: fleet.home, wakes: fleet.wakes, watcher: { state, pid, last_pass_seconds, start }, tasks };
}
