import { basename } from 'node:path';
import { openWorkplace, withWorkplace } from '../../branch/workplace.ts';
import { runInForeground } from '../../system/foreground.ts';
import { parseNumber } from '../arguments.ts';
import { printJson } from '../output.ts';
import { endProgress, showProgress } from '../progress.ts';
import { defineVerb } from '../verb.ts';
import { holdResultSchema } from './hold.schema.ts';

export const hold = defineVerb({
  name: 'hold',
  words: '<id> -- <command..>',
  summary: "Run a command with a task's custody: no recovery, sync or sweep touches the task meanwhile.",
  options: {
    wait: { type: 'text', describe: 'Seconds to wait for another holder before exit 75 (default 60)' },
  },
  examples: [
    ['fm-custody hold fix-login -- ./migrate.sh', "Exits with the script's own code"],
    ['fm-custody hold fix-login --wait 0 -- make backup', 'Gives up at once if the task is busy'],
  ],
  async run({ words: [task = '', ...command], options }, system) {
    const waitMs = parseNumber('wait', options.wait ?? '60') * 1000;
    // The arguments stay out of the record, as they may hold secrets.
    const purpose = `fm-custody hold (${basename(command[0] ?? '')})`;
    const place = await openWorkplace(system, { task });
    showProgress(() => `waiting for the custody of ${task}`);
    const code = await withWorkplace(place, { purpose, waitMs }, (track) => {
      endProgress();
      return runInForeground(system, command, track);
    });
    if (options.json) printJson(holdResultSchema, { task, exit_code: code });
    return code;
  },
});
