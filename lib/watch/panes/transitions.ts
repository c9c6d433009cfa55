// herdr says at once when an agent waits for a person. A checkout's script listens, beside the loop.
import {
  awaitTransition,
  canPushTransitions,
  commitTransition,
  type Transition,
} from '../../firstmate/backends.ts';
import { numberSetting } from '../../task/settings.ts';
import { lastStatusLine } from '../../task/status-log.ts';
import type { Task } from '../../task/task.ts';
import { logTriage } from '../logs.ts';
import { isPaused, markSurfaced } from '../status.ts';
import { type Finding, staleFinding, type Watch } from '../watch.ts';

export class TransitionObserver {
  private tasks: readonly Task[] = [];
  private session = '';
  private isCapable: boolean | undefined;
  private isListening = false;
  private failures = 0;
  private heard: Transition | undefined;

  constructor(private readonly watch: Watch) {}

  /** One connection covers one session: that of the first task. Other sessions are left to the poll. */
  follow(fleet: readonly Task[]): void {
    const tasks = fleet.filter(({ backend, kind }) => backend === 'herdr' && kind !== 'secondmate');
    const session = tasks[0]?.window.split(':')[0] ?? '';
    if (session !== this.session) [this.isCapable, this.failures] = [undefined, 0];
    this.session = session;
    this.tasks = tasks.filter(({ window }) => window.startsWith(`${session}:`));
    if (this.tasks.length > 0 && !this.isListening && !this.heard) void this.listen();
  }

  async *observe(): AsyncGenerator<Finding> {
    const { watch, heard, session } = this;
    if (heard === undefined) return;
    this.heard = undefined;
    const id = this.tasks.find(({ window }) => window === heard.window)?.id;
    if (id === undefined || isPaused(watch, lastStatusLine(watch, id))) {
      logTriage(watch, `absorbed push ${heard.status} (declared pause): ${heard.window}`);
      await commitTransition(watch, session, heard);
      return;
    }
    const detail = `herdr: agent ${heard.status} - waiting on human, escalated immediately, not via wedge timer`;
    yield staleFinding(id, heard.window, detail, async () => {
      await commitTransition(watch, session, heard);
      markSurfaced(watch, id);
    });
  }

  /** Listens for as long as the backend stays quiet; after a transition or a failure the next poll starts it again. */
  private async listen(): Promise<void> {
    const { watch } = this;
    this.isListening = true;
    this.isCapable ??= await canPushTransitions(watch, this.session);
    while (this.isCapable && this.tasks.length > 0) {
      const started = watch.clock.mark();
      const windows = this.tasks.map(({ window }) => window);
      const outcome = await awaitTransition(watch, this.session, windows, watch.settings.poll);
      this.failures = outcome === 'failed' ? this.failures + 1 : 0;
      if (this.failures >= numberSetting(watch.env, 'FM_EVENT_CAP_FAIL_MAX', 3)) this.isCapable = false;
      if (typeof outcome === 'object') {
        this.heard = outcome;
        watch.agenda.add('transition');
      }
      if (outcome !== 'quiet' || watch.clock.since(started) < watch.settings.poll / 2) break;
    }
    this.isListening = false;
  }
}
