import { Refusal } from '../system/errors.ts';
import type { Environment } from '../system/system.ts';
import { HERDR } from './herdr.ts';
import type { Terminal } from './terminal.ts';
import { TMUX } from './tmux.ts';

export { PRIVATE_SERVER } from './tmux.ts';

export type Terminals = ReadonlyMap<string, Terminal>;

/** By the name that `backend=` and a handle give them. */
export const TERMINALS: Terminals = new Map<string, Terminal>([
  ['tmux', TMUX],
  ['herdr', HERDR],
]);

/** That of a record with no `backend=`. */
export const DEFAULT_TERMINAL = 'tmux';

/** The one that a program runs in. For one inside another, the first in the table. */
export function surroundingTerminal(env: Environment): string | undefined {
  return [...TERMINALS].find(([, terminal]) => terminal.surrounds(env))?.[0];
}

export function terminalNames(): string {
  return [...TERMINALS.keys()].join(' or ');
}

/** The variables that describe a pane. A worker takes these from its own, and no others. */
export function paneVariables(): string[] {
  const own = [...TERMINALS.values()].flatMap(({ variables }) => variables);
  return ['TERM', 'COLORTERM', 'TERM_PROGRAM', 'TERM_PROGRAM_VERSION', ...own];
}

export function requireTerminal({ terminals }: { readonly terminals: Terminals }, name: string): Terminal {
  const terminal = terminals.get(name);
  if (terminal) return terminal;
  const remedy = `use ${terminalNames()}, or spawn through a FirstMate checkout's bin/fm-spawn.sh`;
  throw new Refusal('unsupported-backend', `cannot start a worker on ${JSON.stringify(name)}; ${remedy}`);
}
