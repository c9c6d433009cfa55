// Which observers run when: all of them at a poll, and between polls only those that the agenda names.
import { shareLogSearches } from '../harness/logs/session.ts';
import { startDelivery } from '../recovery/notices.ts';
import { messageOf } from '../system/errors.ts';
import type { Task } from '../task/task.ts';
import { type Survey, surveyFleet } from '../worker/survey.ts';
import { observeRetirements } from './checks/pr-poll.ts';
import { observeChecks } from './checks/sweep.ts';
import { Errand } from './errand.ts';
import { type Fleet, hasTerminal, readFleet, soundTask } from './fleet.ts';
import { observeHeartbeat } from './heartbeat.ts';
import { observePanes } from './panes/observe.ts';
import { TransitionObserver } from './panes/transitions.ts';
import { QueueObserver } from './queue.ts';
import { SignalObserver } from './signals/observe.ts';
import { forgetPastTrouble, guarded, observeInstallation, troubleWith } from './trouble.ts';
import { observeCheckout, observeInactiveOutcomes } from './upkeep.ts';
import type { Finding, Watch } from './watch.ts';
import { forgetRemovedTasks } from './workers/deaths.ts';
import { type Presence, WorkerObserver } from './workers/observe.ts';
import { Recoveries } from './workers/recoveries.ts';

export class Rounds {
  readonly queue: QueueObserver;
  readonly recoveries: Recoveries;
  private readonly signals: SignalObserver;
  private readonly workers: WorkerObserver;
  private readonly transitions: TransitionObserver;
  private readonly errand: Errand;
  private readonly closing = new AbortController();
  private isFirstPoll = true;

  constructor(private readonly watch: Watch) {
    this.queue = new QueueObserver(watch);
    this.recoveries = new Recoveries(watch);
    this.signals = new SignalObserver(watch);
    this.workers = new WorkerObserver(watch, this.recoveries);
    this.transitions = new TransitionObserver(watch);
    this.errand = new Errand(watch.agenda);
  }

  /** Workers and checks come before signals, or a talkative fleet would keep a blocking watcher from them. */
  async *poll(): AsyncGenerator<Finding> {
    const { watch } = this;
    yield* observeInstallation(watch);
    yield* await startDelivery(watch).then(
      () => [],
      (error) => troubleWith(watch, 'the notices', messageOf(error)),
    );
    shareLogSearches(watch);
    const fleet = readFleet(watch);
    if (this.isFirstPoll) yield* observeRetirements(watch, fleet);
    this.isFirstPoll = false;
    yield* observeCheckout(watch, fleet);
    yield* this.queue.observe();
    for (const [id, problem] of fleet.damaged) yield* troubleWith(watch, `task ${id}`, problem);

    const tasks = [...fleet.tasks.values()].filter(hasTerminal);
    const presence = new Map<string, Presence>();
    const survey = tasks.length > 0 ? await surveyFleet(watch) : undefined;
    if (survey) yield* this.workers.observe(tasks, survey, presence);
    yield* this.errand.collect();
    // Any other watcher may end at its next wake, which would cut a check short and lose what it prints.
    if (watch.mode === 'follow') this.errand.startUnlessRunning(() => this.runScripts(fleet));
    else yield* this.runScripts(fleet);
    // Looking at a worker may have marked its first turn's end, since the listing.
    yield* this.signals.observe([...new Set([...fleet.signalling, ...presence.keys()])], fleet.tasks);
    if (survey) yield* this.lookAtPanes(tasks, survey, presence);
    yield* guarded(watch, 'status logs', () => observeHeartbeat(watch, fleet));
    this.tidy(fleet);
  }

  async *attend(): AsyncGenerator<Finding> {
    const { watch } = this;
    shareLogSearches(watch);
    yield* this.errand.collect();
    if (watch.agenda.take('queue').length > 0) yield* this.queue.observe();
    if (watch.agenda.take('transition').length > 0) yield* this.transitions.observe();
    yield* this.signals.observe(watch.agenda.take('signals'));
    const tasks = watch.agenda
      .take('worker')
      .flatMap((id) => soundTask(watch, id) ?? [])
      .filter(hasTerminal);
    const only = tasks.length === 1 ? tasks[0] : undefined;
    if (tasks.length > 0) yield* this.workers.observe(tasks, await surveyFleet(watch, only));
  }

  close(): void {
    this.closing.abort();
  }

  private async *runScripts(fleet: Fleet): AsyncGenerator<Finding> {
    const watch = { ...this.watch, locks: this.watch.locks.branch() };
    yield* observeInactiveOutcomes(watch);
    yield* observeChecks(watch, fleet, this.closing.signal);
  }

  /** A task whose signal is about to be surfaced would otherwise be reported twice. */
  private lookAtPanes(
    all: readonly Task[],
    survey: Survey,
    presence: Map<string, Presence>,
  ): AsyncGenerator<Finding> {
    const tasks = all.filter(({ id }) => presence.get(id) !== 'changing' && !this.signals.isWaiting(id));
    const gone = new Set(tasks.flatMap(({ id }) => (presence.get(id) === 'gone' ? id : [])));
    return guarded(this.watch, 'the panes', () => observePanes(this.watch, { tasks, gone, survey }));
  }

  private tidy({ names, tasks }: Fleet): void {
    forgetPastTrouble(this.watch, names);
    forgetRemovedTasks(this.watch, names);
    if (this.watch.mode !== 'once') this.transitions.follow([...tasks.values()]);
  }
}
