import { diagnose, print, printJson } from '../output.ts';
import { showProgress } from '../progress.ts';
import { defineVerb } from '../verb.ts';
import { retireSchema } from './output.schema.ts';

export const retire = defineVerb({
  name: 'retire',
  words: '<id>',
  summary: 'End a task whose work has landed: remove its worker, window, worktree and branch.',
  options: {
    'keep-unlanded': {
      type: 'flag',
      describe: 'Retire it with commits that have not landed, and keep those under a ref',
    },
  },
  async run({ words, options }, system): Promise<void> {
    const { changeTask } = await import('../task.ts');
    const { retireTask } = await import('../../lifecycle/retire/retire.ts');
    await changeTask(system, words, 'control', async (context, task) => {
      showProgress(() => `retiring ${task.id}`);
      const { archive, kept, windowProblem } = await retireTask(context, task, {
        keepUnlanded: options['keep-unlanded'],
      });
      if (windowProblem) diagnose('warning', `its window may still be open: ${windowProblem}`);
      if (options.json) return printJson(retireSchema, { task: task.id, archive, kept });
      print(`Retired ${task.id}. Its records are in ${archive}`);
      for (const ref of kept) print(`Its original commits stay reachable at ${ref}`);
    });
  },
});
