export interface Listener {
  isDeaf(): boolean;
  dropsEnter(): boolean;
  onEscape(): void;
  onSubmit(text: string): void;
}

const ESCAPE = '\x1b';
const RULE = '─'.repeat(40);

/** The stand-in's terminal: one input box between two rules. */
export class Screen {
  private draft = '';
  private ticks = 0;

  showDialog(question: string): void {
    process.stdout.write(`${question}\n❯ 1. No, exit\n  2. Yes\nEnter to confirm\n`);
  }

  listen(listener: Listener): void {
    process.stdin.setRawMode(true).setEncoding('utf8');
    process.stdout.write(`${ESCAPE}[?2004h`);
    this.draw();
    process.stdout.on('resize', () => this.draw());
    process.stdin.on('data', (input: string) => {
      if (listener.isDeaf()) this.blockWhile(listener.isDeaf);
      for (const key of input.replaceAll(`${ESCAPE}[200~`, '').replaceAll(`${ESCAPE}[201~`, ''))
        this.press(key, listener);
      this.draw();
    });
  }

  tick(): void {
    this.ticks++;
    this.draw();
  }

  private press(key: string, listener: Listener): void {
    if (key === ESCAPE) listener.onEscape();
    else if (key === '\x03' || key === '\x15') this.draft = '';
    else if (key !== '\r') this.draft += key;
    else if (!listener.dropsEnter()) {
      const text = this.draft;
      this.draft = '';
      this.draw();
      if (text !== '') listener.onSubmit(text);
    }
  }

  private draw(): void {
    // The cursor goes back into the box, which is how FirstMate's scripts find it.
    const box = `${RULE}\n❯ ${this.draft}${ESCAPE}7\n${RULE}\n${ESCAPE}8`;
    process.stdout.write(
      `${ESCAPE}[H${ESCAPE}[Jstand-in worker${this.ticks ? `, step ${this.ticks}` : ''}\n${box}`,
    );
  }

  /** Blocks the event loop, as a real wedge can, so that further input stays unread in the terminal. */
  private blockWhile(condition: () => boolean): void {
    while (condition()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  }
}
