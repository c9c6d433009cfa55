import { Refusal } from '../../system/errors.ts';
import { decodeText, oneLine } from '../../system/text.ts';
import type { Context, Home } from '../../task/home.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import type { Profile } from '../../worker/record.schema.ts';
import { LAUNCH_MARK } from '../../worker/screen.ts';

export const MAX_BRIEF_BYTES = 4 * 1024 * 1024;

const LAUNCH_PREFIX = `\u2063${LAUNCH_MARK}`;

export function readBrief({ disk, home }: Context, id: string): string {
  const path = briefPath(home, id);
  // Twice the limit leaves room for the progress notes that relaunches add.
  if ((disk.stat(disk.realPath(path) ?? path)?.size ?? 0) > 2 * MAX_BRIEF_BYTES) {
    throw new Refusal('brief-too-large', `${path} is over the limit of 8 MiB; shorten it`);
  }
  const bytes = disk.read(path);
  if (bytes === undefined)
    throw new Refusal('brief-missing', `no brief at ${path}; write one there, or give fm-spawn --brief FILE`);
  return requireBrief(decodeText(bytes, path), path);
}

export function requireBrief(text: string, source: string): string {
  if (text.trim() === '')
    throw new Refusal('brief-empty', `${source} is empty; say what the worker is to do`);
  return text;
}

/** The latest progress note by itself, for a worker that has its conversation back. */
export function notePath(home: Home, id: string): string {
  return taskPath(home, id, 'launch', 'progress-note.md');
}

export function launchPrompt(context: Context, task: Task, profile: Profile, opening = ''): string {
  return `${LAUNCH_PREFIX}${opening}${promptText(context, task, profile)}`;
}

/** One line, for an agent whose prompt has to be typed. */
export function typedPrompt(context: Context, task: Task, profile: Profile): string {
  return oneLine(promptText(context, task, profile));
}

/** It only points to files, since anyone on the machine can read a program's arguments. */
function promptText(context: Context, { id, kind }: Task, { resumes }: Profile): string {
  const { home, host } = context;
  const brief = readBrief(context, id);
  const pointer = resumes
    ? `Read the note at ${notePath(home, id)} and follow it exactly; its earlier worker is you. If you do not remember your task, read the brief at ${briefPath(home, id)} first.`
    : `Read the brief at ${briefPath(home, id)} and follow it exactly.`;
  if (host.launch?.briefsExplainStatus) return pointer;
  const commit =
    kind === 'ship' ? ' Unless the brief says otherwise, commit your work before you report it done.' : '';
  return `${pointer}${commit}${brief.includes(`${id}.status`) ? '' : protocol(context, id)}`;
}

function protocol({ home }: Context, id: string): string {
  return `

## Working under supervision

Nobody is watching this terminal. To report, append one line to ${taskPath(home, id, 'status')} that starts with \
"working:", "needs-decision:", "blocked:", "paused:" (you are waiting on something outside), "failed:" or "done:". \
Further instructions arrive as files in ${taskPath(home, id, 'inbox')}, and you will be told when one waits.`;
}
