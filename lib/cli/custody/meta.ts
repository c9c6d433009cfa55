import { refuseGateAgent, withLeaseGuard } from '../../claims/authority.ts';
import { Refusal } from '../../system/errors.ts';
import { openHome } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { loadRecord } from '../../task/task.ts';
import { parseAction } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { metaSchema } from './output.schema.ts';

export const meta = defineVerb({
  name: 'meta',
  words: '<get|set|validate> <id> [key..]',
  summary: "Read, change or check a task's record, safely beside a relaunch.",
  options: {},
  examples: [
    ['fm-custody meta get login worktree', 'One line for each key, empty if it is absent'],
    ['fm-custody meta set login owner=ana due=fri', 'Both or neither; every other line stays as it is'],
    ['fm-custody meta validate login', 'Exit 3, with the cause, if it is damaged'],
  ],
  async run({ words: [given = '', id = '', ...rest], options }, system): Promise<void> {
    const action = parseAction(given, ['get', 'set', 'validate']);
    if (action === 'set' ? rest.length === 0 : action === 'validate' && rest.length > 0)
      throw new Refusal(
        'bad-usage',
        'usage: fm-custody meta set <id> <key=value..>, or validate <id>',
        'usage',
      );
    const context = openHome(system);
    let task = loadRecord(context, id);
    if (action === 'set') {
      const { setValues } = await import('../../lifecycle/assignments.ts');
      await refuseGateAgent(system);
      task = await withLeaseGuard(context, id, 'control', () => setValues(context, id, rest));
    }
    const asked = action === 'get' ? rest.map((key) => key.trim().toLowerCase()) : [];
    const values = new Map(
      task.meta.flatMap(({ key, value }) => (key === '' ? [] : [[key, value] as const])),
    );
    const shown =
      asked.length > 0 ? asked.map((key) => [key, metaValue(task.meta, key)] as const) : [...values];
    if (options.json) printJson(metaSchema, { task: id, values: Object.fromEntries(shown) });
    else if (action === 'get')
      print(shown.map((entry) => (asked.length > 0 ? entry[1] : entry.join('='))).join('\n'));
  },
});
