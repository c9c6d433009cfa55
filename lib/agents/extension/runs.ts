// The turn signal for the extension API that pi and OMP share. What that API calls a turn is one model call;
// what we call a turn is its whole run, from `agent_start` until the agent is idle again.
import { createDisk } from '../../system/disk.ts';
import type { ForeignJson } from '../../system/text.ts';
import { asking, type Ending, textOf } from '../events.ts';
import { type Doorbell, type DoorbellOptions, installDoorbell, type Messenger } from './doorbell.ts';
import { type Channel, quietly, Reporter } from './report.ts';

export interface Settings {
  /** The events with which a compaction starts and ends. */
  readonly compaction: { readonly start: readonly string[]; readonly end: readonly string[] };
  readonly doorbell: DoorbellOptions;
  /** Files to touch once the doorbell listens, and as each model call starts and ends. */
  readonly touch: { readonly ready?: string; readonly turnStart?: string; readonly turnEnd: string };
}

interface Session {
  isIdle(): boolean;
  readonly sessionManager?: { getSessionId(): string; getSessionFile(): string | undefined };
}

type Handler = (event: ForeignJson, session: Session) => void;

export interface AgentApi extends Messenger {
  on(event: string, handler: Handler): void;
}

type Install = (agent: AgentApi, options: DoorbellOptions & { observeTurns: false }) => Doorbell;

const IDLE_POLL_MS = 100;
/** How long `agent_end` may trail the end of a run before the run is closed without it. */
const LOST_END_MS = 2000;
// A subagent loads the extension again in the same process. Only the session that started first is the worker.
const OWNER = Symbol.for('fm-custody.owner');
const shared = globalThis as { [OWNER]?: AgentApi | undefined };

export function followRuns(
  agent: AgentApi,
  channel: Channel,
  settings: Settings,
  install: Install = installDoorbell,
): void {
  const disk = createDisk();
  const touch = (path: string | undefined): void => quietly(() => path && disk.touch(path));
  const doorbell = install(agent, { ...settings.doorbell, observeTurns: false });
  const reporter = new Reporter(channel);
  const run = new Run(reporter, (wasEndLost) => {
    doorbell.notifyTurnEnd();
    if (wasEndLost) touch(settings.touch.turnEnd);
  });
  const on = (name: string, handler: Handler): void =>
    agent.on(name, (event, session) => quietly(() => shared[OWNER] === agent && handler(event, session)));

  agent.on('session_start', () => {
    shared[OWNER] ??= agent;
  });
  on('session_start', () => {
    reporter.record('idle', 'session-start');
    Promise.resolve(doorbell.activate()).then(
      (isListening) => isListening && touch(settings.touch.ready),
      () => {},
    );
  });
  on('agent_start', (_event, session) => run.start(session));
  // pi queues the other events, so one handler that hangs in any extension silences them for good.
  // This one comes before each model call, past that queue.
  on('context', (_event, session) => {
    if (session.isIdle()) return;
    run.call(session);
    doorbell.notifyTurnStart();
  });
  on('turn_start', (_event, session) => {
    run.call(session);
    doorbell.notifyTurnStart();
    touch(settings.touch.turnStart);
  });
  on('tool_execution_start', (event) =>
    reporter.tell(event?.toolName === 'ask' ? asking(event.args) : { kind: 'move' }),
  );
  on('turn_end', (event) => {
    if (!['error', 'aborted'].includes(event?.message?.stopReason)) reporter.tell({ kind: 'move' });
    doorbell.notifyTurnEnd();
    touch(settings.touch.turnEnd);
  });
  on('agent_end', (event, session) => {
    doorbell.notifyTurnEnd();
    run.lastMessage = event?.messages?.findLast?.(({ role }: ForeignJson) => role === 'assistant');
    if (event?.willContinue) run.keepOpen();
    else run.endWhenIdle(session, 0);
  });
  for (const name of settings.compaction.start)
    on(name, () => reporter.tell({ kind: 'side-work', work: 'compaction' }));
  for (const name of settings.compaction.end) on(name, () => reporter.tell({ kind: 'side-work' }));
  on('session_shutdown', () => {
    shared[OWNER] = undefined;
    run.end('session-shutdown');
    doorbell.retire();
  });
}

class Run {
  /** The model's last message in this run. */
  lastMessage: ForeignJson;
  private isOpen = false;
  private hasCalled = false;
  private poll: NodeJS.Timeout | undefined;

  constructor(
    private readonly reporter: Reporter,
    private readonly onIdle: (wasEndLost: boolean) => void,
  ) {}

  start(session: Session): void {
    if (!this.isOpen) {
      const { sessionManager: manager } = session;
      if (manager)
        this.reporter.tell({
          kind: 'session',
          session: { id: manager.getSessionId(), log: manager.getSessionFile() },
        });
      this.reporter.tell({ kind: 'open' });
      this.reporter.record('busy', 'agent-start');
      this.hasCalled = false;
      this.lastMessage = undefined;
    }
    this.isOpen = true;
    this.endWhenIdle(session, LOST_END_MS);
  }

  call(session: Session): void {
    this.start(session);
    this.hasCalled = true;
    this.reporter.tell({ kind: 'call' });
  }

  keepOpen(): void {
    clearInterval(this.poll);
  }

  /** A pi with `agent_settled` goes on retrying and compacting after `agent_end`. Asking works with and without it. */
  endWhenIdle(session: Session, forMs: number): void {
    let idleLooks = 0;
    const look = (): void => {
      idleLooks = session.isIdle() ? idleLooks + 1 : 0;
      if (idleLooks * IDLE_POLL_MS <= forMs) return;
      this.end('agent-end');
      this.onIdle(forMs > 0);
    };
    clearInterval(this.poll);
    this.poll = setInterval(() => quietly(look), IDLE_POLL_MS).unref();
    look();
  }

  end(event: string): void {
    clearInterval(this.poll);
    if (!this.isOpen) return;
    this.isOpen = false;
    // An OMP past its --max-time takes every prompt into a run like this, and asks the model nothing.
    const ending: Ending = this.hasCalled ? endingOf(this.lastMessage ?? {}) : { why: 'no-model-call' };
    this.reporter.tell({ kind: 'close', ending });
    this.reporter.record('idle', event);
  }
}

function endingOf({ stopReason, errorMessage, errorStatus, content }: ForeignJson): Ending {
  if (stopReason === 'aborted') return { why: 'interrupted' };
  if (stopReason === 'error') return { why: 'error', text: textOf(errorMessage), code: textOf(errorStatus) };
  return { why: 'finished', text: [content ?? []].flat().findLast((block) => block?.type === 'text')?.text };
}
