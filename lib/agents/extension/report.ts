import { spawn } from 'node:child_process';
import { appendFileSync, truncateSync } from 'node:fs';
import type { TurnEvent } from '../events.ts';

/** The files through which an extension reports. */
export interface Channel {
  readonly reporter: string;
  readonly journal: string;
  readonly record: string;
}

const PIECE_GAP_MS = 2000;

/** The agent waits for no report. One that fails empties the busy record, which then reads as unknown. */
export class Reporter {
  private last = Promise.resolve();
  private pieceMs = Number.NEGATIVE_INFINITY;

  constructor(private readonly channel: Channel) {}

  /** It is in the journal before the agent goes on, so even a frozen agent has told all that it has begun. */
  tell(event: TurnEvent): void {
    try {
      appendFileSync(this.channel.journal, `${JSON.stringify({ version: 1, at: Date.now(), event })}\n`);
    } catch {
      this.spoil();
    }
  }

  /** For a piece of an answer or of a tool's output, of which there are many a second. */
  tellPiece(): void {
    if (performance.now() - this.pieceMs < PIECE_GAP_MS) return;
    this.pieceMs = performance.now();
    this.tell({ kind: 'move' });
  }

  /** These run one after another, so that they reach the busy record in order. */
  record(state: 'busy' | 'idle', name: string): void {
    const run = (): Promise<void> =>
      new Promise((done, fail) => {
        spawn('/bin/sh', [this.channel.reporter, state, name], { cwd: '/', stdio: 'ignore', timeout: 15_000 })
          .on('error', fail)
          .on('exit', (status) => (status === 0 ? done() : fail()));
      });
    this.last = this.last.then(run).catch(() => this.spoil());
  }

  private spoil(): void {
    quietly(() => truncateSync(this.channel.record));
  }
}

/** A full disk or a removed home costs a signal, not the agent's turn. */
export function quietly(action: () => void): void {
  try {
    action();
  } catch {}
}
