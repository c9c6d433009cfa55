import { messageOf } from '../system/errors.ts';
import { randomToken } from '../system/system.ts';
import { sha256, shellCommand } from '../system/text.ts';
import type { Fleet } from './fleet.ts';
import { beacon } from './lock.ts';
import { marker } from './marker.ts';
import { checkFinding, type Finding, type Watch } from './watch.ts';

export type CheckResult = Finding | 'quiet' | 'rejected';

const SUFFIX = '.check.sh';
const COPY_PREFIX = '.fm-custom-check.';
const MAX_OUTPUT_CHARACTERS = 16_384;

export async function* observeChecks(
  watch: Watch,
  { names }: Fleet,
  closing?: AbortSignal,
): AsyncGenerator<Finding> {
  const last = marker(watch, '.last-check');
  if (last.age() < watch.settings.checkInterval) return;
  const cursor = marker(watch, '.last-check-woke');
  const checks = names.filter((name) => name.endsWith(SUFFIX) && !name.startsWith('.'));
  const rejected: string[] = [];
  for (const name of startingAfter(checks, cursor.text())) {
    if (closing?.aborted) return;
    beacon(watch).touch();
    const result = await visit(watch, name).catch((error) => failure(marker(watch, name).path, error));
    if (result === 'rejected') rejected.push(marker(watch, name).path);
    if (typeof result === 'string') continue;
    last.touch();
    cursor.write(name);
    yield result;
  }
  last.touch();
  if (rejected.length > 0)
    yield checkFinding(
      'unauthenticated-state-checks',
      `rejected unauthenticated state checks: ${rejected.sort().join(' ')}`,
    );
}

/** A sweep ends at its first wake, so a check that always prints would starve the later ones if it came first. */
function startingAfter(names: readonly string[], woke: string): string[] {
  return [...names.filter((name) => name > woke), ...names.filter((name) => name <= woke)];
}

function failure(path: string, error: unknown): Finding {
  return checkFinding(path, `${path}: the check could not be completed: ${messageOf(error)}`);
}

async function visit(watch: Watch, name: string): Promise<CheckResult> {
  if (!marker(watch, name).exists()) return 'quiet';
  const hosted = await watch.duties.runCheck?.(watch, name);
  if (hosted !== undefined) return hosted;
  const output = await runRegistered(watch, name.slice(0, -SUFFIX.length));
  return output === undefined ? 'rejected' : resultOf(marker(watch, name).path, output);
}

export function resultOf(path: string, output: string): Finding | 'quiet' {
  return output === '' ? 'quiet' : checkFinding(path, `${path}: ${output}`);
}

/** Its output, or undefined unless it is byte for byte the one that was registered. A private copy of those bytes runs. */
async function runRegistered(watch: Watch, id: string): Promise<string | undefined> {
  const script = readPrivate(watch, `${id}.check.sh`, 0o700);
  const trust = readPrivate(watch, `${id}.check-trust`, 0o600)?.toString();
  if (script === undefined || trust !== `fm-custom-check-v1\n${sha256(script)}\n`) return undefined;
  const copy = marker(watch, COPY_PREFIX + randomToken(watch, 6));
  watch.disk.replace(copy.path, script);
  try {
    return await runScript(watch, [copy.path]);
  } finally {
    copy.remove();
  }
}

/** Runs a bash script. Only what it prints counts, and nothing that it started outlives it. */
export async function runScript(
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
