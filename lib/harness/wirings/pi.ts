import { join } from 'node:path';
import type { Home } from '../../task/home.ts';
import { taskPath } from '../../task/paths.ts';
import { writeExtension } from './extension.ts';
import type { NativeDoorbell, Wired, Wiring } from './wiring.ts';

export const extensionPath = (home: Home, id: string): string => join(home.state, `${id}.pi-ext.ts`);

// A pi that FirstMate's scripts started has no listener.
const doorbell = (home: Home, id: string): NativeDoorbell => ({
  marker: taskPath(home, id, 'launch', 'doorbell-ready'),
  failure: taskPath(home, id, 'launch', 'doorbell-failed'),
  orPaste: true,
});

export const piExtension: Wiring = {
  source: 'pi-ext',
  files: (home, id) => [extensionPath(home, id)],
  doorbell,
  install(context, { task: { id }, reporter, turnEndMarker }): Wired {
    const { home } = context;
    const { marker: readyMarker, failure: failureJournal } = doorbell(home, id);
    const options = { inboxDir: taskPath(home, id, 'inbox'), readyMarker, failureJournal };
    const settings = { reporter, doorbell: options, touch: { turnEnd: turnEndMarker } };
    return { args: writeExtension(context, extensionPath(home, id), settings) };
  },
};
