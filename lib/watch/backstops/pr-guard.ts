// On a no-mistakes task the pipeline opens the pull request. One that exists without a run has bypassed it.
import { metaValue } from '../../task/meta.ts';
import type { Task } from '../../task/task.ts';
import type { Fleet } from '../fleet.ts';
import { marker } from '../marker.ts';
import { beacon } from '../singleton.ts';
import { checkFinding, type Finding, type Watch } from '../watch.ts';

const TIMEOUT_MS = 15_000;

export async function* observeUnguardedPrs(watch: Watch, { tasks }: Fleet): AsyncGenerator<Finding> {
  const last = marker(watch, '.last-nm-pr-scan');
  if (last.age() < watch.settings.checkInterval) return;
  last.touch();
  for (const task of tasks.values()) {
    const value = (key: string): string => metaValue(task.meta, key);
    const isUnrecorded = value('mode') === 'no-mistakes' && !value('pr') && !value('nm_run_id');
    if (task.kind === 'ship' && isUnrecorded && task.worktree) yield* inspect(watch, task);
  }
}

/** A query that fails changes nothing, so that its recovery does not repeat the wake. */
async function* inspect(watch: Watch, { id, worktree }: Task): AsyncGenerator<Finding> {
  beacon(watch).touch();
  const branch = (await watch.git.run(worktree, ['symbolic-ref', '--short', '-q', 'HEAD'])).stdout.trim();
  if (branch === '') return;
  const query = [
    '--head',
    branch,
    '--limit',
    '1',
    '--json',
    'number,url',
    '--jq',
    '.[] | "\\(.number)\\t\\(.url)"',
  ];
  const listed = await watch.programs.run('gh', ['pr', 'list', '--state', 'open', ...query], {
    cwd: worktree,
    timeoutMs: TIMEOUT_MS,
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
    timeoutMs: TIMEOUT_MS,
  });
  if (exitCode !== 0) return `${stdout}${stderr}`.includes('repo not initialized') ? 0 : undefined;
  const [, count] = /^\s*runs_on_current_branch:\s*"?(\d+)/m.exec(stdout) ?? [];
  return count === undefined ? undefined : Number(count);
}
