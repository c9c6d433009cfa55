import { taskPath } from '../../task/paths.ts';
import { reportCommand } from '../reporter.ts';
import type { Wired, Wiring } from './wiring.ts';

const SETTINGS = 'claude-settings.json';

/** `--settings` adds to the user's and the project's settings, so neither file is touched. */
export const claudeHooks: Wiring = {
  source: 'claude-hook',
  files: (home, id) => [taskPath(home, id, 'launch', SETTINGS)],
  install({ disk, home }, { task, reporter, isRaw }): Wired {
    if (isRaw) {
      // A slot can keep this file for its next task, so it names no task.
      const text = settingsFor((state, event) => `"\${FM_REPORT_TURN:-true}" ${state} ${event} || true`);
      return { env: { FM_REPORT_TURN: reporter }, settings: { name: '.claude/settings.local.json', text } };
    }
    const path = taskPath(home, task.id, 'launch', SETTINGS);
    disk.replace(
      path,
      settingsFor((state, event) => reportCommand(reporter, state, event)),
    );
    return { args: ['--settings', path] };
  },
};

function settingsFor(command: (state: 'busy' | 'idle', event: string) => string): string {
  const on = (state: 'busy' | 'idle', event: string): object[] => [
    { hooks: [{ type: 'command', command: command(state, event) }] },
  ];
  const hooks = {
    SessionStart: on('idle', 'session-start'),
    UserPromptSubmit: on('busy', 'user-prompt-submit'),
    Stop: on('idle', 'stop'),
    StopFailure: on('idle', 'stop-failure'),
    SessionEnd: on('idle', 'session-end'),
  };
  return JSON.stringify({ hooks });
}
