import { taskPath } from '../../task/paths.ts';
import { reportCommand } from '../reporter.ts';
import type { Wired, Wiring } from './wiring.ts';

const SETTINGS = 'claude-settings.json';

/** `--settings` adds to the user's and the project's settings, so neither file is touched. */
export const claudeHooks: Wiring = {
  source: 'claude-hook',
  files: (home, id) => [taskPath(home, id, 'launch', SETTINGS)],
  install({ disk, home }, { task, reporter }): Wired {
    const on = (state: 'busy' | 'idle', event: string): object[] => [
      { hooks: [{ type: 'command', command: reportCommand(reporter, state, event) }] },
    ];
    const hooks = {
      SessionStart: on('idle', 'session-start'),
      UserPromptSubmit: on('busy', 'user-prompt-submit'),
      Stop: on('idle', 'stop'),
      StopFailure: on('idle', 'stop-failure'),
      SessionEnd: on('idle', 'session-end'),
    };
    const path = taskPath(home, task.id, 'launch', SETTINGS);
    disk.replace(path, JSON.stringify({ hooks }));
    return { args: ['--settings', path] };
  },
};
