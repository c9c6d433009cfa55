// The one place where a home's host is chosen. FirstMate's code runs only for a home that has a checkout.

import { join } from 'node:path';
import type { System } from '../system/system.ts';
import type { Context, Home } from '../task/home.ts';
import { resolveHome } from '../task/home.ts';
import type { Host } from '../task/host.ts';
import { ALONE } from '../task/host.ts';
import type { Duties } from '../watch/duties.ts';

/** A home that cannot be opened has no host, and the verb that needs it says what is wrong. */
export async function chooseHost(system: System): Promise<Host> {
  const home = findHome(system);
  if (home?.checkout) return (await import('../firstmate/host.ts')).FIRSTMATE;
  if (home && system.disk.stat(join(home.directory, 'bin', 'fm-teardown.sh')))
    return (await import('../firstmate/host.ts')).FIRSTMATE_WITHOUT_SHIMS;
  return ALONE;
}

export async function chooseDuties(context: Context): Promise<Duties> {
  return context.home.checkout ? (await import('../firstmate/watch/duties.ts')).dutiesOf(context) : {};
}

function findHome(system: System): Home | undefined {
  try {
    return resolveHome(system);
  } catch {
    return undefined;
  }
}
