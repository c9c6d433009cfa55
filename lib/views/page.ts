// Text for a terminal or a pipe: colour, wrapping, times and counts.
import { styleText } from 'node:util';
import wrapAnsi from 'wrap-ansi';
import { oneLine } from '../system/text.ts';

export interface Page {
  /** Infinite in a pipe. */
  readonly width: number;
  readonly coloured: boolean;
}

export type Tone = 'red' | 'yellow' | 'green' | 'cyan' | 'dim' | 'bold' | undefined;

/** Every text passes through here or `paragraph`, so the only escapes on a page are our own. */
export function paint({ coloured }: Page, tone: Tone, text: string): string {
  const inert = oneLine(text);
  return coloured && tone ? styleText(tone, inert, { validateStream: false }) : inert;
}

/** The text after a lead that has been painted already, wrapped to stand clear of it. */
export function paragraph(page: Page, lead: string, indent: number, text: string, tone?: Tone): string {
  const room = Math.max(20, page.width - indent);
  const line = oneLine(text);
  const lines = line.length * 2 <= room ? [line] : wrapAnsi(line, room).split('\n');
  return lead + lines.map((each) => paint(page, tone, each)).join(`\n${' '.repeat(indent)}`);
}
