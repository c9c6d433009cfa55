import type { Candidate, RecordLines, Wired } from '../../harness/wirings/wiring.ts';
import type { Context } from '../../task/home.ts';
import type { Task } from '../../task/task.ts';

/** How an agent is wired whose hooks only the checkout's scripts can install. */
export interface Bridge {
  /** The script that shows that a checkout wires the agent in this way. */
  readonly installer: string;
  /** Lines for the task record. It refuses what would make `install` fail, and changes nothing. */
  identify(context: Context, id: string, candidate: Candidate): Promise<RecordLines>;
  /** Works from those lines. */
  install(context: Context, task: Task): Promise<Wired>;
  /** For a spawn that is taken back. */
  remove(context: Context, task: Task): void;
}
