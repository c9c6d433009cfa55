// What we cannot prove natively goes to the checkout's own script, with the same arguments.
import { runInForeground } from '../system/foreground.ts';
import type { Context } from '../task/home.ts';
import { configLine } from '../task/settings.ts';
import { callLibrary, checkoutBin } from './siblings.ts';

/** Our answer to a shim that only asks whether the checkout's own script should run. */
export const BASH_WANTED = 99;

/** The script gets our streams and signals. Its shim line sees who the parent is, and stands aside. */
export function handOver(context: Context, script: string, argv: readonly string[]): Promise<number> {
  const env = {
    ...context.env,
    FM_CUSTODY_CHECKOUT: undefined,
    FM_CUSTODY_HANDED_BY: String(context.processes.self),
  };
  return runInForeground({ ...context, env }, [`${checkoutBin(context)}/${script}`, ...argv], () => {});
}

/** The terminal backend of a new task, chosen as FirstMate chooses it. */
export async function chooseBackend(context: Context, given: string | undefined): Promise<string> {
  const { env, home } = context;
  const named = given || env.FM_BACKEND || configLine(context, 'backend');
  if (named) return named.toLowerCase();
  if (env.TMUX || home.checkout === undefined) return 'tmux';
  if (env.HERDR_ENV === '1') return 'herdr';
  if (env.CMUX_WORKSPACE_ID) return 'cmux';
  if (process.platform !== 'darwin') return 'tmux';
  // On macOS, cmux can also be recognised by the application that we run under.
  const call = { libraries: ['fm-backend.sh'], script: 'fm_backend_detect', timeoutMs: 30_000 };
  return (await callLibrary(context, call)).stdout.trim() || 'tmux';
}
