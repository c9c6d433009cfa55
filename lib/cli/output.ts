import { checkValue, type Schema } from '../custody/schema.ts';
import { oneLine, printable } from '../system/text.ts';
import { endProgress } from './progress.ts';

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
