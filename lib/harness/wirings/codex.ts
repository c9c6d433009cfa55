import { reportCommand } from '../reporter.ts';
import type { Wired, Wiring } from './wiring.ts';

const EVENTS = [
  ['SessionStart', 'idle', 'session-start'],
  ['UserPromptSubmit', 'busy', 'user-prompt-submit'],
  ['Stop', 'idle', 'stop'],
  ['Interrupt', 'idle', 'interrupt'],
] as const;

/** The hooks go on the command line, where they add to the user's own. Unless trusted, they open a dialog. */
export const codexHooks: Wiring = {
  source: 'codex-hook',
  install(_context, { reporter }): Wired {
    const hooks = EVENTS.flatMap(([name, state, event]) => {
      // A JSON string is a TOML string too.
      const command = JSON.stringify(reportCommand(reporter, state, event));
      return ['-c', `hooks.${name}=[{hooks=[{type="command",command=${command}}]}]`];
    });
    return { args: ['--dangerously-bypass-hook-trust', ...hooks] };
  },
};
