// Telling the supervisor something once. What is still to be told follows from the sender's own record, where it
// was saved with its cause. It is struck off there only once it is queued, so a crash cannot lose it.
import type { Context } from './home.ts';
import { queueWakeOnce } from './wake-queue.ts';

export interface SupervisorMessage {
  /** Of the messages with one key, a supervisor that has been away is shown the latest. */
  readonly key: string;
  readonly text: string;
}

export interface Outbox {
  readonly untold: readonly SupervisorMessage[];
  /** Saves that it has been told. After a crash just before this, a wake that is still queued is not added again. */
  markTold(message: SupervisorMessage): void;
}

export async function tellSupervisor(context: Context, outbox: Outbox): Promise<void> {
  for (const message of outbox.untold) {
    await queueWakeOnce(context, { kind: 'check', key: message.key, payload: `check: ${message.text}` });
    outbox.markTold(message);
  }
}
