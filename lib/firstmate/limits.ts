// What newer FirstMates forbid a launch. Beside them their own scripts see to it; where we launch, we refuse.

import { join } from 'node:path';
import { Refusal } from '../system/errors.ts';
import { describeFailure } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { HostLimits } from '../task/host.ts';
import { metaValue } from '../task/meta.ts';
import type { Task } from '../task/task.ts';
import { readSibling, runSibling } from './scripts.ts';

/** Files in config/ that narrow a worker, each with the agents that it concerns. */
export const RESTRICTIONS: Readonly<Record<string, RegExp>> = {
  'claude-permission-mode': /claude/,
  'claude-account': /claude/,
  'claude-accounts': /claude/,
  'codex-approval-mode': /codex/,
  'codex-permission-mode': /codex/,
  'pi-account': /\bpi\b/,
  'crew-exclude-tools': /^/,
  'launch-env-allowlist': /^/,
};

export const LIMITS: HostLimits = { vetAgent, vetRelaunch, relaunchesMade };

function vetAgent({ disk, home }: Context, harness: string): void {
  for (const [name, agents] of Object.entries(RESTRICTIONS)) {
    const path = join(home.config, name);
    if (!agents.test(harness) || disk.stat(path) === undefined) continue;
    if (name.endsWith('-mode') && `${disk.read(path)}`.trim() === 'bypass') continue;
    const remedy = 'nothing was changed; use a FirstMate whose own scripts apply it, or remove the file';
    throw new Refusal(
      'setting-unsupported',
      `${path} restricts this worker, and our launch cannot apply it; ${remedy}`,
    );
  }
}

async function vetRelaunch(context: Context, { id, meta }: Task): Promise<void> {
  const account = metaValue(meta, 'account');
  const keepsAccount =
    context.host.relaunch && /--account\b|fm_worker_account/.test(readSibling(context, 'fm-control.sh'));
  if (account !== '' && !keepsAccount)
    throw new Refusal(
      'setting-unsupported',
      `task ${id} is pinned to the account ${account}, and this relaunch would use another; nothing was changed`,
    );
  const script = 'fm-captain-hold.sh';
  // An older one has no `open`, and would answer with a usage error.
  if (!/^\s*open\)/m.test(readSibling(context, script))) return;
  const outcome = await runSibling(context, script, ['open', id], { timeoutMs: 45_000 });
  if (outcome.exitCode === 1) return;
  const problem =
    outcome.exitCode === 0
      ? `the captain holds task ${id}`
      : `the captain may hold task ${id}: ${describeFailure(script, outcome)}`;
  throw new Refusal('captain-held', `${problem}; nothing was changed`);
}

/** From the journal of the fork's fm-stall-recovery.sh. */
function relaunchesMade({ disk, home }: Context, id: string): number {
  const journal = `${disk.read(join(home.state, `${id}.stall-recovery`)) ?? ''}`;
  return journal.match(/ verdict=\w+ detail=relaunch published/g)?.length ?? 0;
}
