// dnth's fork guards a treehouse pool with wrappers, a lock for each project, and a claim on each slot.

import { slotClaimPath, TREEHOUSE_CALL } from '../claims/treehouse.ts';
import type { LockSpec } from '../custody/locks.ts';
import type { Outcome } from '../system/programs.ts';
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { HostPool } from '../task/host.ts';
import { callLibrary, isFork, runSibling, siblingPath } from './scripts.ts';

const FIND_LOCK =
  '! declare -F fm_treehouse_project_lock_path >/dev/null || fm_treehouse_project_lock_path "$1"';

export const POOL: HostPool = {
  // Teardown holds it too, so that no slot is returned between its lease and the record that names it.
  async locks(context, project): Promise<LockSpec[]> {
    if (!isFork(context)) return [];
    const call = { libraries: ['fm-wake-lib.sh'], script: FIND_LOCK, args: [project], timeoutMs: 30_000 };
    const path = outputOf('fm-wake-lib.sh', await callLibrary(context, call)).trim();
    return path === '' ? [] : [{ rank: 'treehouse-project', path, waitMs: 30_000 }];
  },
  lease: (context, project, args, base) =>
    runWrapper(
      context,
      project,
      'fm-treehouse-get.sh',
      base ? [...args, '--accepted-local-base', base] : args,
    ),
  giveBack: (context, project, args) => runWrapper(context, project, 'fm-treehouse-command.sh', args),
  // An earlier task's claim would have teardown and recovery take the slot for that task's.
  claim(context, slot, id): void {
    if (!isFork(context)) return;
    if (id === undefined) context.disk.remove(slotClaimPath(slot));
    else context.disk.replace(slotClaimPath(slot), `task=${id}\nhome=${context.home.directory}\n`);
  },
};

function runWrapper(
  context: Context,
  cwd: string,
  name: string,
  args: string[],
): Promise<Outcome> | undefined {
  if (!siblingPath(context, name)) return undefined;
  const env = { ...TREEHOUSE_CALL.env, FM_TREEHOUSE_REJECT_SECONDMATE_MARKERS: '1' };
  return runSibling(context, name, args, { ...TREEHOUSE_CALL, cwd, env });
}
