// state/<id>.launch/report-turn: the one script through which every kind of agent reports its turns.
import { shellCommand } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';

const NAME = 'report-turn';
const RUNNING = new RegExp(String.raw`^(\S*/)?(ba|z|da)?sh .*\.launch/${NAME}'? (busy|idle)\b`);

/** `words` are the arguments of fm-hook that stay the same for a whole generation. */
export function writeReporter(context: Context, id: string, words: readonly string[]): string {
  const path = taskPath(context.home, id, 'launch', NAME);
  const hook = shellCommand([...context.ownCommand('fm-hook'), context.home.state, id, ...words]);
  context.disk.replace(path, `#!/bin/sh\n${hook} "$@" </dev/null >/dev/null 2>&1\nexit 0\n`, { mode: 0o700 });
  return path;
}

/** Shell text for a hook. A task that has been torn down has no script, and that must not block a prompt. */
export function reportCommand(reporter: string, state: 'busy' | 'idle', event: string): string {
  return `${shellCommand(['/bin/sh', reporter, state, event])} || true`;
}

/** Whether these are the arguments of a report that is on its way to the busy record. */
export function isReport(argv: readonly string[]): boolean {
  return RUNNING.test(argv.join(' '));
}
