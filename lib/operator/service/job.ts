import { basename, dirname, isAbsolute, join } from 'node:path';
import { sha256 } from '../../system/text.ts';
import { type Context, requirePlainPath } from '../../task/home.ts';

/** A watcher, as something with no shell profile has to start it. */
export interface Job {
  /** Differs between homes. */
  readonly name: string;
  readonly home: string;
  /** Lacks only `--once` or `--follow`. It is looked for on the job's PATH at each start, and so is Node. */
  readonly command: readonly string[];
  readonly env: readonly (readonly [name: string, value: string])[];
}

// Settings alone. Whatever else is in the environment may be a secret, and a unit file is no place for one.
const CARRIED = /^(LANG|SHELL|TMUX_TMPDIR|FM_POLL|FM_HEARTBEAT|FM_\w+_(SECS|MAX|GRACE|WAIT|INTERVAL))$/;

export function describeJob(context: Context): Job {
  const { env, home } = context;
  const socket = env.TMUX?.split(',')[0];
  const values = {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => CARRIED.test(name))),
    PATH: searchPath(context),
    FM_HOME: home.directory,
    ...context.host.upkeep?.environment(context),
    FM_STATE_OVERRIDE: env.FM_STATE_OVERRIDE && home.state,
    FM_DATA_OVERRIDE: env.FM_DATA_OVERRIDE && home.data,
    FM_CONFIG_OVERRIDE: env.FM_CONFIG_OVERRIDE && home.config,
    // Workers that were spawned from inside a tmux server of another name live on its socket.
    TMUX: socket && basename(socket) !== 'default' ? `${socket},0,0` : undefined,
  };
  return {
    name: `fm-watch-${sha256(home.directory).slice(0, 8)}`,
    home: home.directory,
    command: ['fm-watch'],
    env: Object.entries(values).flatMap(([name, value]) =>
      value ? [[name, requirePlainPath(value)] as const] : [],
    ),
  };
}

/** Where doctor finds the PATH that the last job was given. */
export function jobPathFile({ home }: Context): string {
  return join(home.state, '.service-path');
}

/** This package first and our Node last. If an upgrade removes either, the user's own entries lead to the new. */
function searchPath({ disk, env, ownCommand }: Context): string {
  const [node, watcher = node] = ownCommand('fm-watch');
  const entries = (env.PATH ?? '').split(':').filter((entry) => isAbsolute(entry) && disk.stat(entry));
  return [...new Set([dirname(watcher), ...entries, dirname(node)])].join(':');
}
