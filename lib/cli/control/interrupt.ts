import { interruptWorker } from '../../lifecycle/interrupt.ts';
import { printResult } from '../result.ts';
import { changeTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { agentName } from './agent-name.ts';
import { CONTROL_EXIT_CODES } from './exit-codes.ts';

export const interrupt = defineVerb({
  name: 'interrupt',
  words: '<id>',
  summary: "Press the agent's interrupt key, and leave it running.",
  options: {},
  exitCodes: CONTROL_EXIT_CODES,
  run: ({ words, options }, system) =>
    changeTask(system, words, 'control', async (context, task) => {
      const cancel = await interruptWorker(context, task);
      const { id, backend } = task;
      printResult(options.json, 'interrupt-delivered', id, {
        harness: agentName(context, task),
        backend,
        verified: 'agent-alive',
        cancel,
      });
    }),
});
