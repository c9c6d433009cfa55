import { exitWorker } from '../../lifecycle/relaunch/by-hand.ts';
import { showProgress } from '../progress.ts';
import { printResult } from '../result.ts';
import { changeTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { agentName } from './agent-name.ts';
import { CONTROL_EXIT_CODES } from './exit-codes.ts';

export const exit = defineVerb({
  name: 'exit',
  words: '<id>',
  summary: 'End the agent and everything it started. The window and the work stay.',
  options: {},
  exitCodes: CONTROL_EXIT_CODES,
  run: ({ words, options }, system) =>
    changeTask(system, words, 'control', async (context, task) => {
      const { id, backend, window, worktree } = task;
      showProgress(() => `ending the worker of ${id}`);
      printResult(options.json, await exitWorker(context, id), id, {
        harness: agentName(context, task),
        backend,
        endpoint: window,
        worktree,
      });
    }),
});
