import { grantUnattended, refuseGateAgent, revokeUnattended } from '../../claims/authority.ts';
import { Refusal } from '../../system/errors.ts';
import { openHome } from '../../task/home.ts';
import { parseAction } from '../arguments.ts';
import { diagnose, print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { serviceSchema } from './output.schema.ts';

const GRANTED =
  'this home now allows recovery outside a supervisor session; to undo: fm-custody service revoke';
const REVOKED = 'While a supervisor session holds this home, only its own watcher recovers workers.';

export const service = defineVerb({
  name: 'service',
  words: '<cron|systemd|launchd|revoke>',
  summary: 'Print what keeps a watcher running, and allow that watcher to recover workers unattended.',
  options: {},
  examples: [
    ['fm-custody service systemd', 'A user unit, and on stderr how to install it'],
    ['fm-custody service revoke', 'Take the permission back'],
  ],
  async run({ words: [given = ''], options }, system): Promise<void> {
    const action = parseAction(given, ['cron', 'systemd', 'launchd', 'revoke']);
    const context = openHome(system);
    await refuseGateAgent(system);
    if (system.env.FM_TASK_ID || (system.env.FM_SUPERVISION_ACTOR || 'main') !== 'main')
      throw new Refusal('not-operator', "nothing was changed; run this from your own shell, not an agent's");
    const { describeJob, jobPathFile } = await import('../../views/service.ts');
    if (action === 'revoke') {
      revokeUnattended(context);
      context.disk.remove(jobPathFile(context));
      if (options.json) return printJson(serviceSchema, { granted: false, text: null, install: [] });
      return print(
        `Revoked. ${REVOKED}\nRemove the cron line, unit or plist yourself to stop the watching too.`,
      );
    }
    const { MANAGERS } = await import('../../views/service.ts');
    const job = describeJob(context);
    const { text, install } = MANAGERS[action](job);
    grantUnattended(context);
    context.disk.replace(jobPathFile(context), `${new Map(job.env).get('PATH')}\n`);
    if (options.json) return printJson(serviceSchema, { granted: true, text, install });
    print(text);
    diagnose('notice', GRANTED);
    if (process.stdout.isTTY) process.stderr.write(`\nTo install it:\n  ${install.join('\n  ')}\n`);
  },
});
