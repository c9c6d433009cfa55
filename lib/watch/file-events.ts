// Turns changes in state/ into entries on the agenda. The poll finds whatever an event did not announce.
import { basename } from 'node:path';
import { messageOf } from '../system/errors.ts';
import { taskPath } from '../task/paths.ts';
import { isTaskId } from '../task/task.ts';
import { wakeQueuePath } from '../task/wake-queue.ts';
import type { Watch } from './watch.ts';

const TASK_FILE = /^([^.].*)\.(status|turn-ended|busy-state|exited|meta|inbox)(?:(?<=turn-ended)\..+)?$/;
const LIFECYCLE_LOCK = /^\.(?:control|spawn|custody)-(.+)\.lock$/;
const TURN_NEWS_MS = 500;
const INSTRUCTION = /^\d+\.msg$/;

export class FileEvents {
  /** By directory. */
  private readonly stops = new Map<string, () => void>();
  private hasWarned = false;

  constructor(
    private readonly watch: Watch,
    private readonly onTask: (id: string) => void,
  ) {}

  /** Whether every change in state/ and its inboxes is announced. */
  get isWhole(): boolean {
    return this.stops.size > 0 && !this.hasWarned;
  }

  /** Listens to state/ and to its inboxes. Call it before looking, or a change is missed. */
  listen(): void {
    const { disk, home } = this.watch;
    if (this.isWhole) return;
    this.open(home.state, (name) => this.route(name));
    for (const name of disk.list(home.state)) {
      const [, id = '', entry] = TASK_FILE.exec(name) ?? [];
      if (entry === 'inbox' && isTaskId(id)) this.openInbox(id);
    }
  }

  close(): void {
    for (const directory of this.stops.keys()) this.shut(directory);
  }

  /** Our own markers start with a dot and match nothing here. */
  private route(name: string): void {
    const { agenda, home } = this.watch;
    const [, id = '', entry = 'lock'] = TASK_FILE.exec(name) ?? LIFECYCLE_LOCK.exec(name) ?? [];
    if (name === basename(wakeQueuePath(this.watch))) agenda.add('queue');
    if (!isTaskId(id)) return;
    this.onTask(id);
    if (entry === 'inbox') {
      this.shut(taskPath(home, id, 'inbox'));
      this.openInbox(id);
    }
    const isTurnNews = entry === 'status' || entry === 'turn-ended' || entry === 'busy-state';
    if (isTurnNews) agenda.add('signals', id);
    // A busy crew's turns are looked at together.
    agenda.add('worker', id, isTurnNews && !agenda.has('worker', id) ? TURN_NEWS_MS : 0);
  }

  private openInbox(id: string): void {
    const { agenda, disk, home } = this.watch;
    const inbox = taskPath(home, id, 'inbox');
    if (this.stops.has(inbox) || disk.stat(inbox)?.kind !== 'directory') return;
    this.open(inbox, (name) => {
      if (!INSTRUCTION.test(name)) return;
      this.onTask(id);
      agenda.add('worker', id);
    });
  }

  private open(directory: string, onChange: (name: string) => void): void {
    if (this.stops.has(directory)) return;
    try {
      this.stops.set(directory, this.watch.disk.watch(directory, onChange));
    } catch (error) {
      if (!this.hasWarned)
        this.watch.warn(`some changes will be noticed only by the poll: ${messageOf(error)}`);
      this.hasWarned = true;
    }
  }

  private shut(directory: string): void {
    this.stops.get(directory)?.();
    this.stops.delete(directory);
  }
}
