import { join } from 'node:path';
import { requireHarness } from '../agents/table.ts';
import { Refusal } from '../system/errors.ts';
import { outputOf } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { HostSpawn, ProfileChoice, Wish } from '../task/host.ts';
import { configLine } from '../task/settings.ts';
import { requireDispatchable } from './backlog.ts';
import { vetBrief } from './briefs.ts';
import { requireOwnDirectory } from './launch.ts';
import { callLibrary, isFork, requireFinished, runSibling } from './scripts.ts';

const CALL = { timeoutMs: 30_000 };
const OUTAGES = ['provider_unavailable', 'quota_exhausted'];

export const SPAWN: HostSpawn = {
  keepsProjects: true,
  workerMakesBranch: true,
  needsDefaultBranch: true,
  defaultBackend,
  defaultHarness,
  substitute,
  vetBrief,
  vetTask: requireDispatchable,
  // Its teardown expects this path.
  temporaryDirectory: (context, id) => requireOwnDirectory(context, `/tmp/fm-${id}`),
};

async function defaultBackend(context: Context): Promise<string> {
  if (context.env.CMUX_WORKSPACE_ID) return 'cmux';
  if (process.platform !== 'darwin') return 'tmux';
  // On macOS, cmux can also be recognised by the application that we run under.
  const outcome = await callLibrary(context, {
    libraries: ['fm-backend.sh'],
    script: 'fm_backend_detect',
    ...CALL,
  });
  return requireFinished('fm-backend.sh', outcome).stdout.trim() || 'tmux';
}

/** Unless the home names one, the crew uses the supervisor's own agent. */
async function defaultHarness(context: Context, configured: string | undefined): Promise<string | undefined> {
  if (context.disk.stat(join(context.home.config, 'crew-dispatch.json'))) {
    const remedy = 'pass an explicit harness resolved from the dispatch rules';
    throw new Refusal('no-harness', `config/crew-dispatch.json is active - ${remedy}`);
  }
  if (configured !== undefined) return configured;
  const own = (await runSibling(context, 'fm-harness.sh', ['crew'], CALL)).stdout.trim();
  return own === '' || own === 'unknown' ? undefined : own;
}

/** In the fork, config/crew-harness-fallback names the agent to use while the usual one's provider is out. */
async function substitute(context: Context, wish: Wish, usual: ProfileChoice): Promise<ProfileChoice> {
  if (
    wish.harness !== undefined ||
    !isFork(context) ||
    configLine(context, 'crew-harness-fallback') === undefined
  )
    return usual;
  const outcome = await runSibling(context, 'fm-harness.sh', ['crew-fallback-profile'], CALL);
  const fields = outputOf('fm-harness.sh', outcome).trim().split('\t');
  const [name, model, effort] = fields.map((field) => (field.trim() === '-' ? undefined : field.trim()));
  if (!name) return usual;
  const harness = name.toLowerCase();
  // A mistake in it must not wait for the day on which it is needed.
  requireHarness(context, harness);
  const outage = wish.model === undefined && (await findOutage(context, usual.harness));
  if (!outage) return { ...usual, lines: { crew_model_source: 'primary' } };
  return {
    harness,
    model: model ?? 'default',
    effort: wish.effort ?? effort ?? 'default',
    lines: { crew_model_source: 'fallback', crew_fallback_reason: outage },
  };
}

/** Why the agent cannot be used now. A quota that cannot be read is no reason. */
async function findOutage(context: Context, harness: string): Promise<string | undefined> {
  const { stdout } = await callLibrary(context, {
    libraries: ['fm-quota-axi-lib.sh'],
    script: 'fm_quota_profile_fallback_reason "$1" ""',
    args: [harness],
    timeoutMs: 60_000,
  });
  return OUTAGES.find((reason) => reason === stdout.trim());
}
