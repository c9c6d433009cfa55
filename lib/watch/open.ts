import { proveAuthority } from '../claims/authority.ts';
import { lineageOf } from '../firstmate/lineage.ts';
import { migrateChecks } from '../firstmate/upkeep.ts';
import { Refusal } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import { Agenda } from './agenda.ts';
import { readWatchSettings } from './settings.ts';
import type { Mode, Watch } from './watch.ts';

/** Everything that comes before the watcher lock. Authority is proved now, while our ancestry is whole. */
export async function openWatch(context: Context, mode: Mode, warn: Watch['warn']): Promise<Watch> {
  const lineage = lineageOf(context);
  const worker = context.env.FM_TASK_ID;
  if (worker && lineage.refusesWorkerWatcher) {
    const message = `watcher: FAILED - refusing to run the watcher from an fm-spawn task worker environment (FM_TASK_ID=${worker})`;
    throw new Refusal('caller-is-worker', message, 'fault');
  }
  const settings = readWatchSettings(context);
  const authority = await proveAuthority(context);
  context.disk.makeDirectory(context.home.state);
  await migrateChecks(context);
  return { ...context, mode, warn, lineage, settings, authority, agenda: new Agenda(context.clock) };
}
