// A slow observer that runs beside the loop, so that events and polls need not wait for it.
import type { Agenda } from './agenda.ts';
import type { Finding } from './watch.ts';

export class Errand {
  /** Undefined between errands. */
  private source: AsyncIterator<Finding> | undefined;
  private step: Promise<IteratorResult<Finding>> | undefined;

  constructor(private readonly agenda: Agenda) {}

  startUnlessRunning(observe: () => AsyncIterator<Finding>): void {
    if (this.source) return;
    this.source = observe();
    this.advance();
  }

  /** What the observer has come back with, if anything. It goes on only once its finding has been delivered. */
  async *collect(): AsyncGenerator<Finding> {
    if (this.agenda.take('errand').length === 0) return;
    const result = await this.step;
    if (result?.done === false) {
      yield result.value;
      this.advance();
    } else this.source = undefined;
  }

  private advance(): void {
    const comeBack = (): void => this.agenda.add('errand');
    this.step = this.source?.next();
    this.step?.then(comeBack, comeBack);
  }
}
