import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { FIRSTMATE } from '../../lib/firstmate/host.ts';
import { ACCEPTED_PATH, digestOf } from '../../lib/firstmate/mode.ts';
import { createDisk } from '../../lib/system/disk.ts';
import { scratchContext, scratchDirectory } from './scratch.ts';

const WAKE_LIBRARY = {
  upstream: 'fm_wake_signal_seen_current() { :; }',
  dnth: 'fm_wake_status_seen_commit() { :; }',
};

/** Has us replace its scripts as they are now, as `install --replace` would. */
export function acceptCheckout(checkout) {
  const accepted = { version: 1, digest: digestOf({ disk: createDisk() }, checkout), config: [] };
  mkdirSync(dirname(join(checkout, ACCEPTED_PATH)), { recursive: true });
  writeFileSync(join(checkout, ACCEPTED_PATH), JSON.stringify(accepted));
}

/** A scratch home in a stand-in checkout of one lineage. `siblings` maps names in its bin/ to bash text. */
export function scratchCheckout(t, lineage, siblings = {}, extraEnv = {}) {
  const checkout = scratchDirectory(t);
  mkdirSync(join(checkout, 'bin'));
  for (const [name, text] of Object.entries({ 'fm-wake-lib.sh': WAKE_LIBRARY[lineage], ...siblings }))
    writeFileSync(join(checkout, 'bin', name), `#!/usr/bin/env bash\n${text}\n`, { mode: 0o755 });
  acceptCheckout(checkout);
  return scratchContext(t, { FM_CUSTODY_CHECKOUT: checkout, ...extraEnv }, FIRSTMATE);
}
