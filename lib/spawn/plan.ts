// Everything that can refuse a spawn, asked before anything is made.
import { join, resolve } from 'node:path';
import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import { type Context, requirePlainPath } from '../task/home.ts';
import { requireTaskId } from '../task/id.ts';
import { configLine } from '../task/settings.ts';
import { listTaskIds, MAX_TASKS } from '../task/task.ts';
import type { Profile } from '../worker/binding.schema.ts';
import { readBrief, requireBrief } from './brief.ts';
import { resolveProfile } from './profile.ts';

export interface SpawnRequest {
  readonly id: string;
  readonly project: string;
  readonly kind: 'ship' | 'scout';
  /** A scout has neither. */
  readonly mode: string | undefined;
  readonly yolo: string | undefined;
  readonly harness: string | undefined;
  readonly model: string;
  readonly effort: string;
  /** Text to save as the brief. Without it, the brief is already there. */
  readonly brief: string | undefined;
}

export interface Plan {
  readonly project: string;
  readonly repository: Repository;
  readonly window: string;
  readonly profile: Profile;
}

export async function planSpawn(context: Context, request: SpawnRequest): Promise<Plan> {
  const { id, model, effort } = request;
  requireFreeId(context, requireTaskId(id));
  if (request.brief === undefined) readBrief(context, id);
  else requireBrief(request.brief, 'the brief');
  const profile = await resolveProfile(
    context,
    { harness: chooseHarness(context, request), model, effort },
    context.env,
  );
  const project = resolveProject(context, request.project);
  const [repository, window] = await Promise.all([context.git.locate(project), chooseWindow(context, id)]);
  if (repository === undefined)
    throw new Refusal('bad-project', `${project} is not a git working tree; name a project's checkout`);
  return { project, repository, window, profile };
}

export function requireFreeId(context: Context, id: string): void {
  const ids = listTaskIds(context);
  // Some file systems would give two such ids one set of files.
  const taken = ids.find((other) => other.toLowerCase() === id.toLowerCase());
  if (taken !== undefined) {
    throw new Refusal(
      'task-exists',
      `task ${taken} already exists; choose another id, or restart it with \`fm-control ${taken} relaunch\``,
    );
  }
  if (ids.length >= MAX_TASKS)
    throw new Refusal('too-many-tasks', `this home is at its limit of ${MAX_TASKS} tasks; retire some first`);
}

function chooseHarness(context: Context, { harness }: SpawnRequest): string {
  const name = (harness ?? configLine(context, 'crew-harness') ?? 'default').toLowerCase();
  if (name !== 'default') return name;
  throw new Refusal(
    'no-harness',
    'choose an agent with --harness, such as claude or pi, or name one in config/crew-harness',
    'usage',
  );
}

function resolveProject({ cwd, disk, home }: Context, given: string): string {
  const inHome = given.startsWith('projects/')
    ? join(home.projects, given.slice('projects/'.length))
    : undefined;
  return requirePlainPath(resolve(cwd, inHome && (home.checkout || disk.stat(inHome)) ? inHome : given));
}

async function chooseWindow({ env, tmux }: Context, id: string): Promise<string> {
  const [session, panes] = await Promise.all([env.TMUX ? tmux.ownSession() : 'firstmate', tmux.panes()]);
  const window = `${session}:fm-${id}`;
  if (!panes.some(({ target }) => target === window)) return window;
  throw new Refusal(
    'window-exists',
    `the tmux window ${window} already exists; close it, or choose another id`,
  );
}
