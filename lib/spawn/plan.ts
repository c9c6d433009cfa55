// Everything that can refuse a spawn, asked before anything is made.
import { join, resolve } from 'node:path';
import { requireDispatchable } from '../firstmate/backlog.ts';
import { type Remark, vetBrief } from '../firstmate/briefs.ts';
import { requireOwnDirectory } from '../firstmate/equipment.ts';
import { chooseBackend } from '../firstmate/hand-over.ts';
import { Refusal } from '../system/errors.ts';
import type { Repository } from '../system/git.ts';
import { type Context, requirePlainPath } from '../task/home.ts';
import { listTaskIds, MAX_TASKS, requireTaskId } from '../task/task.ts';
import type { Profile } from '../worker/binding.schema.ts';
import { requireLocalTip } from './base.ts';
import { readBrief, requireBrief } from './brief.ts';
import { chooseAgent, type Wish } from './choice.ts';
import { requirePrewalkable } from './prewalk.ts';
import { resolveProfile } from './profile.ts';

export interface SpawnRequest extends Wish {
  readonly id: string;
  readonly project: string;
  readonly kind: 'ship' | 'scout';
  /** A scout has neither. */
  readonly mode: string | undefined;
  readonly yolo: string | undefined;
  /** Text to save as the brief. Without it, the brief is already there. */
  readonly brief: string | undefined;
  readonly backend?: string | undefined;
  /** The one task whose brief this one's may repeat. */
  readonly twin?: string | undefined;
  readonly allowsProjectExtensions?: boolean;
  /** The model that OMP changes to once it has planned. */
  readonly prewalk?: string | undefined;
  /** The tip of the project's local default branch, to start at instead of origin's. */
  readonly acceptedBase?: string | undefined;
}

export interface Plan {
  readonly project: string;
  readonly repository: Repository;
  readonly window: string;
  readonly profile: Profile;
  readonly tasktmp: string;
  /** FirstMate's backlog has a row for the task, which has yet to be moved. */
  readonly isQueued: boolean;
}

export async function planSpawn(context: Context, request: SpawnRequest, remark: Remark): Promise<Plan> {
  const { id } = request;
  requireFreeId(context, requireTaskId(id));
  await requireTmux(context, request.backend);
  const choice = await chooseAgent(context, request);
  const project = resolveProject(context, request.project);
  if (request.brief !== undefined) requireBrief(request.brief, 'the brief');
  else await vetBrief(context, { ...request, project }, readBrief(context, id), remark);
  const [profile, repository, window, isQueued] = await Promise.all([
    resolveProfile(context, { id, meta: [] }, choice, context.env),
    context.git.locate(project),
    chooseWindow(context, id),
    requireDispatchable(context, id, request.kind),
  ]);
  if (request.prewalk !== undefined) requirePrewalkable(profile);
  if (repository === undefined)
    throw new Refusal('bad-project', `${project} is not a git working tree; name a project's checkout`);
  if (request.acceptedBase !== undefined) await requireLocalTip(context, project, request.acceptedBase);
  return { project, repository, window, profile, tasktmp: chooseTemporary(context, id), isQueued };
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

async function requireTmux(context: Context, given: string | undefined): Promise<void> {
  const backend = await chooseBackend(context, given);
  if (backend === 'tmux') return;
  const remedy = "use tmux, or spawn through a FirstMate checkout's bin/fm-spawn.sh";
  throw new Refusal('unsupported-backend', `cannot start a worker on ${JSON.stringify(backend)}; ${remedy}`);
}

/** Two homes may each have a task of this name, so only FirstMate's teardown gets the shared path it expects. */
function chooseTemporary(context: Context, id: string): string {
  if (context.home.checkout === undefined) return join(context.home.state, `${id}.tmp`);
  requireOwnDirectory(context, `/tmp/fm-${id}`);
  return `/tmp/fm-${id}`;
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
