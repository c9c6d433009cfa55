// What a worker last said in its status log, and whether an instruction has come since.

import type { Context } from '../task/home.ts';
import { taskPath, taskRecord } from '../task/paths.ts';
import { isCaptainHold, isPause, isResolution, isWorkerLine, statusVerb } from '../task/status-log.ts';
import { type LastSent, lastSentSchema } from './ladder.schema.ts';
import { listRecords, locateRecord, recordName, recordPath } from './records.ts';

const VERBS = [
  'working',
  'needs-decision',
  'blocked',
  'paused',
  'captain-held',
  'resolved',
  'failed',
  'done',
] as const;
const TAIL_BYTES = 64 * 1024;

export interface Word {
  readonly verb: (typeof VERBS)[number];
  /** With any lines that go on from it. */
  readonly text: string;
  /** Where it starts in the log, which tells it from an earlier one that reads the same. */
  readonly offset: number;
}

export interface LastWord {
  /** Undefined if the worker has said nothing since the newest instruction. */
  readonly word: Word | undefined;
  /** What it has asked and nobody has answered. A later `working:` does not hide that. */
  readonly question: Word | undefined;
  readonly writtenMs: number;
  /** The number of the newest instruction, or 0. */
  readonly sent: number;
}

export function readLastWord(context: Context, id: string): LastWord {
  const { disk, home } = context;
  const path = taskPath(home, id, 'status');
  const { size = 0, modifiedMs: writtenMs = 0, modifiedNs = 0n } = disk.stat(path) ?? {};
  const start = Math.max(0, size - TAIL_BYTES);
  const all = parseWords(context, (size > 0 && disk.readRange(path, start, size)) || Buffer.of(), start);
  const { seq: sent, statusSize } = lastSent(context, id, (sentNs) =>
    sentNs > modifiedNs ? size : (all.at(-1)?.offset ?? 0),
  );
  const words = all.filter(({ offset }) => offset >= statusSize);
  const decisive = words.findLast(({ verb }) => verb !== 'working' && verb !== 'paused');
  const isQuestion = decisive?.verb === 'needs-decision' || decisive?.verb === 'blocked';
  return { word: words.at(-1), question: isQuestion ? decisive : undefined, writtenMs, sent };
}

export const lastSentFile = taskRecord(lastSentSchema, 'inbox', '.sent.json', { durable: false });

/** Other senders keep no note of how long the log was, so that is judged by the time of their record. */
function lastSent(
  context: Context,
  id: string,
  sizeAt: (sentNs: bigint) => number,
): Omit<LastSent, 'version'> {
  const noted = lastSentFile(context, id).readIfSound();
  if (noted && !locateRecord(context, id, recordName(noted.seq + 1))) return noted;
  const newest = listRecords(context, id).at(-1);
  if (newest === undefined) return { seq: 0, statusSize: 0 };
  return {
    seq: newest.seq,
    statusSize: sizeAt(context.disk.stat(recordPath(context, id, newest))?.modifiedNs ?? 0n),
  };
}

function parseWords(context: Context, bytes: Buffer, start: number): Word[] {
  const words: Word[] = [];
  for (const { 0: raw, index } of bytes.toString('latin1').matchAll(/[^\r\n]+/g)) {
    const line = bytes.toString('utf8', index, index + raw.length).trim();
    if (line === '' || !isWorkerLine(line)) continue;
    const verb = verbOf(context, line);
    const earlier = verb ? undefined : words.pop();
    if (verb) words.push({ verb, text: line, offset: start + index });
    else if (earlier) words.push({ ...earlier, text: `${earlier.text} ${line}` });
  }
  return words;
}

function verbOf(context: Context, line: string): Word['verb'] | undefined {
  if (isPause(context, line)) return 'paused';
  if (isCaptainHold(context.env, line)) return 'captain-held';
  return isResolution(context.env, line) ? 'resolved' : VERBS.find((verb) => verb === statusVerb(line));
}
