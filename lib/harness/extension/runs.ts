// The turn signal for the extension API that pi and OMP share. What that API calls a turn is one model call;
// what we call a turn is its whole run, from `agent_start` until the agent is idle again.
import { createDisk } from '../../system/disk.ts';
import { type Doorbell, type DoorbellOptions, installDoorbell, type Messenger } from './doorbell.ts';
import { createReport, quietly, type Report } from './report.ts';

export interface Settings {
  readonly reporter: string;
  readonly doorbell: DoorbellOptions;
  /** Files to touch once the doorbell listens, and as each model call starts and ends. */
  readonly touch: { readonly ready?: string; readonly turnStart?: string; readonly turnEnd: string };
}

interface Session {
  isIdle(): boolean;
}

type Handler = (event: { willContinue?: boolean } | undefined, session: Session) => void;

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

export function followRuns(agent: AgentApi, settings: Settings, install: Install = installDoorbell): void {
  const disk = createDisk();
  const touch = (path: string | undefined): void => quietly(() => path && disk.touch(path));
  const doorbell = install(agent, { ...settings.doorbell, observeTurns: false });
  const run = new Run(createReport(settings.reporter), (wasEndLost) => {
    doorbell.notifyTurnEnd();
    if (wasEndLost) touch(settings.touch.turnEnd);
  });
  const on = (name: string, handler: Handler): void =>
    agent.on(name, (event, session) => quietly(() => shared[OWNER] === agent && handler(event, session)));

  agent.on('session_start', () => {
    shared[OWNER] ??= agent;
  });
  on('session_start', () => {
    run.report('idle', 'session-start');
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
    run.start(session);
    doorbell.notifyTurnStart();
  });
  on('turn_start', (_event, session) => {
    run.start(session);
    doorbell.notifyTurnStart();
    touch(settings.touch.turnStart);
  });
  on('turn_end', () => {
    doorbell.notifyTurnEnd();
    touch(settings.touch.turnEnd);
  });
  on('agent_end', (event, session) => {
    doorbell.notifyTurnEnd();
    if (event?.willContinue) run.keepOpen();
    else run.endWhenIdle(session, 0);
  });
  on('session_shutdown', () => {
    shared[OWNER] = undefined;
    run.end('session-shutdown');
    doorbell.retire();
  });
}

class Run {
  private isOpen = false;
  private poll: NodeJS.Timeout | undefined;

  constructor(
    readonly report: Report,
    private readonly onIdle: (wasEndLost: boolean) => void,
  ) {}

  start(session: Session): void {
    if (!this.isOpen) this.report('busy', 'agent-start');
    this.isOpen = true;
    this.endWhenIdle(session, LOST_END_MS);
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
    if (this.isOpen) this.report('idle', event);
    this.isOpen = false;
  }
}
