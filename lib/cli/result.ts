import { attachCommand } from '../recovery/next-action.ts';
import type { Task } from '../task/task.ts';
import { diagnose, print, printJson } from './output.ts';
import { resultSchema } from './result.schema.ts';

/** FirstMate's `<result> <id> key=value ...` line. Fields that are empty are left out. */
export function printResult(
  json: boolean,
  result: string,
  task: string,
  fields: Record<string, string>,
): void {
  const entries = Object.entries(fields).filter(([, value]) => value !== '');
  if (json) printJson(resultSchema, { result, task, ...Object.fromEntries(entries) });
  else print([result, task, ...entries.map((entry) => entry.join('='))].join(' '));
}

export function warnOfDialog(task: Task, dialog: string | null | undefined): void {
  if (dialog)
    diagnose('warning', `the agent waits in a dialog; answer it (${attachCommand(task)}): ${dialog}`);
}
