import type { Candidate, RecordLines, Wired } from '../../harness/wirings/wiring.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';

/** How an agent is wired whose hooks only the checkout's scripts can install. */
export interface Bridge {
  /** The script that shows that a checkout wires the agent in this way. */
  readonly installer: string;
  readonly takesRawCommands: boolean;
  /** Lines for the task record, from which the rest work. It changes nothing. */
  identify(context: Context, id: string, candidate: Candidate): Promise<RecordLines>;
  /** Runs the checkout's scripts, before a record has those lines. What it leaves serves every later generation. */
  prepare(context: Context, task: Task): Promise<void>;
  install(context: Context, task: Task): Promise<Wired>;
  /** For a spawn that is taken back. */
  remove(context: Context, task: Task): void;
}
