// The turn signal for the extension API that pi and OMP share. What that API calls a turn is one model call;
// what we call a turn is its whole run, from `agent_start` until the agent is idle again.

import { createDisk } from '../../system/disk.ts';
import type { ForeignJson } from '../../system/text.ts';
import { asking, type Ending, textOf } from '../events.ts';
import { failure } from '../trouble.ts';
import { type Doorbell, type DoorbellOptions, installDoorbell, type Messenger } from './doorbell.ts';
import { type Channel, quietly, Reporter } from './report.ts';

export interface Settings {
  /** The events with which a compaction starts and ends. */
  readonly compaction: { readonly start: readonly string[]; readonly end: readonly string[] };
  /** How long a run stays open after a provider's error, for an agent that does not say whether it will retry. */
  readonly retryGapMs?: number;
  readonly doorbell: DoorbellOptions;
  /** Files to touch once the doorbell listens, and as each model call starts and ends. */
  readonly touch: { readonly ready?: string; readonly turnStart?: string; readonly turnEnd: string };
}

interface Session {
  isIdle(): boolean;
  readonly ui?: { onTerminalInput?(listener: (keys: string) => undefined): unknown };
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
// As a terminal sends it, plain or in the kitty protocol.
const ESCAPES = ['\x1b', '\x1b[27u', '\x1b[27;1u'];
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
  on('session_start', (_event, session) => {
    reporter.record('idle', 'session-start');
    quietly(() => session.ui?.onTerminalInput?.((keys) => void (ESCAPES.includes(keys) && run.escape())));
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
    // While it retries, it may be asleep for as long as its provider has asked.
    reporter.tell({ kind: 'stream', isOpen: !run.isFailing });
    doorbell.notifyTurnStart();
    touch(settings.touch.turnStart);
  });
  on('message_update', () => {
    if (run.isFailing) reporter.tell({ kind: 'stream', isOpen: true });
    run.isFailing = false;
    reporter.tellPiece();
  });
  on('tool_execution_start', (event) => {
    reporter.tell({ kind: 'stream', isOpen: false });
    reporter.tell(event?.toolName === 'ask' ? asking(event.args) : { kind: 'move' });
  });
  on('tool_execution_update', (event) => event?.toolName !== 'ask' && reporter.tellPiece());
  on('tool_approval_requested', (event) =>
    reporter.tell({ kind: 'ask', question: `permission to use ${event?.toolName ?? 'a tool'}` }),
  );
  on('tool_approval_resolved', () => reporter.tell({ kind: 'move' }));
  on('turn_end', (event) => {
    const { stopReason } = event?.message ?? {};
    run.isFailing = stopReason === 'error';
    reporter.tell({ kind: 'stream', isOpen: false });
    if (!run.isFailing && stopReason !== 'aborted') reporter.tell({ kind: 'move' });
    doorbell.notifyTurnEnd();
    touch(settings.touch.turnEnd);
  });
  on('agent_end', (event, session) => {
    doorbell.notifyTurnEnd();
    run.lastMessage = event?.messages?.findLast?.(({ role }: ForeignJson) => role === 'assistant');
    const mayRetry = endingOf(run.lastMessage ?? {}).trouble === 'provider';
    if (event?.willContinue) run.keepOpen();
    else run.endWhenIdle(session, (mayRetry && settings.retryGapMs) || 0);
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
  /** The last model call failed, and none has answered since. */
  isFailing = false;
  private wasEscaped = false;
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
      this.isFailing = false;
      this.lastMessage = undefined;
    }
    this.isOpen = true;
    this.endWhenIdle(session, LOST_END_MS);
  }

  call(session: Session): void {
    this.start(session);
    this.hasCalled = true;
    this.wasEscaped = false;
    this.reporter.tell({ kind: 'call' });
  }

  /** An Escape that cancels a retry leaves the error as the last message, and raises no event. */
  escape(): void {
    this.wasEscaped = this.isFailing;
    if (this.isFailing && !this.isOpen) this.reporter.record('idle', 'interrupt');
  }

  keepOpen(): void {
    clearInterval(this.poll);
  }

  /** A pi with `agent_settled` goes on retrying and compacting after `agent_end`. Asking works with and without it. */
  endWhenIdle(session: Session, forMs: number): void {
    let idleLooks = 0;
    const look = (): void => {
      idleLooks = session.isIdle() ? idleLooks + 1 : 0;
      if (idleLooks * IDLE_POLL_MS <= (this.wasEscaped ? 0 : forMs)) return;
      this.end('agent-end');
      this.onIdle(forMs === LOST_END_MS);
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
    this.reporter.tell({ kind: 'close', ending: this.wasEscaped ? { why: 'interrupted' } : ending });
    this.wasEscaped = false;
    this.reporter.record('idle', event);
  }
}

function endingOf({ stopReason, errorMessage, errorStatus, content }: ForeignJson): Ending {
  if (stopReason === 'aborted') return { why: 'interrupted' };
  if (stopReason === 'error') return failure(textOf(errorMessage), textOf(errorStatus), Date.now());
  return { why: 'finished', text: [content ?? []].flat().findLast((block) => block?.type === 'text')?.text };
}
