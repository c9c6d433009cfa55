import { checkValue, type Schema } from '../custody/schema.ts';
import type { System } from '../system/system.ts';
import { oneLine, printable } from '../system/text.ts';
import type { Page } from '../views/page.ts';
import { resultSchema } from './output.schema.ts';

/** Results go to stdout. Control characters in them are shown, never obeyed. */
export function print(text: string): void {
  endProgress();
  process.stdout.write(`${printable(text)}\n`);
}

export function printJson<T>(schema: Schema<T>, value: T): void {
  const { problem } = checkValue(schema, value);
  if (problem !== undefined) throw new Error(`not a valid ${schema.name}: ${problem}`);
  print(JSON.stringify(value));
}

export function diagnose(level: 'error' | 'warning' | 'notice', text: string): void {
  endProgress();
  process.stderr.write(`${level}: ${oneLine(text)}\n`);
}

/** Prints what `render` makes of standard output. It must paint all its text, which makes that inert. */
export function printPage(system: System, render: (page: Page) => string): void {
  endProgress();
  process.stdout.write(`${render(pageOf(system))}\n`);
}

export function pageOf({ env }: System): Page {
  const { isTTY, columns } = process.stdout;
  if (!isTTY) return { width: Infinity, coloured: false };
  return { width: columns || 80, coloured: !env.NO_COLOR && env.TERM !== 'dumb' };
}

/** FirstMate's `<result> <id> key=value ...` line. Fields that are empty are left out. */
export function printResult(
  json: boolean,
  result: string,
  task: string,
  fields: Record<string, string>,
): void {
  const entries = Object.entries(fields).filter(([, value]) => value !== '');
  if (json) printJson(resultSchema, { result, task, ...Object.fromEntries(entries) });
  else print([result, task, ...entries.map((entry) => entry.join('='))].join(' '));
}

const FRAMES = '|/-\\';
const FRAME_MS = 200;
/** A wait that ends sooner shows nothing. */
const QUIET_MS = 800;

let timer: NodeJS.Timeout | undefined;
let isShown = false;

/** One line on a terminal's stderr that says what a long wait is for, until the command prints or ends. */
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
