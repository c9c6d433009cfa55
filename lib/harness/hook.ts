// `fm-hook <state> <id> <busy generation> <source> <turn-end marker> busy|idle [event]`: what the
// report-turn script runs. It prints nothing and always succeeds, because a failing hook would fail the agent.
import { Locks } from '../custody/locks.ts';
import { createSystem } from '../system/system.ts';
import { applyBusy } from './busy.ts';

export async function runHook(argv: readonly string[]): Promise<void> {
  const [directory = '', id = '', generation = '', source = '', turnEndMarker = '', state, named = ''] = argv;
  if (state !== 'busy' && state !== 'idle') return;
  // A name that the record could not hold must not cost the signal.
  const event = /^[\w.-]{1,64}$/.test(named) ? named : 'reported';
  const system = createSystem(process.env, directory, '');
  const context = { ...system, home: { state: directory }, locks: new Locks(system) };
  const isCurrent = await applyBusy(context, id, generation, { state, source, event });
  if (isCurrent && state === 'idle' && !event.startsWith('session-')) system.disk.touch(turnEndMarker);
}
