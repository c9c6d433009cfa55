import { grantRepair } from '../../base-sync/owner.ts';
import { required } from '../arguments.ts';
import { defineVerb } from '../verb.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from '../workplace-options.ts';
import { printRun, reportingRefusals } from './present.ts';
import { HEAD_OPTION, pinnedHead, wholeNumber } from './values.ts';

export const grant = defineVerb({
  name: 'grant-repair',
  words: '[run]',
  summary: 'As the owner, add rounds to the repair budget that stopped the run.',
  options: {
    ...WORKPLACE_OPTIONS,
    kind: { type: 'text', describe: 'The budget', choices: ['gate', 'review', 'base-conflict'] },
    rounds: { type: 'text', describe: 'How many to add', choices: ['1', '2', '3'] },
    head: HEAD_OPTION,
    'expect-pass': { type: 'text', describe: "The run's last pass, as the next action shows it" },
    request: { type: 'text', describe: 'An id of your choice; repeating it grants nothing more' },
    reason: { type: 'text', describe: 'Why, for the record' },
  },
  async run({ words: [id], options }, system) {
    const place = await workplaceFrom(system, options);
    const request = {
      kind: required('--kind', options.kind),
      rounds: wholeNumber('rounds', options.rounds),
      pass: wholeNumber('expect-pass', options['expect-pass']),
      request: required('--request', options.request),
      reason: required('--reason', options.reason),
      head: await pinnedHead(place, options.head),
    };
    return reportingRefusals(place, options.json, async () => {
      const run = await grantRepair(place, id, request);
      printRun(run, options.json, {
        receipt: run.repair_grants.find((each) => each.request === request.request),
      });
    });
  },
});
