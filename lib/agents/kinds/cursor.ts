import { basename, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Disk } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import { groupBy, parseJson } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import type { TurnEvent } from '../events.ts';
import { type AgentKind, type Candidate, type LogFinder, NO_OTHER_MARKS } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'cursor-agent',
  elsewhere: ['agent', '~/.local/bin/cursor-agent', '~/.local/bin/agent'],
  args: ['--trust', '--yolo'],
  modelArgs: ['--model', '{model}'],
  promptArgs: ['--workspace', '{worktree}', '{prompt}'],
  env: NO_OTHER_MARKS,
  inherit: ['CURSOR_PROJECTS_ROOT_OVERRIDE'],
  signals: 'cursor-log',
  processName: '^(cursor-)?agent$',
  interruptKeys: ['Escape'],
  exitCommand: '/exit',
  composer: { prompt: '^ *→', below: '^ *(▀|$)', frame: 'ctrl\\+c to stop' },
  working: 'ctrl\\+c to stop',
};

const workspaces = new Map<string, string>();

export const cursor: AgentKind = {
  rows: { cursor: ROW },
  signals: 'cursor-log',
  isKnownByPrefix: true,
  identify: requireModel,
  store: {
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
    showsCancels: false,
  },
  log: {
    hints: ['"user"', '"turn_ended"'],
    eventsOf({ type, role }): TurnEvent[] {
      if (type === 'turn_ended') return [{ kind: 'close' }];
      return role === 'user' ? [{ kind: 'open' }] : [];
    },
  },
};

/** A project's folder is named after its path, but not in a way that can be undone. */
function workspaceOf(disk: Disk, project: string): string | undefined {
  const workspace =
    workspaces.get(project) ?? parseJson(disk.read(join(project, '.workspace-trusted')))?.workspacePath;
  if (workspace) workspaces.set(project, workspace);
  return workspace;
}

/** The models differ from one account to the next. A list that cannot be had refuses nothing. */
async function requireModel({ programs }: Context, { executable, model }: Candidate): Promise<undefined> {
  if (model === 'default') return;
  const { exitCode, stdout } = await programs.run(executable, ['--list-models'], { timeoutMs: 10_000 });
  const lines = stripVTControlCharacters(stdout).split('\n');
  if (exitCode !== 0 || lines.some((line) => line.trim().startsWith(`${model} - `))) return;
  throw new Refusal('bad-model', `\`${executable} --list-models\` does not list ${model}`);
}
