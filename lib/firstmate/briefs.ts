import { basename } from 'node:path';
import { Refusal } from '../system/errors.ts';
import { describeFailure } from '../system/programs.ts';
import type { Context } from '../task/home.ts';
import type { Assignment, Remark } from '../task/host.ts';
import { briefPath, taskPath } from '../task/paths.ts';
import { isTaskId } from '../task/task.ts';
import { isFork, runSibling, siblingPath } from './scripts.ts';

const RIGOUR = ['local-only', 'direct-PR', 'no-mistakes'];
const ORCHESTRATED = /^\uFEFF?---\s+orchestration: *enabled\s+---/i;
const RECENT_MS = 7 * 24 * 3600 * 1000;
const COMPARED_BYTES = 1024 * 1024;
const CALL = { timeoutMs: 30_000 };

export async function vetBrief(
  context: Context,
  task: Assignment,
  brief: string,
  remark: Remark,
): Promise<void> {
  if (task.mode !== undefined) await vetDelivery(context, task, task.mode, brief, remark);
  if (!isFork(context)) return;
  const path = briefPath(context.home, task.id);
  if (/^\s*\{TASK\}\s*$/m.test(brief))
    throw new Refusal('brief-unfilled', `${path} still holds the {TASK} placeholder; write the task there`);
  if (task.mode !== undefined) await vetCriteria(context, path, brief, remark);
  vetOriginality(context, task, brief, remark);
}

export function isOrchestrated(context: Context, id: string): boolean {
  if (!isFork(context)) return false;
  return ORCHESTRATED.test(`${context.disk.readRange(briefPath(context.home, id), 0, 64)}`);
}

export async function vetDelivery(
  context: Context,
  { id, project }: Pick<Assignment, 'id' | 'project'>,
  mode: string,
  brief: string,
  remark: Remark,
): Promise<void> {
  const stated = /^Delivery contract: mode=(\S+)/m.exec(brief)?.[1];
  if (stated === undefined) {
    remark(
      'warning',
      `${briefPath(context.home, id)} records no delivery contract line; using --mode ${mode}`,
    );
  } else if (stated.toLowerCase() !== mode.toLowerCase()) {
    const clash = `the brief says mode=${stated} but this spawn passed --mode ${mode}`;
    throw new Refusal('delivery-mismatch', `delivery mismatch for ${id}: ${clash}; correct one of them`);
  }
  if (mode === RIGOUR.at(-1)) return;
  const name = basename(project);
  const { stdout } = await runSibling(context, 'fm-project-mode.sh', ['--raw', name], CALL);
  const [standing = ''] = stdout.split(/\s/);
  if (RIGOUR.indexOf(mode) < RIGOUR.indexOf(standing)) {
    const gap = `mode=${mode} has less rigor than the captain's standing posture`;
    remark('notice', `${id}: ${gap}; the standing posture for ${name} is ${standing}`);
  }
}

async function vetCriteria(context: Context, path: string, brief: string, remark: Remark): Promise<void> {
  const script = 'fm-receipt-check.sh';
  if (!siblingPath(context, script)) return;
  if (!/^# Acceptance criteria\s*$/m.test(brief))
    return remark('warning', `${path} has no acceptance criteria; the completion gate will ask for them`);
  const outcome = await runSibling(context, script, ['--parse-criteria', path], CALL);
  if (outcome.exitCode !== 0)
    throw new Refusal(
      'bad-criteria',
      `${path}: acceptance criteria are invalid: ${describeFailure(script, outcome)}`,
    );
}

/** A brief filled in with another task's text would send a worker to the wrong work. */
function vetOriginality(context: Context, { id, twin }: Assignment, brief: string, remark: Remark): void {
  const own = Object.entries(substanceOf(brief, id)).filter(([, text]) => text !== '');
  for (const [other, theirs] of currentBriefs(context, id)) {
    const [part] = own.find(([name, text]) => theirs[name] === text) ?? [];
    if (part === undefined) continue;
    const remedy = `correct it, or pass --allow-duplicate-brief ${other}`;
    if (other !== twin)
      throw new Refusal(
        'duplicate-brief',
        `the brief for ${id} has the same ${part} as task ${other}; ${remedy}`,
      );
    remark('notice', `${id} reuses the ${part} of task ${other}`);
  }
}

function* currentBriefs(context: Context, except: string): Generator<[string, Record<string, string>]> {
  const { clock, disk, home } = context;
  for (const id of disk.list(home.data).filter((name) => isTaskId(name) && name !== except)) {
    const found = disk.stat(briefPath(home, id));
    if (found?.kind !== 'file') continue;
    if (clock.now() - found.modifiedMs > RECENT_MS && !disk.stat(taskPath(home, id, 'meta'))) continue;
    const bytes = disk.readRange(briefPath(home, id), 0, Math.min(found.size, COMPARED_BYTES));
    yield [id, substanceOf(new TextDecoder().decode(bytes), id)];
  }
}

/** Spacing makes no difference, nor do words that name the brief's own task, such as its paths. */
function substanceOf(brief: string, id: string): Record<string, string> {
  const squeeze = (text: string): string =>
    text
      .split(/\s+/)
      .filter((word) => word !== '' && !word.includes(id))
      .join(' ');
  const [, section = ''] = brief.split(/^# Task[ \t]*$/m);
  return {
    'Task section': squeeze(section.split(/^# /m)[0] ?? ''),
    'acceptance criteria': squeeze((brief.match(/^- AC\d+:.*$/gm) ?? []).join(' ')),
  };
}
