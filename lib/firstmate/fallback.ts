// In dnth's fork, config/crew-harness-fallback names the agent to use while the usual one's provider is out.
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import { configLine } from '../task/settings.ts';
import { lineageOf } from './lineage.ts';
import { callLibrary, runSibling } from './siblings.ts';

export interface Fallback {
  readonly harness: string;
  readonly model: string | undefined;
  readonly effort: string | undefined;
}

const REASONS = ['provider_unavailable', 'quota_exhausted'];

export async function readFallback(context: Context): Promise<Fallback | undefined> {
  if (!lineageOf(context).hasFallback || configLine(context, 'crew-harness-fallback') === undefined)
    return undefined;
  const outcome = await runSibling(context, 'fm-harness.sh', ['crew-fallback-profile'], {
    timeoutMs: 30_000,
  });
  const fields = outputOf('fm-harness.sh', outcome).trim().split('\t');
  const [harness, model, effort] = fields.map((field) => (field.trim() === '-' ? undefined : field.trim()));
  return harness ? { harness: harness.toLowerCase(), model, effort } : undefined;
}

/** Why the agent cannot be used now. A quota that cannot be read is no reason. */
export async function findOutage(context: Context, harness: string): Promise<string | undefined> {
  const { stdout } = await callLibrary(context, {
    libraries: ['fm-quota-axi-lib.sh'],
    script: 'fm_quota_profile_fallback_reason "$1" ""',
    args: [harness],
    timeoutMs: 60_000,
  });
  return REASONS.find((reason) => reason === stdout.trim());
}
