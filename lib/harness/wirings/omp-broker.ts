// OMP can take its credentials from a broker on this machine. The token is read in the pane, so that it stands in
// no argument, record or script.
import { dirname, join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import type { Environment } from '../../system/system.ts';
import type { Wired } from './wiring.ts';

const LOOPBACK = /^http:\/\/(?:127\.0\.0\.1|localhost):([1-9]\d{0,4})$/;
const WITH_TOKEN =
  'OMP_AUTH_BROKER_TOKEN=$(command -p cat "$0") || exit; export OMP_AUTH_BROKER_TOKEN; exec "$@"';

/** Refuses a broker that is given by halves, or unsafely. */
export function connectBroker(disk: Disk, env: Environment): Wired {
  const { FM_OMP_AUTH_BROKER_URL: url = '', FM_OMP_AUTH_BROKER_TOKEN_FILE: file = '' } = env;
  if (url === '' && file === '') return {};
  const refuse = (rule: string): Refusal =>
    new Refusal('bad-config', `for OMP's auth broker, ${rule}`, 'usage');
  if (!(Number(LOOPBACK.exec(url)?.[1]) <= 65_535))
    throw refuse('FM_OMP_AUTH_BROKER_URL has to be http://127.0.0.1:<port> or http://localhost:<port>');
  const found = file.startsWith('/') ? disk.stat(file) : undefined;
  if (found?.kind !== 'file' || (found.mode & 0o777) !== 0o600)
    throw refuse('FM_OMP_AUTH_BROKER_TOKEN_FILE has to be the absolute path of a file with mode 0600');
  if (!/^[\w-]{1,512}\n*$/.test(`${disk.readRange(file, 0, 1024)}`))
    throw refuse(`${file} has to hold one token of letters, digits, - and _, with no space, BOM or CR`);
  // Credentials that FirstMate lends to a remote machine must not be cached there.
  const isLent = disk.stat(join(dirname(file), 'boat-auth.marker')) !== undefined;
  return {
    through: ['/bin/sh', '-c', WITH_TOKEN, file],
    env: { OMP_AUTH_BROKER_URL: url, ...(isLent && { OMP_AUTH_BROKER_SNAPSHOT_TTL_MS: '0' }) },
  };
}
