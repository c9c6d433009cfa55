import { stripVTControlCharacters } from 'node:util';
import type { Composer, HarnessRow } from './harness.schema.ts';

/** What the agent's screen would do with typed text. */
export type ComposerReading =
  | { readonly state: 'empty' | 'unrecognised' }
  | { readonly state: 'draft' | 'dialog'; readonly text: string };

const DIALOG_LINES = 20;

/** Reads a screen that was captured with its styles. */
export function readComposer(harness: HarnessRow, styledScreen: string): ComposerReading {
  const lines = stripVTControlCharacters(styledScreen).split('\n');
  const box = findBox(harness.composer, lines);
  const text =
    box &&
    textIn(
      harness.composer,
      withoutDimText(styledScreen)
        .split('\n')
        .slice(...box),
    );
  if (text === '') return { state: 'empty' };

  const shown = lines
    .map((line) => line.trim())
    .filter(Boolean)
    .slice(-DIALOG_LINES)
    .join('\n');
  if (harness.dialog && new RegExp(harness.dialog, 'mu').test(shown)) return { state: 'dialog', text: shown };
  return text === undefined ? { state: 'unrecognised' } : { state: 'draft', text };
}

/** The lowest box on the screen, since the transcript above it can hold lookalikes. */
function findBox({ above, prompt, below }: Composer, lines: readonly string[]): [number, number] | undefined {
  const isAbove = new RegExp(above ?? '', 'u');
  const isFirst = new RegExp(prompt ?? '', 'u');
  const isBelow = new RegExp(below ?? '^\\s*$', 'u');
  for (let first = lines.length - 1; first >= 0; first--) {
    if (!isAbove.test(lines[first - 1] ?? '') || !isFirst.test(lines[first] ?? '')) continue;
    const end = lines.findIndex((line, index) => index > first && isBelow.test(line));
    if (end >= 0) return [first, end];
  }
  return undefined;
}

function textIn({ prompt, placeholder }: Composer, box: readonly string[]): string {
  const text = box
    .join('\n')
    .replace(new RegExp(prompt ?? '', 'u'), '')
    .trim();
  return placeholder !== undefined && new RegExp(placeholder, 'u').test(text) ? '' : text;
}

/** Agents draw their hints dim, and what a person typed at full strength. */
function withoutDimText(styled: string): string {
  let dim = false;
  const parts = styled.split('\x1b[').map((part, index) => {
    const [, codes, text = part] = (index > 0 && /^([\d;:]*)m(.*)$/s.exec(part)) || [];
    // The numbers after 38, 48 and 58 are a colour, in which a 2 does not mean dim.
    for (const code of codes?.replace(/\b[345]8;(5;\d+|2;\d+;\d+;\d+)/g, '39').split(';') ?? []) {
      if (['', '0', '2', '22'].includes(code)) dim = code === '2';
    }
    return dim ? text.replace(/[^\n]/g, '') : text;
  });
  return stripVTControlCharacters(parts.join(''));
}
