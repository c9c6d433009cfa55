import { stripVTControlCharacters } from 'node:util';
import type { Composer, HarnessRow } from './harness.schema.ts';

/** What the agent's screen would do with typed text. `working` is whether it shows a turn under way. */
export type ComposerReading =
  | { readonly state: 'unrecognised' }
  | { readonly state: 'dialog'; readonly text: string }
  | { readonly state: 'empty'; readonly working: boolean }
  | { readonly state: 'draft'; readonly working: boolean; readonly text: string };

const DIALOG_LINES = 20;
const STATUS_LINES = 5;

/** Reads a screen that was captured with its styles. */
export function readComposer(harness: HarnessRow, styledScreen: string): ComposerReading {
  const lines = stripVTControlCharacters(styledScreen).split('\n');
  const dialog = { state: 'dialog', text: lastShown(lines, DIALOG_LINES) } as const;
  if (matches(harness.overlay, lastShown(lines, lines.length))) return dialog;
  const box = findBox(harness.composer, lines);
  if (box === undefined) return matches(harness.dialog, dialog.text) ? dialog : { state: 'unrecognised' };

  const [first, end] = box;
  const text = textIn(
    harness.composer,
    withoutDimText(styledScreen).split('\n').slice(first, end),
    lines[end] ?? '',
  );
  // A menu can look like a box with a draft. What stands above the box is transcript, and may say anything.
  if (text !== '' && matches(harness.dialog, lastShown(lines.slice(first), DIALOG_LINES))) return dialog;
  const beside = [lastShown(lines.slice(0, first), STATUS_LINES), ...lines.slice(end)].join('\n');
  const working = matches(harness.working, beside);
  return text === '' ? { state: 'empty', working } : { state: 'draft', working, text };
}

function matches(pattern: string | undefined, text: string): boolean {
  return pattern !== undefined && new RegExp(pattern, 'mu').test(text);
}

function lastShown(lines: readonly string[], count: number): string {
  return lines
    .map((line) => line.trim())
    .filter(Boolean)
    .slice(-count)
    .join('\n');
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

function textIn(composer: Composer, box: readonly string[], lineBelow: string): string {
  const { prompt = '', below = '', frame = '', narrow, placeholder } = composer;
  const width = narrow ? new RegExp(below, 'u').exec(lineBelow)?.[0].length : undefined;
  const text = box
    .map((line) => line.slice(0, width))
    .join('\n')
    .replace(new RegExp(prompt, 'u'), '')
    .replace(new RegExp(frame, 'gu'), '')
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
    return dim ? text.replace(/[^\n]/g, ' ') : text;
  });
  return stripVTControlCharacters(parts.join(''));
}
