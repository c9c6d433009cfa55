import { basename, join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import { groupBy } from '../../system/group.ts';
import { parseJson } from '../../system/text.ts';
import type { LogFinder, TurnEvent, TurnLog } from './turn-log.ts';

const workspaces = new Map<string, string>();

export const cursorLog: TurnLog = {
  note: (home, id) => join(home.state, `${id}.cursor-session`),
  rootKey: 'projects_root',
  root: ({ CURSOR_PROJECTS_ROOT_OVERRIDE, HOME = '' }) =>
    CURSOR_PROJECTS_ROOT_OVERRIDE || join(HOME, '.cursor/projects'),
  search(disk, root): LogFinder {
    const projects = groupBy(disk.list(root), (project) => workspaceOf(disk, `${root}/${project}`));
    return (worktree) =>
      (projects.get(worktree) ?? [])
        .map((project) => join(root, project, 'agent-transcripts'))
        .flatMap((directory) => disk.list(directory).map((name) => join(directory, name, `${name}.jsonl`)));
  },
  describe: (earlier) => earlier.map((path) => `prior_conversation=${basename(path, '.jsonl')}`),
  hints: ['"user"', '"turn_ended"'],
  eventOf({ type, role }): TurnEvent | undefined {
    if (type === 'turn_ended') return { kind: 'close' };
    return role === 'user' ? { kind: 'open' } : undefined;
  },
  showsCancels: false,
};

/** A project's folder is named after its path, but not in a way that can be undone. */
function workspaceOf(disk: Disk, project: string): string | undefined {
  const workspace =
    workspaces.get(project) ?? parseJson(disk.read(join(project, '.workspace-trusted')))?.workspacePath;
  if (workspace) workspaces.set(project, workspace);
  return workspace;
}
