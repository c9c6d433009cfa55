// The listening side of FirstMate's native doorbell. A request is a file, and each rename of it is a receipt:
//   .pending -> .pending.ambiguous (claimed) -> .awaiting-turn (sent) -> .delivered, .unproven or .failed
import { join } from 'node:path';
import { createDisk } from '../../system/disk.ts';
import { messageOf } from '../../system/errors.ts';
import { quietly } from './report.ts';

export interface Messenger {
  sendMessage(message: object, options: { deliverAs: 'steer'; triggerTurn: true }): unknown;
  sendUserMessage(content: string): unknown;
}

export interface DoorbellOptions {
  readonly inboxDir: string;
  readonly readyMarker: string;
  readonly failureJournal: string;
}

export interface Doorbell {
  /** True once it listens. */
  activate(): boolean | Promise<boolean>;
  notifyTurnStart(): void;
  notifyTurnEnd(): void;
  retire(): void;
}

const AWAITING = '.awaiting-turn';

export function installDoorbell(agent: Messenger, options: DoorbellOptions): Doorbell {
  return new Listener(agent, options);
}

class Listener implements Doorbell {
  private readonly disk = createDisk();
  /** The requests that were sent and have no turn yet, each with the timer of its next step. */
  private readonly awaiting = new Map<string, NodeJS.Timeout>();
  private readonly directory: string;
  private stopWatching: (() => void) | undefined;
  private isInTurn = false;

  constructor(
    private readonly agent: Messenger,
    private readonly options: DoorbellOptions,
  ) {
    this.directory = `${options.readyMarker}.requests`;
  }

  activate(): boolean {
    if (this.stopWatching) return true;
    const { disk, directory, options } = this;
    try {
      disk.makeDirectory(directory);
      for (const path of this.requests(AWAITING)) disk.rename(path, path.slice(0, -AWAITING.length));
      // The handler stays for good: without one, a late signal would end the agent.
      process.on('SIGUSR2', () => this.drain());
      this.stopWatching = () => {};
      // The signal is enough on a machine that has run out of watches.
      quietly(() => {
        this.stopWatching = disk.watch(directory, () => this.drain());
      });
      disk.remove(options.failureJournal);
      disk.replace(options.readyMarker, `${process.pid}\n`);
    } catch (error) {
      this.giveUp('activate', error);
    }
    this.drain();
    return this.stopWatching !== undefined;
  }

  notifyTurnStart(): void {
    this.isInTurn = true;
    for (const request of this.awaiting.keys()) this.settle(request, 'delivered');
  }

  notifyTurnEnd(): void {
    this.isInTurn = false;
  }

  retire(): void {
    if (this.stopWatching === undefined) return;
    this.stopWatching();
    this.stopWatching = undefined;
    for (const timer of this.awaiting.values()) clearTimeout(timer);
    this.awaiting.clear();
    quietly(() => this.disk.remove(this.options.readyMarker));
  }

  private drain(): void {
    if (this.stopWatching === undefined) return;
    try {
      for (const request of this.requests('.pending'))
        if (this.disk.rename(request, `${request}.ambiguous`)) this.send(request);
    } catch (error) {
      this.giveUp('drain', error);
    }
  }

  /** A steer joins the turn that is open, or starts one. It passes by the input box and its handlers. */
  private send(request: string): void {
    const content = `${this.disk.read(`${request}.ambiguous`)}`;
    const message = {
      customType: 'firstmate-task-inbox-doorbell',
      content,
      display: true,
      attribution: 'agent',
    };
    this.disk.rename(`${request}.ambiguous`, request + AWAITING);
    // An agent may file such a message and start nothing. A user's message is then the second try.
    this.attempt(
      request,
      () => this.agent.sendMessage(message, { deliverAs: 'steer', triggerTurn: true }),
      () =>
        this.attempt(
          request,
          () => this.agent.sendUserMessage(content),
          () => this.settle(request, 'unproven'),
        ),
    );
  }

  /** That the call returned proves nothing. Only a turn is a receipt. */
  private attempt(request: string, call: () => unknown, ifNoTurn: () => void): void {
    this.awaiting.set(request, setTimeout(ifNoTurn, graceMs()).unref());
    try {
      Promise.resolve(call()).catch(() => this.settle(request, 'failed'));
      if (this.isInTurn) this.settle(request, 'delivered');
    } catch {
      this.settle(request, 'failed');
    }
  }

  private settle(request: string, receipt: 'delivered' | 'unproven' | 'failed'): void {
    clearTimeout(this.awaiting.get(request));
    if (this.awaiting.delete(request))
      quietly(() => this.disk.rename(request + AWAITING, `${request}.${receipt}`));
  }

  private giveUp(phase: string, error: unknown): void {
    const line = `${new Date().toISOString()} ${phase}: ${messageOf(error)}\n`;
    quietly(() => this.disk.replace(this.options.failureJournal, line));
    this.retire();
  }

  private requests(suffix: string): string[] {
    const names = this.disk.list(this.directory).filter((name) => name.endsWith(suffix));
    return names.sort().map((name) => join(this.directory, name));
  }
}

function graceMs(): number {
  return Math.min(Math.max(Number(process.env.FM_OMP_DOORBELL_TURN_GRACE_MS) || 8000, 100), 120_000);
}
