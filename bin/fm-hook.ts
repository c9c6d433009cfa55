// The hooks of a worker that 0.1.0 started run this, until a watcher gives them today's script. Without it, an
// upgrade would lose that worker's signals. It always succeeds, because a failing hook would fail the agent.
import { applyBusy } from '../lib/agents/busy-record.ts';
import { createSystem } from '../lib/system/system.ts';
import { openHome } from '../lib/task/home.ts';

async function report(argv: readonly string[]): Promise<void> {
  const [directory = '', id = '', generation = '', source = '', turnEndMarker = '', state, named = ''] = argv;
  if (state !== 'busy' && state !== 'idle') return;
  const event = /^[\w.-]{1,64}$/.test(named) ? named : 'reported';
  const context = openHome(createSystem({ FM_HOME: directory, FM_STATE_OVERRIDE: directory }, '/', ''));
  const isCurrent = await applyBusy(context, id, generation, { state, source, event });
  if (isCurrent && state === 'idle' && !event.startsWith('session-')) context.disk.touch(turnEndMarker);
}

report(process.argv.slice(2)).catch(() => {});
