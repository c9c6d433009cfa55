// One line on a terminal's stderr that says what a long wait is for. A pipe never sees it.
import { oneLine } from '../system/text.ts';

const FRAMES = '|/-\\';
const FRAME_MS = 200;
/** A wait that ends sooner shows nothing. */
const QUIET_MS = 800;

let timer: NodeJS.Timeout | undefined;
let isShown = false;

/** Until the command prints anything, or ends. */
export function showProgress(describe: () => string): void {
  const { stderr } = process;
  endProgress();
  if (!stderr.isTTY || process.env.TERM === 'dumb') return;
  const started = performance.now();
  timer = setInterval(() => {
    const waitedMs = performance.now() - started;
    if (waitedMs < QUIET_MS) return;
    const frame = FRAMES[Math.floor(waitedMs / FRAME_MS) % FRAMES.length];
    const line = `${frame} ${Math.floor(waitedMs / 1000)}s ${oneLine(describe())}`;
    // With wrapping off, a line of any width stays the one line that the next frame erases.
    stderr.write(`\r\x1b[2K\x1b[?7l${line.slice(0, (stderr.columns || 80) - 1)}\x1b[?7h`);
    isShown = true;
  }, FRAME_MS).unref();
}

export function endProgress(): void {
  clearInterval(timer);
  if (isShown) process.stderr.write('\r\x1b[2K');
  isShown = false;
}
