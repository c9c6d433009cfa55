// The watcher's loop. A poll runs every observer, and between polls only those run that have come due.

import { shareLogSearches } from '../agents/session-logs.ts';
import type { HeldLock } from '../custody/locks.ts';
import { startDelivery } from '../recovery/notices.ts';
import type { Observation } from '../recovery/observe.ts';
import { messageOf } from '../system/errors.ts';
import { soundTask, type Task } from '../task/task.ts';
import type { Snapshot } from '../worker/agent.ts';
import { takeSnapshot } from '../worker/agent.ts';
import { CalmTasks } from './calm.ts';
import { observeChecks, removeCheckCopies } from './checks.ts';
import type { Announcement } from './deliver.ts';
import { announceQueue, deliver } from './deliver.ts';
import type { Observer } from './duties.ts';
import type { WatchEvent } from './event.schema.ts';
import { FileEvents } from './file-events.ts';
import type { Fleet } from './fleet.ts';
import { hasTerminal, readFleet } from './fleet.ts';
import { beacon } from './lock.ts';
import { observePanes } from './panes/observe.ts';
import type { Agenda } from './schedule.ts';
import { SignalObserver } from './signals.ts';
import { observeHeartbeat, startHeartbeat } from './status.ts';
import { forgetPastTrouble, guarded, observeInstallation, troubleWith } from './trouble.ts';
import type { Finding, Watch } from './watch.ts';
import type { Presence } from './workers.ts';
import {
  forgetRemovedTasks,
  Recoveries,
  startFollowing,
  troubleWithTask,
  WorkerObserver,
} from './workers.ts';

export class WatchLoop {
  readonly recoveries: Recoveries;
  hasReported = false;
  private readonly observers: readonly Observer[];
  private readonly signals: SignalObserver;
  private readonly workers: WorkerObserver;
  private readonly background: Background;
  private readonly files: FileEvents;
  private readonly calm: CalmTasks;
  /** A stop may find the loop in the middle of a lock, so leaving takes its own. */
  private readonly leaving: Watch;
  private readonly over = new AbortController();
  private isTroubled = false;

  constructor(
    private readonly watch: Watch,
    private readonly lock: HeldLock,
    private readonly report: (event: WatchEvent) => boolean,
  ) {
    this.recoveries = new Recoveries(watch);
    this.observers = watch.duties.observers?.(watch) ?? [];
    this.signals = new SignalObserver(watch);
    this.workers = new WorkerObserver(watch, this.recoveries);
    this.background = new Background(watch.agenda);
    this.calm = new CalmTasks(watch);
    this.files = new FileEvents(watch, (id) => this.calm.stir(id));
    this.leaving = { ...watch, locks: watch.locks.branch() };
  }

  async run(): Promise<void> {
    const { watch } = this;
    for await (const { whenPrinted, ...event } of this.events()) {
      if (this.over.signal.aborted) return;
      this.hasReported = true;
      if (this.report(event)) whenPrinted?.();
      await watch.duties.queue?.afterPrinted(watch, event.reason);
      if (watch.mode === 'block') return;
    }
  }

  /** Leaves things as the next watcher expects them. */
  async leave(): Promise<void> {
    const { leaving, lock } = this;
    this.over.abort();
    this.files.close();
    // Ends the loop's wait.
    leaving.agenda.add('poll');
    if (!lock.isOurs()) return;
    removeCheckCopies(leaving);
    for (const observer of this.observers) await observer.leave?.(leaving);
    lock.release();
  }

  private async *events(): AsyncGenerator<Announcement> {
    const { watch, lock } = this;
    const { agenda } = watch;
    for (const observer of this.observers) await observer.begin?.(lock.reclaimed);
    startHeartbeat(watch);
    agenda.add('poll');
    // If the lock is no longer ours, another watcher has the home.
    while (!this.over.signal.aborted && lock.isOurs()) {
      const isPoll = agenda.take('poll').length > 0;
      if (isPoll) beacon(watch).touch();
      if (isPoll && watch.mode !== 'once') this.files.listen();
      yield* deliver(watch, isPoll ? this.poll() : this.attend());
      yield* announceQueue(watch);
      if (watch.mode === 'once') return this.recoveries.startAll();
      if (isPoll) agenda.add('poll', '', watch.settings.poll);
      await agenda.wait();
    }
  }

  /** Workers and checks come before signals, or a talkative fleet would keep a blocking watcher from them. */
  private async *poll(): AsyncGenerator<Finding> {
    const { watch } = this;
    yield* observeInstallation(watch);
    yield* await startDelivery(watch).then(
      () => [],
      (error) => troubleWith(watch, 'the notices', messageOf(error)),
    );
    shareLogSearches(watch);
    const calm = this.calm.passOver();
    // Trouble is over once a poll does not meet it, so that has to be a poll of every task.
    if (this.isTroubled || !this.files.isWhole) calm.clear();
    const fleet = readFleet(watch, calm);
    for (const observer of this.observers) yield* observer.poll?.(fleet) ?? [];
    for (const [id, problem] of fleet.damaged) yield* await troubleWithTask(watch, id, `task ${id}`, problem);

    const all = [...fleet.tasks.values()].filter(hasTerminal);
    const tasks = all.filter(({ id }) => !calm.has(id));
    const presence = new Map<string, Presence>();
    const observations: Observation[] = [];
    const snapshot = tasks.length > 0 ? await takeSnapshot(watch, tasks) : undefined;
    if (snapshot) yield* this.workers.observe(tasks, snapshot, presence, observations);
    yield* await startFollowing(watch, all).then(
      () => [],
      (error) => troubleWith(watch, 'the followed tasks', messageOf(error)),
    );
    yield* this.background.collect();
    // Any other watcher may end at its next wake, which would cut a check short and lose what it prints.
    if (watch.mode === 'follow') this.background.startUnlessRunning(() => this.runScripts(fleet));
    else yield* this.runScripts(fleet);
    // Looking at a worker may have marked its first turn's end, since the listing.
    yield* this.signals.observe(
      [...new Set([...fleet.signalling.filter((id) => !calm.has(id)), ...presence.keys()])],
      fleet.tasks,
    );
    if (snapshot) yield* this.lookAtPanes(tasks, snapshot, presence);
    yield* guarded(watch, 'status logs', () => observeHeartbeat(watch, fleet));

    this.calm.note(calm, observations);
    this.isTroubled = forgetPastTrouble(watch, fleet.names);
    forgetRemovedTasks(watch, fleet.names);
    for (const observer of this.observers) observer.afterPoll?.(fleet);
  }

  private async *attend(): AsyncGenerator<Finding> {
    const { watch } = this;
    shareLogSearches(watch);
    yield* this.background.collect();
    if (watch.agenda.take('queue').length > 0)
      for (const observer of this.observers) yield* observer.queueChanged?.() ?? [];
    if (watch.agenda.take('host').length > 0)
      for (const observer of this.observers) yield* observer.attend?.() ?? [];
    if (watch.agenda.take('recoveries').length > 0) await this.recoveries.startWaiting();
    yield* this.signals.observe(watch.agenda.take('signals'));
    const tasks = watch.agenda
      .take('worker')
      .filter((id) => !this.recoveries.postponesLook(id))
      .flatMap((id) => soundTask(watch, id) ?? [])
      .filter(hasTerminal);
    if (tasks.length > 0) yield* this.workers.observe(tasks, await takeSnapshot(watch, tasks));
  }

  private async *runScripts(fleet: Fleet): AsyncGenerator<Finding> {
    const watch = { ...this.watch, locks: this.watch.locks.branch() };
    for (const observer of this.observers) yield* observer.background?.(watch) ?? [];
    yield* observeChecks(watch, fleet, this.over.signal);
  }

  /** A task whose signal is about to be surfaced would otherwise be reported twice. */
  private lookAtPanes(
    all: readonly Task[],
    snapshot: Snapshot,
    presence: Map<string, Presence>,
  ): AsyncGenerator<Finding> {
    const tasks = all.filter(({ id }) => presence.get(id) !== 'changing' && !this.signals.isWaiting(id));
    const gone = new Set(tasks.flatMap(({ id }) => (presence.get(id) === 'gone' ? id : [])));
    return guarded(this.watch, 'the panes', () => observePanes(this.watch, { tasks, gone, snapshot }));
  }
}

/** A slow observer that runs beside the loop, so that events and polls need not wait for it. */
class Background {
  /** Undefined while none runs. */
  private source: AsyncIterator<Finding> | undefined;
  private step: Promise<IteratorResult<Finding>> | undefined;

  constructor(private readonly agenda: Agenda) {}

  startUnlessRunning(observe: () => AsyncIterator<Finding>): void {
    if (this.source) return;
    this.source = observe();
    this.advance();
  }

  /** What the observer has come back with, if anything. It goes on only once that has been delivered. */
  async *collect(): AsyncGenerator<Finding> {
    if (this.agenda.take('background').length === 0) return;
    const result = await this.step;
    if (result?.done === false) {
      yield result.value;
      this.advance();
    } else this.source = undefined;
  }

  private advance(): void {
    const comeBack = (): void => this.agenda.add('background');
    this.step = this.source?.next();
    this.step?.then(comeBack, comeBack);
  }
}
