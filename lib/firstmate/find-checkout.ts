import { join } from 'node:path';
import type { Context } from '../task/home.ts';

/** The checkout whose shim started us, or the home itself if it is one: fm-custody has no shim. */
export function findCheckout({ disk, home }: Context): string | undefined {
  return home.checkout ?? (disk.stat(join(home.directory, 'bin', 'fm-teardown.sh')) && home.directory);
}
