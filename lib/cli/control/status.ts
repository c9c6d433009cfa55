import { formatBudget } from '../../custody/budget.ts';
import { type Summary, summarySchema } from '../../recovery/summary.schema.ts';
import { summarize } from '../../recovery/summary.ts';
import { listPaths } from '../../system/git-state.ts';
import { oneLine } from '../../system/text.ts';
import { lookAtAgent } from '../../worker/agent.ts';
import { print, printJson } from '../output.ts';
import { openTask } from '../task.ts';
import { defineVerb } from '../verb.ts';

export const status = defineVerb({
  name: 'status',
  words: '<id>',
  summary: 'Show the agent, its waiting instructions and any recovery. It changes nothing.',
  options: {},
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    printSummary(summarize(context, task, await lookAtAgent(context, task)), options.json);
  },
});

export function printSummary(summary: Summary, json: boolean): void {
  if (json) printJson(summarySchema, summary);
  else
    print(
      rowsOf(summary)
        .map(([label, text]) => `${label.padEnd(12)} ${oneLine(text)}`)
        .join('\n'),
    );
}

function rowsOf(summary: Summary): [label: string, text: string][] {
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
    ['next', summary.next_action],
  ];
  return rows.filter((row): row is [string, string] => row[1] !== null);
}
