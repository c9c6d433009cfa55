// The fork's looks for what nobody is going to report: silent open work, a bypassed pipeline and undrained wakes.

import { join } from 'node:path';
import { timestamp } from '../../../system/clock.ts';
import { readLine } from '../../../system/disk.ts';
import { isSameLockIdentity } from '../../../system/processes.ts';
import { metaValue } from '../../../task/meta.ts';
import type { Task } from '../../../task/task.ts';
import type { QueuedWake } from '../../../task/wake-queue.ts';
import { readWakes } from '../../../task/wake-queue.ts';
import type { Fleet } from '../../../watch/fleet.ts';
import { activityOf } from '../../../watch/fleet.ts';
import { beacon } from '../../../watch/lock.ts';
import { isAway, marker } from '../../../watch/marker.ts';
import type { PaneVerdict } from '../../../watch/panes/stale.ts';
import type { Window } from '../../../watch/panes/window.ts';
import { positiveDuration } from '../../../watch/settings.ts';
import { turnAge } from '../../../watch/signals.ts';
import { isTerminal } from '../../../watch/status.ts';
import { logTriage } from '../../../watch/trouble.ts';
import type { Finding, Watch } from '../../../watch/watch.ts';
import { checkFinding, seconds, staleFinding } from '../../../watch/watch.ts';
import { callLibrary, requireFinished, wasCutShort } from '../../scripts.ts';
import { markerKey } from '../backends.ts';

const QUERY_MS = 15_000;
const NUMBER_AND_URL = '.[] | "\\(.number)\\t\\(.url)"';

/** For a worker that has gone silent with its work still on the board, even behind a screen that keeps ticking. */
export function openWorkJudge(watch: Watch): (window: Window) => PaneVerdict {
  let board: Set<string> | undefined;
  return async ({ task, target, last, isHeld }) => {
    if (isHeld || isTerminal(last)) return undefined;
    const bound = positiveDuration(watch.env, 'FM_IDLE_OPEN_WORK_SECS', 600);
    const probe = marker(watch, `.idle-open-work-probe-${markerKey(target)}-${markerKey(task.id)}`);
    const quiet = Math.min(probe.age(), marker(watch, `${task.id}.status`).age(), turnAge(watch, task));
    if (quiet < bound) return undefined;
    board ??= readInFlight(watch);
    if (!board.has(task.id)) return undefined;
    const activity = isAway(watch) ? 'none' : await activityOf(watch, task.id, task);
    if (activity === 'working' || activity === 'run-done') {
      probe.touch();
      logTriage(watch, `absorbed idle-with-open-work probe (${activity}): ${target}`);
      return undefined;
    }
    const detail = `idle-with-open-work: pane idle, board row in flight, no status within ${seconds(bound)} of turn-end`;
    return staleFinding(task.id, target, detail, () => probe.touch());
  };
}

/** The ids under `## In flight` in the backlog. */
function readInFlight({ disk, home }: Watch): Set<string> {
  const sections = readLine(disk, join(home.data, 'backlog.md')).split(/^##\s+/m);
  const rows = sections
    .filter((section) => /^In flight\s*$/i.test(section.split('\n', 1)[0] ?? ''))
    .join('\n');
  return new Set([...rows.matchAll(/^- \[[ x]\] +(\S+)/gim)].map(([, id = '']) => id));
}

/** On a no-mistakes task the pipeline opens the pull request. One that exists without a run has bypassed it. */
export async function* observeUnguardedPrs(watch: Watch, { tasks }: Fleet): AsyncGenerator<Finding> {
  const last = marker(watch, '.last-nm-pr-scan');
  if (last.age() < watch.settings.checkInterval) return;
  last.touch();
  for (const task of tasks.values()) {
    const value = (key: string): string => metaValue(task.meta, key);
    const isUnrecorded = value('mode') === 'no-mistakes' && !value('pr') && !value('nm_run_id');
    if (task.kind === 'ship' && isUnrecorded && task.worktree) yield* inspectPr(watch, task);
  }
}

/** A query that fails changes nothing, so that its recovery does not repeat the wake. */
async function* inspectPr(watch: Watch, { id, worktree }: Task): AsyncGenerator<Finding> {
  beacon(watch).touch();
  const branch = (await watch.git.run(worktree, ['symbolic-ref', '--short', '-q', 'HEAD'])).stdout.trim();
  if (branch === '') return;
  const query = ['--head', branch, '--limit', '1', '--json', 'number,url', '--jq', NUMBER_AND_URL];
  const listed = await watch.programs.run('gh', ['pr', 'list', '--state', 'open', ...query], {
    cwd: worktree,
    timeoutMs: QUERY_MS,
  });
  if (listed.exitCode !== 0) return;
  const [number, url] = listed.stdout.trim().split('\t');
  const runs = url ? await countRuns(watch, worktree) : undefined;
  const reported = marker(watch, `.nm-pr-unguarded-${id}`);
  if (!url || runs) reported.remove();
  if (runs !== 0 || reported.text() === `${number} ${url}`) return;
  const text = `no-mistakes task ${id} has open PR ${url} but no No-Mistakes run on ${branch} (worker opened it; the pipeline must own the PR)`;
  yield checkFinding(`nm-pr-unguarded-${id}-${number}`, text, () => reported.write(`${number} ${url}\n`));
}

async function countRuns({ programs }: Watch, worktree: string): Promise<number | undefined> {
  const { exitCode, stdout, stderr } = await programs.run('no-mistakes', ['axi', 'status'], {
    cwd: worktree,
    timeoutMs: QUERY_MS,
  });
  if (exitCode !== 0) return `${stdout}${stderr}`.includes('repo not initialized') ? 0 : undefined;
  const [, count] = /^\s*runs_on_current_branch:\s*"?(\d+)/m.exec(stdout) ?? [];
  return count === undefined ? undefined : Number(count);
}

/** When the main supervisor stops draining, another wake is no use: a person is told, once for each oldest row. */
export async function alarmIfUndelivered(watch: Watch): Promise<void> {
  if (isAway(watch)) return;
  const alarmed = marker(watch, '.main-wake-undelivered');
  const oldest = mainWakes(watch).find(({ epoch }) => epoch > 0);
  if (oldest && alarmed.text().split('\n', 1)[0] === String(oldest.seq)) return;
  alarmed.remove();
  const age = oldest ? watch.clock.now() - oldest.epoch * 1000 : 0;
  if (!oldest || age < positiveDuration(watch.env, 'FM_MAIN_WAKE_UNDELIVERED_ALARM_SECS', 300)) return;
  const advice = 'main has not drained its wake rows; see docs/wedge-alarm.md';
  alarmed.write(`${oldest.seq}\nundelivered for ${seconds(age)} at ${timestamp(watch.clock)}; ${advice}\n`);
  const summary = `main-owned wake row seq ${oldest.seq} undelivered for ${seconds(age)} - see ${alarmed.path}`;
  logTriage(watch, summary);
  const outcome = await callLibrary(watch, {
    libraries: ['fm-wake-lib.sh', 'fm-wedge-alarm-lib.sh'],
    script: 'wedge_alarm_notify "$@" >/dev/null 2>&1',
    args: [summary, alarmed.path],
    env: { WEDGE_ALARM_TITLE: 'firstmate: main wakes UNDELIVERED' },
    timeoutMs: 60_000,
  });
  // Nobody has been told, so the next poll tries again.
  if (wasCutShort(outcome)) alarmed.remove();
  requireFinished('fm-wedge-alarm-lib.sh', outcome);
}

/** Every queued wake but those that a live supervision branch has been granted. */
export function mainWakes(watch: Watch): QueuedWake[] {
  const granted = grantedRows(watch);
  return readWakes(watch).filter(({ seq }) => !granted.has(String(seq)));
}

function grantedRows(watch: Watch): Set<string> {
  const owner = /^fm-branch-eligible-owner-v1\n(\d+)\n(.+)\n[\w.-]+$/.exec(
    marker(watch, '.branch-eligible-owner').text(),
  );
  const isLive =
    owner &&
    owner[1] !== '1' &&
    isSameLockIdentity(owner[2] ?? '', watch.processes.lockIdentity(Number(owner[1])));
  const rows = isLive ? marker(watch, '.branch-eligible-rows').text().split('\n') : [];
  const isSound = new Set(rows).size === rows.length && rows.every((row) => /^\d+$/.test(row));
  return new Set(isSound ? rows : []);
}
