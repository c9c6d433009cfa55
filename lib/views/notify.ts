// Handing escalations to the command in config/notify.

import { basename } from 'node:path';
import type { RecordFile } from '../custody/record.ts';
import type { Escalation, Notice } from '../recovery/notice.schema.ts';
import { isDue, listNotices, noticeLock, noticePath, notifyPath } from '../recovery/notices.ts';
import { timestamp } from '../system/clock.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { describeFailure } from '../system/programs.ts';
import { decodeText, shellWord } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { locatePanes } from '../task/pane.ts';
import { taskPath } from '../task/paths.ts';
import { durationSetting } from '../task/settings.ts';
import { findTask } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';

// Each takes the text as its last argument.
const DESKTOPS = [
  ['notify-send', '--', 'fm-custody'],
  [
    'osascript',
    '-e',
    'on run {message}',
    '-e',
    'display notification message with title "fm-custody"',
    '-e',
    'end run',
  ],
];

export interface NoticeOutcome {
  readonly id: string;
  /** Null once the command has accepted it. */
  readonly problem: string | null;
}

/** Tries each stored notice once, including those that are stored meanwhile. */
export async function deliverNotices(context: Context, which: 'due' | 'all'): Promise<NoticeOutcome[]> {
  if (listNotices(context).length === 0) return [];
  return context.locks.with(noticeLock(context), async () => {
    const deliveries: NoticeOutcome[] = [];
    const seen = new Set<string>();
    for (let files = listNotices(context); files.length > 0; ) {
      for (const file of files) {
        seen.add(file.path);
        const found = file.inspect();
        if (found?.problem !== undefined)
          deliveries.push({
            id: basename(file.path, '.json'),
            problem: `${file.path} is damaged: ${found.problem}`,
          });
        else if (found && (which === 'all' || isDue(context, found.value)))
          deliveries.push(await deliver(context, file, found.value));
      }
      files = listNotices(context).filter(({ path }) => !seen.has(path));
    }
    return deliveries;
  });
}

/** A made-up escalation, which is not stored. */
export async function deliverTest(context: Context): Promise<NoticeOutcome> {
  const text = 'This is a test of config/notify; nothing needs you.';
  const problem = await runCommand(context, {
    version: 1,
    id: 'test',
    at: timestamp(context.clock),
    home: context.home.directory,
    task: 'test',
    incident: 'test',
    reason: 'test',
    detail: text,
    next_action: 'nothing',
    evidence: null,
    text,
  });
  return { id: 'test', problem };
}

export function readNotifyScript(context: Context): string {
  const path = notifyPath(context);
  const script = decodeText(context.disk.read(path) ?? Buffer.of(), path);
  if (/^\s*[^#\s]/m.test(script)) return script;
  throw new Refusal('bad-config', {
    problem: `${path} holds no command`,
    remedy: 'write one there that reads JSON from its input',
  });
}

async function deliver(context: Context, file: RecordFile<Notice>, notice: Notice): Promise<NoticeOutcome> {
  const { id, task, incident } = notice.escalation;
  const begun = { ...notice, tries: notice.tries + 1, tried: context.clock.mark() };
  file.write({ ...begun, problem: 'its delivery has not ended' });
  const problem = await runCommand(context, notice.escalation);
  if (problem === null) file.remove();
  else file.write({ ...begun, tried: context.clock.mark(), problem });

  const isNews = problem === null || notice.tries === 0;
  const text = problem === null ? 'the alert was delivered' : `will be tried again: ${problem}`;
  if (isNews && context.disk.stat(taskPath(context.home, task, 'meta')))
    noteEvents(context, task, { kind: 'notice', text, incident });
  return { id, problem };
}

async function runCommand(context: Context, escalation: Escalation): Promise<string | null> {
  try {
    if (context.disk.stat(notifyPath(context)) === undefined && escalation.id !== 'test')
      return await showNearby(context, escalation);
    const outcome = await context.programs.runShell(commandFor(context), {
      cwd: context.home.directory,
      input: `${JSON.stringify(escalation)}\n`,
      timeoutMs: durationSetting(context.env, 'FM_NOTIFY_TIMEOUT_SECS'),
    });
    return outcome.exitCode === 0 ? null : describeFailure('config/notify', outcome);
  } catch (error) {
    return messageOf(error);
  }
}

/** With no command of the user's: the desktop's notifier, or else whoever has the worker's terminal open. */
async function showNearby(context: Context, { task: id, text }: Escalation): Promise<null> {
  for (const [program = '', ...args] of DESKTOPS)
    if ((await context.programs.run(program, [...args, text], { timeoutMs: 10_000 })).exitCode === 0)
      return null;
  const task = findTask(context, id);
  const [pane] = task ? (await locatePanes(context, [task]))(task).panes : [];
  if (pane) await context.terminals.get(pane.handle.terminal)?.announce?.(context, pane, text);
  return null;
}

/** The file is shell text, or a script for the interpreter that its first line names. It need not be executable. */
function commandFor(context: Context): string {
  const { disk } = context;
  const script = readNotifyScript(context);
  const interpreter = /^#!(.+)/.exec(script)?.[1] ?? '/bin/sh';
  const run = (path: string): string => `exec ${interpreter} ${shellWord(path)}`;
  if (`${disk.read(notifyPath(context))}` === script) return run(notifyPath(context));
  // An interpreter would stumble over the BOM or the CRLF that we have read past.
  disk.makeDirectory(noticePath(context));
  disk.replace(noticePath(context, 'notify'), script);
  return run(noticePath(context, 'notify'));
}
