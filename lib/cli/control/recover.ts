import { proveAuthority, refuseGateAgent } from '../../claims/authority.ts';
import { previewRecovery, recoverTask } from '../../recovery/recover.ts';
import { openTask, showTaskProgress } from '../task.ts';
import { defineVerb, EXIT_CODES } from '../verb.ts';
import { printSummary } from './status.ts';

export const recover = defineVerb({
  name: 'recover',
  words: '<id>',
  summary: 'Replace the worker if it is proven wedged or dead with an instruction waiting. Safe at any time.',
  options: {
    'dry-run': { type: 'flag', describe: 'Show every check with its answer, and change nothing' },
    wait: { type: 'flag', describe: 'Stay until the successor has been judged' },
    'on-behalf': { type: 'text', describe: 'Set by fm-watch, to hand on its authority' },
  },
  async run({ words, options }, system): Promise<number> {
    await refuseGateAgent(system);
    const { context, task } = openTask(system, words);
    showTaskProgress(context, task.id, `recovering ${task.id}`);
    const authority = await proveAuthority(context, options['on-behalf']);
    const summary = options['dry-run']
      ? await previewRecovery(context, task, authority)
      : await recoverTask(context, task.id, authority, options.wait);
    printSummary(summary, options.json);
    if (summary.disposition === 'escalated') return EXIT_CODES.person;
    return summary.disposition === 'deferred' || summary.disposition === 'retry-eligible'
      ? EXIT_CODES.later
      : 0;
  },
});
