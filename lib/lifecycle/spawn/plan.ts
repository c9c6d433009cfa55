// Everything that can refuse a spawn, asked before anything is made.

import { dirname, join, resolve } from 'node:path';
import { readSlot } from '../../claims/treehouse.ts';
import { readLine } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import type { Repository } from '../../system/git.ts';
import { findRepository } from '../../system/git.ts';
import { type Context, requirePlainPath } from '../../task/home.ts';
import type { Assignment, Remark, Wish } from '../../task/host.ts';
import { configLine } from '../../task/settings.ts';
import { findTask, isTaskId, listTaskIds, MAX_TASKS, requireTaskId } from '../../task/task.ts';
import { DEFAULT_TERMINAL, requireTerminal, surroundingTerminal } from '../../terminal/table.ts';
import type { Lines } from '../../terminal/terminal.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { readBrief, requireBrief } from './brief.ts';
import { spawnEnvironment } from './environment.ts';
import { type Recipe, readRecipe } from './prepare.ts';
import { chooseAgent, requirePrewalk, resolveProfile } from './profile.ts';
import { requireLocalTip } from './worktree.ts';

export interface SpawnRequest extends Assignment, Wish {
  readonly kind: 'ship' | 'scout';
  /** A scout has none. */
  readonly yolo: string | undefined;
  /** The watcher is to keep its branch deliverable. */
  readonly follow?: boolean;
  /** Text to save as the brief. Without it, the brief is already there. */
  readonly brief: string | undefined;
  readonly backend?: string | undefined;
  readonly allowsProjectExtensions?: boolean;
  /** The model that the agent changes to once it has planned. */
  readonly prewalk?: string | undefined;
  /** The tip of the project's local default branch, to start at instead of origin's. */
  readonly acceptedBase?: string | undefined;
}

export interface Plan {
  /** The checkout that the record names. */
  readonly project: string;
  /** The checkout that was named. */
  readonly repository: Repository;
  readonly recipe: Recipe | undefined;
  /** The record's lines that say where its pane will be. */
  readonly place: Lines;
  readonly profile: Profile;
  readonly tasktmp: string;
  /** What the host does once the worker runs. */
  readonly whenStarted: (() => Promise<void>) | undefined;
}

export async function planSpawn(context: Context, request: SpawnRequest, remark: Remark): Promise<Plan> {
  const { id } = request;
  const rules = context.host.spawn;
  requireFreeId(context, requireTaskId(id));
  const backend = await chooseBackend(context, request.backend);
  const terminal = requireTerminal(context, backend);
  const choice = await chooseAgent(context, request);
  const project = resolveProject(context, request.project);
  if (request.brief !== undefined) requireBrief(request.brief, 'the brief');
  else {
    const brief = readBrief(context, id);
    await rules?.vetBrief(context, { ...request, project }, brief, remark);
  }
  const place = await terminal.choosePlace(context, id);
  const [profile, repository, whenStarted] = await Promise.all([
    spawnEnvironment(context, { backend, window: place.window ?? '' }).then((env) =>
      resolveProfile(context, { id, meta: [] }, choice, env),
    ),
    context.git.locate(project),
    rules?.vetTask(context, id, request.kind),
  ]);
  if (request.prewalk !== undefined) requirePrewalk(context, profile);
  if (repository === undefined)
    throw new Refusal('bad-project', `${project} is not a git working tree; name a project's checkout`);
  if (request.acceptedBase !== undefined) await requireLocalTip(context, project, request.acceptedBase);
  const tasktmp = rules?.temporaryDirectory(context, id) ?? join(context.home.state, `${id}.tmp`);
  const lasting = lastingProject(context, repository);
  const source = (lasting && (await context.git.locate(lasting))) || repository;
  // A supervisor's own teardown would not know what we had added, and its pool has hooks for that.
  const recipe = context.host.upkeep ? undefined : await readRecipe(context, source);
  return { project: lasting ?? project, repository, recipe, place, profile, tasktmp, whenStarted };
}

/** Another task's worktree goes when that task is retired, so its project stands for it. */
function lastingProject(
  context: Context,
  { topLevel, gitDirectory, commonDirectory }: Repository,
): string | undefined {
  const { disk } = context;
  if (gitDirectory === commonDirectory) return undefined;
  const slot = readSlot(context, topLevel);
  const holder = slot?.value ? slot.value.lease_holder : readLine(disk, join(gitDirectory, 'locked'));
  const id = holder?.startsWith('fm-') ? holder.slice('fm-'.length) : '';
  if (slot === undefined && !isTaskId(id)) return undefined;
  const candidates = [isTaskId(id) ? findTask(context, id)?.project : undefined, dirname(commonDirectory)];
  return candidates.find((path) => path && findRepository(disk, path)?.commonDirectory === commonDirectory);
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

export async function chooseBackend(context: Context, given: string | undefined): Promise<string> {
  const named = given || context.env.FM_BACKEND || configLine(context, 'backend');
  if (named) return named.toLowerCase();
  return surroundingTerminal(context.env) ?? context.host.spawn?.defaultBackend(context) ?? DEFAULT_TERMINAL;
}

function resolveProject({ cwd, disk, home, host }: Context, given: string): string {
  const inHome = given.startsWith('projects/')
    ? join(home.projects, given.slice('projects/'.length))
    : undefined;
  return requirePlainPath(
    resolve(cwd, inHome && (host.spawn?.keepsProjects || disk.stat(inHome)) ? inHome : given),
  );
}
