import { join } from 'node:path';
import type { Context } from '../../task/home.ts';
import { SHIM_PATH } from '../../task/home.ts';
import { BESIDE_PATH } from '../install/shim.ts';
import { describeMode, readMode } from '../mode.ts';
import { checkoutOf } from '../scripts.ts';
import { registerCheck, WATCHER } from './check.ts';

/**
 * Puts a checkout's own scripts back in charge, if that is not yet stored, and tells the supervisor. The record
 * comes last, so that a crash repeats this. It also renews a shim from before there were two modes.
 */
export async function stepAside(context: Context): Promise<{ text: string; isNews: boolean }> {
  const { disk, home } = context;
  const path = checkoutOf(context, home);
  const mode = readMode(context, path, home.config);
  const text = `fm-custody has stepped aside in this checkout; ${describeMode(mode)}; arm the watcher as usual`;
  const isNews = disk.stat(join(path, SHIM_PATH)) !== undefined && !disk.stat(join(path, BESIDE_PATH));
  if (!isNews) return { text, isNews };
  const { openCheckout, planMode, planOwnFiles } = await import('../install/install.ts');
  for (const edit of await planOwnFiles(context, await openCheckout(context, path))) await edit.apply();
  // Their scripts run whether or not these work, and the next watcher registers the check again.
  disk.makeDirectory(home.state);
  await WATCHER.queue(context, { kind: 'check', key: 'fm-custody-mode', payload: `check: ${text}` }).catch(
    () => {},
  );
  await registerCheck(context).catch(() => {});
  for (const edit of planMode(context, path, mode)) await edit.apply();
  return { text, isNews };
}
