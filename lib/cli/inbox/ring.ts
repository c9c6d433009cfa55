import { ring as ringDoorbell } from '../../inbox/doorbell.ts';
import { listPending } from '../../inbox/records.ts';
import { Refusal } from '../../system/errors.ts';
import { print, printJson } from '../output.ts';
import { changeTask } from '../task.ts';
import { defineVerb } from '../verb.ts';
import { ringSchema } from './output.schema.ts';

export const ring = defineVerb({
  name: 'ring',
  words: '<id>',
  summary: 'Ring the doorbell now. It does not count toward a recovery.',
  options: {},
  run: ({ words, options }, system) =>
    changeTask(system, words, 'send', async (context, task) => {
      if (listPending(context, task.id).length === 0) {
        throw new Refusal(
          'nothing-pending',
          `no instruction waits for task ${task.id}, so the doorbell was not rung`,
        );
      }
      const result = await ringDoorbell(context, task, 5000);
      if (result.outcome === 'skipped')
        throw new Refusal('ring-skipped', `the doorbell was not rung: ${result.detail}`, 'later');
      if (options.json) printJson(ringSchema, result);
      else print(`${result.outcome}: ${result.detail}`);
    }),
});
