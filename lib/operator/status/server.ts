import type { Programs } from '../../system/programs.ts';
import { createTmux, type Tmux } from '../../system/tmux.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';

/** The caller's tmux server, unless the workers' windows are all on the default one instead. */
export async function findWorkersServer(context: Context, tasks: readonly Task[]): Promise<Tmux> {
  const { env, programs, tmux } = context;
  const windows = new Set(tasks.map(({ window }) => window));
  const hasWorkers = async (server: Tmux): Promise<boolean> =>
    (await server.panes().catch(() => [])).some(({ target }) => windows.has(target));
  if (!env.TMUX || (await hasWorkers(tmux))) return tmux;
  const runOutside: Programs['run'] = (program, args, options) =>
    programs.run(program, args, { ...options, env: { ...options.env, TMUX: undefined } });
  const defaultServer = createTmux({ ...programs, run: runOutside });
  return (await hasWorkers(defaultServer)) ? defaultServer : tmux;
}
