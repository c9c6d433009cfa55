import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FIRSTMATE } from '../../lib/firstmate/host.ts';
import { scratchContext, scratchDirectory } from './scratch.ts';

const WAKE_LIBRARY = {
  upstream: 'fm_wake_signal_seen_current() { :; }',
  dnth: 'fm_wake_status_seen_commit() { :; }',
};

/** A scratch home in a stand-in checkout of one lineage. `siblings` maps names in its bin/ to bash text. */
export function scratchCheckout(t, lineage, siblings = {}, extraEnv = {}) {
  const checkout = scratchDirectory(t);
  mkdirSync(join(checkout, 'bin'));
  for (const [name, text] of Object.entries({ 'fm-wake-lib.sh': WAKE_LIBRARY[lineage], ...siblings }))
    writeFileSync(join(checkout, 'bin', name), `#!/usr/bin/env bash\n${text}\n`, { mode: 0o755 });
  return scratchContext(t, { FM_CUSTODY_CHECKOUT: checkout, ...extraEnv }, FIRSTMATE);
}
