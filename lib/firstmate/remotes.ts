import type { Context } from '../task/home.ts';
import { numberSetting } from '../task/settings.ts';
import { callLibrary, runSibling } from './scripts.ts';

/** Milliseconds since the mate's own watcher last beat. Undefined if it did not say in time. */
export async function askRemoteBeaconAge(context: Context, id: string): Promise<number | undefined> {
  const given = numberSetting(context.env, 'FM_WATCH_REMOTE_TIMEOUT', 0);
  const timeoutMs = (given > 0 && given <= 15 ? given : 5) * 1000;
  const args = [id, 'fm-remote-secondmate-control.sh', 'beacon-age', id];
  const { exitCode, stdout } = await runSibling(context, context.env.FM_ON_BIN || 'fm-on.sh', args, {
    timeoutMs,
  });
  return exitCode === 0 && /^\d+$/.test(stdout.trim()) ? Number(stdout) * 1000 : undefined;
}

/** The mate's machine has been scaled to zero on purpose. `record` is the path of the provider's record. */
export async function findDormancy(
  context: Context,
  id: string,
): Promise<{ lifecycle: string; record: string } | undefined> {
  const { exitCode, stdout } = await callLibrary(context, {
    libraries: ['fm-compute-lib.sh'],
    script: `fm_compute_is_dormant "$@" && printf '%s\\0%s' "$(fm_compute_lifecycle "$@")" "$(fm_compute_meta_path "$@")"`,
    args: [context.home.data, id],
    timeoutMs: 15_000,
  });
  const [lifecycle = '', record] = stdout.split('\0');
  return exitCode === 0 && record ? { lifecycle, record } : undefined;
}
