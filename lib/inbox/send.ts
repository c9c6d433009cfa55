import { timestamp } from '../system/clock.ts';
import { Refusal, unless } from '../system/errors.ts';
import { oneLine } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { inboxSequenceLock, metaLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import { durationSetting } from '../task/settings.ts';
import { statusSize } from '../task/status-log.ts';
import { loadTask, type Task } from '../task/task.ts';
import { noteEvents } from '../task/timeline.ts';
import { type Ring, ring } from './doorbell.ts';
import { lastSentFile } from './last-word.ts';
import {
  formatInstruction,
  listRecords,
  MAX_HEADER_BYTES,
  parseExpectation,
  type RecordRef,
  readInstruction,
  recordName,
  recordPath,
} from './records.ts';

export interface Message {
  readonly body: string | Buffer;
  /** Sending the same id again writes nothing, and returns the first record. */
  readonly deliveryId?: string | undefined;
  readonly expect?: string | undefined;
  readonly quiet?: boolean;
}

export interface Delivery {
  readonly record: RecordRef;
  readonly duplicate: boolean;
  readonly ring: Ring | undefined;
}

export const MAX_INSTRUCTION_BYTES = 4 * 1024 * 1024;
const MAX_RECORDS = 200_000;
const MAX_NOTICE_BYTES = 1024;

/** Stores the instruction durably, then rings once. A ring that fails loses nothing: the watcher rings again. */
export async function sendInstruction(context: Context, task: Task, message: Message): Promise<Delivery> {
  validate(message);
  const waitMs = lockWaitMs(context);
  const stored = await withInbox(context, task, () => store(context, task.id, message));
  await context.host.watcher?.summon(context);
  const isDue = !message.quiet && !stored.record.handled;
  return { ...stored, ring: isDue ? await ring(context, task, waitMs, stored.record.name) : undefined };
}

/**
 * Leaves one line of news, in place of any earlier one, for the header of the worker's next instruction. Being no
 * instruction itself, it starts no turn, and keeps no finished task open.
 */
export function leaveNotice(context: Context, task: Task, text: string): Promise<void> {
  return withInbox(context, task, () =>
    context.disk.replace(noticePath(context, task.id), oneLine(text), { durable: true }),
  );
}

function noticePath({ home }: Context, id: string): string {
  return taskPath(home, id, 'inbox', '.notice');
}

function withInbox<T>(context: Context, { id }: Task, work: () => T): Promise<T> {
  const waitMs = lockWaitMs(context);
  return context.locks.with(metaLock(context.home, id, waitMs), () => {
    // A task that was torn down meanwhile must not get its inbox back.
    loadTask(context, id);
    context.disk.makeDirectory(taskPath(context.home, id, 'inbox', 'handled'));
    return context.locks.with(inboxSequenceLock(context.home, id, waitMs), work);
  });
}

function lockWaitMs({ env }: Context): number {
  return durationSetting(env, 'FM_TASK_INBOX_LOCK_WAIT_SECS');
}

function validate({ body, deliveryId, expect }: Message): void {
  if (!/\S/.test(body.toString()))
    throw new Refusal('empty-instruction', 'the instruction is empty; nothing was sent');
  if (Buffer.byteLength(body) > MAX_INSTRUCTION_BYTES)
    throw new Refusal('input-too-large', 'the instruction is over its limit of 4 MiB; nothing was sent');
  if (deliveryId !== undefined && !/^[\w.-]{1,256}$/.test(deliveryId)) {
    throw new Refusal(
      'bad-delivery-id',
      'a delivery id is 1 to 256 letters, digits, dots, dashes or underscores',
    );
  }
  if (expect !== undefined) parseExpectation(expect);
}

function store(context: Context, id: string, { body, deliveryId, expect }: Message): Omit<Delivery, 'ring'> {
  const records = listRecords(context, id);
  if (records.length >= MAX_RECORDS) {
    const remedy = `nothing was sent; move all but the newest out of ${taskPath(context.home, id, 'inbox', 'handled')}`;
    throw new Refusal('inbox-full', `the inbox is at its limit of ${MAX_RECORDS} records; ${remedy}`);
  }
  const earlier =
    deliveryId &&
    records.findLast((ref) => readInstruction(context, id, ref, MAX_HEADER_BYTES)?.deliveryId === deliveryId);
  if (earlier) return { record: earlier, duplicate: true };

  const seq = (records.at(-1)?.seq ?? 0) + 1;
  const record = { name: recordName(seq), seq, handled: false };
  const notice = context.disk.readRange(noticePath(context, id), 0, MAX_NOTICE_BYTES)?.toString();
  const bytes = formatInstruction({
    at: timestamp(context.clock),
    deliveryId,
    expect: expect?.trim(),
    notice: notice && oneLine(notice),
    body: Buffer.from(body),
  });
  const path = recordPath(context, id, record);
  const answered = statusSize(context, id);
  if (!context.disk.create(path, bytes, { durable: true })) {
    throw new Refusal(
      'record-exists',
      `${path} was written without the inbox's lock; nothing was sent, try again`,
    );
  }
  unless(['ENOSPC'], () => lastSentFile(context, id).write({ version: 1, seq, statusSize: answered }));
  if (notice !== undefined) context.disk.remove(noticePath(context, id));
  noteEvents(context, id, {
    kind: 'instruction',
    record: record.name,
    text: `${record.name}: ${oneLine(body.toString().slice(0, 200))}`,
  });
  return { record, duplicate: false };
}
