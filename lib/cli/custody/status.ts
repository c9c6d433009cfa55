import { resolve } from 'node:path';
import { Refusal } from '../../system/errors.ts';
import type { System } from '../../system/system.ts';
import { openHome } from '../../task/home.ts';
import { fleetStatusSchema, type Site } from '../../views/views.schema.ts';
import { parseNumber } from '../arguments.ts';
import { printJson } from '../output.ts';
import { showProgress } from '../progress.ts';
import { defineVerb } from '../verb.ts';
import { printPage } from './page.ts';

export const status = defineVerb({
  name: 'status',
  words: '[host..]',
  summary: 'Show every task, problems first, with what to type next. It changes nothing.',
  options: {
    watch: { type: 'flag', describe: 'Keep the view up to date until interrupted' },
    host: { type: 'list', describe: 'Add the fleet of [user@]host[:home], asked through ssh' },
    'ssh-config': { type: 'text', describe: 'Give ssh this configuration file' },
    timeout: { type: 'text', describe: 'Seconds after which a silent host is unknown (default 15)' },
  },
  examples: [
    ['fm-custody status --watch', 'A live view'],
    ['fm-custody status --host one two:~/crew', "Two other machines, and this one's home if FM_HOME is set"],
  ],
  async run({ words, options }, system): Promise<void> {
    if (words.length > 0 && options.host.length === 0) {
      const remedy = `for one task run \`fm-control ${words[0]} status\`, and for a machine add --host`;
      throw new Refusal('bad-usage', `status shows the whole fleet; ${remedy}`, 'usage');
    }
    const hosts = [...options.host, ...words];
    const config = options['ssh-config'];
    const ssh = {
      config: config === undefined || config === 'none' ? config : resolve(system.cwd, config),
      timeoutMs: parseNumber('timeout', options.timeout ?? '15') * 1000,
    };
    const look = async (): Promise<Site[]> => {
      const { askHosts } = await import('../../views/remote.ts');
      const isLocalToo = hosts.length === 0 || system.env.FM_HOME || system.env.FM_CUSTODY_CHECKOUT;
      return (await Promise.all([isLocalToo ? lookHere(system) : [], askHosts(system, hosts, ssh)])).flat();
    };
    if (options.watch) {
      const { followStatus } = await import('./status-live.ts');
      return followStatus(system, look, { json: options.json, everyMs: hosts.length > 0 ? 10_000 : 1000 });
    }
    if (hosts.length > 0) showProgress(() => `asking ${hosts.join(', ')}`);
    const sites = await look();
    if (options.json) return printJson(fleetStatusSchema, { sites });
    const { renderStatus } = await import('../../views/status-table.ts');
    printPage(system, (page) => renderStatus(sites, page));
  },
});

async function lookHere(system: System): Promise<Site> {
  const { readFleetStatus } = await import('../../views/status.ts');
  return { host: null, fleet: await readFleetStatus(openHome(system)), problem: null };
}
