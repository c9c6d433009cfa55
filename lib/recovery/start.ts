import { type Authority, delegate, refuseGateAgent } from '../claims/authority.ts';
import { type Identity, identify } from '../custody/identity.ts';
import type { Context } from '../task/home.ts';
import type { Due } from './due.ts';
import { lookFile } from './records.ts';

/** Starts a pass in a session of its own, which outlives the watcher. Undefined if it has already ended. */
export async function startRecovery(
  context: Context,
  id: string,
  authority: Authority,
  { signs }: Due,
): Promise<Identity | undefined> {
  const { clock, home, processes, programs } = context;
  // The pass starts in the home, and so cannot see for itself where we were started.
  await refuseGateAgent(context);
  const [program, ...args] = context.ownCommand('fm-control');
  lookFile(context, id).write({ version: 1, signs, at: clock.mark() });
  return identify(
    processes,
    await programs.detach(
      program,
      [...args, id, 'recover', `--on-behalf=${delegate(authority)}`],
      home.directory,
    ),
  );
}
