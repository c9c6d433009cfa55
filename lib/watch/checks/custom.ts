// A check that the supervisor wrote runs only if it is, byte for byte, the one that was registered.
import { randomToken } from '../../system/system.ts';
import { sha256, shellCommand } from '../../system/text.ts';
import { marker } from '../marker.ts';
import type { Watch } from '../watch.ts';

const COPY_PREFIX = '.fm-custom-check.';
const MAX_OUTPUT_CHARACTERS = 16_384;

/** Its output, or undefined if it is not to be trusted. What runs is a private copy of the bytes that were hashed. */
export async function runCustomCheck(watch: Watch, id: string): Promise<string | undefined> {
  const script = readPrivate(watch, `${id}.check.sh`, 0o700);
  const trust = readPrivate(watch, `${id}.check-trust`, 0o600)?.toString();
  if (script === undefined || trust !== `fm-custom-check-v1\n${sha256(script)}\n`) return undefined;
  const copy = marker(watch, COPY_PREFIX + randomToken(watch, 6));
  watch.disk.replace(copy.path, script);
  try {
    return await runCheck(watch, [copy.path]);
  } finally {
    copy.remove();
  }
}

/** Runs a bash script. Only what it prints counts, and nothing that it started outlives it. */
export async function runCheck(
  { home, programs, settings }: Watch,
  command: readonly string[],
): Promise<string> {
  const text = `exec bash ${shellCommand(command)} 2>/dev/null`;
  const options = {
    cwd: home.directory,
    timeoutMs: settings.checkTimeout,
    env: { FM_HOME: home.directory },
    onGroup: (): void => {},
  };
  const { stdout } = await programs.runShell(text, options);
  return stdout.slice(0, MAX_OUTPUT_CHARACTERS).replaceAll('\r\n', '\n').trimEnd();
}

/** For the holder of the watcher lock, as it ends. */
export function removeCheckCopies(watch: Watch): void {
  for (const name of watch.disk.list(watch.home.state))
    if (name.startsWith(COPY_PREFIX)) marker(watch, name).remove();
}

function readPrivate(watch: Watch, name: string, mode: number): Buffer | undefined {
  const { disk, home } = watch;
  const { path } = marker(watch, name);
  const [state, found] = [disk.stat(home.state), disk.stat(path)];
  const isPrivate = found?.kind === 'file' && found.mode === mode && found.links === 1;
  return isPrivate && state?.kind === 'directory' && found.device === state.device
    ? disk.read(path)
    : undefined;
}
