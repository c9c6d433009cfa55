import { summarizeSync } from '../../base-sync/store.ts';
import { formatBudget } from '../../custody/budget.ts';
import { summarizeSweep } from '../../pr-sweep/sweep.ts';
import { summarize } from '../../recovery/summary.ts';
import { messageOf } from '../../system/errors.ts';
import { listPaths } from '../../system/git-status.ts';
import { oneLine } from '../../system/text.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import { diagnose, print, printJson } from '../output.ts';
import { openTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { type TaskStatus, taskStatusSchema } from './status.schema.ts';

export const status = defineVerb({
  name: 'status',
  words: '<id>',
  summary: 'Show the agent, its waiting instructions and any recovery. It changes nothing.',
  options: {},
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    // A worktree that Git cannot open is no reason to say nothing about the agent.
    const located = context.git.locate(task.worktree).catch((error) => {
      diagnose('warning', `its base sync and sweep are unknown: ${messageOf(error)}`);
      return undefined;
    });
    const summary = summarize(context, task, await lookAtAgent(context, task));
    const repository = await located;
    const sync = repository && summarizeSync(context, repository);
    const sweep = repository && summarizeSweep(context, repository);
    printSummary({ ...summary, base_sync: sync ?? null, pr_sweep: sweep ?? null }, options.json);
  },
});

export function printSummary(summary: TaskStatus, json: boolean): void {
  if (json) printJson(taskStatusSchema, summary);
  else
    print(
      rowsOf(summary)
        .map(([label, text]) => `${label.padEnd(12)} ${oneLine(text)}`)
        .join('\n'),
    );
}

function rowsOf(summary: TaskStatus): [label: string, text: string][] {
  const { agent, turn, pending, disposition, reason, detail, attempts, evidence, checks = [] } = summary;
  const activity = turn === 'unknown' ? '' : `, ${turn}`;
  const outcomes = attempts.length === 0 ? '' : ` (${attempts.map(({ outcome }) => outcome).join(', ')})`;
  const rows: [string, string | null][] = [
    ['task', summary.task],
    ['agent', `${agent}${activity} (${summary.agent_detail})`],
    ['pending', listPaths(pending) || 'none'],
    ...checks.map(({ name, answer, reason: why }): [string, string] => [
      'check',
      `${name}: ${answer}, ${why}`,
    ]),
    ['disposition', `${disposition} (${reason}): ${detail}`],
    ['attempts', `${formatBudget(summary.budget)}${outcomes}`],
    ['evidence', evidence],
    ['base sync', summary.base_sync ? `${summary.base_sync.status}: ${summary.base_sync.next_action}` : null],
    ['pr sweep', summary.pr_sweep ? `${summary.pr_sweep.phase}: ${summary.pr_sweep.resume}` : null],
    ['next', summary.next_action],
  ];
  return rows.filter((row): row is [string, string] => row[1] !== null);
}
