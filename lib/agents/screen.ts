import { stripVTControlCharacters } from 'node:util';
import type { Composer, HarnessRow } from './row.schema.ts';

/** What the agent's screen would do with typed text. `working` is whether it shows a turn under way. */
export type ComposerReading =
  | { readonly state: 'unrecognised' }
  | { readonly state: 'dialog'; readonly text: string }
  | { readonly state: 'empty'; readonly working: boolean }
  | { readonly state: 'draft'; readonly working: boolean; readonly text: string };

type Style = Partial<Record<'dim' | 'italic' | 'inverse', boolean>>;

const STYLES: Readonly<Record<string, Style>> = {
  2: { dim: true },
  22: { dim: false },
  3: { italic: true },
  23: { italic: false },
  7: { inverse: true },
  27: { inverse: false },
};
const DIALOG_LINES = 20;
// A list of tasks can stand between the spinner and the box.
const STATUS_LINES = 16;

/** Reads a screen that was captured with its styles. */
export function readComposer(harness: HarnessRow, styledScreen: string): ComposerReading {
  const lines = stripVTControlCharacters(styledScreen).split('\n');
  const dialog = { state: 'dialog', text: lastShown(lines, DIALOG_LINES) } as const;
  if (matches(harness.overlay, lastShown(lines, lines.length))) return dialog;
  const { composer } = harness;
  const box = composer && findBox(composer, lines);
  if (!composer || !box) return matches(harness.dialog, dialog.text) ? dialog : { state: 'unrecognised' };

  const [first, end] = box;
  const text = textIn(composer, withoutHints(styledScreen).split('\n').slice(first, end), lines[end] ?? '');
  // A menu can look like a box with a draft. What stands above the box is transcript, and may say anything.
  if (text !== '' && matches(harness.dialog, lastShown(lines.slice(first), DIALOG_LINES))) return dialog;
  const rest = lines.slice(text === '' ? first : end);
  const beside = [lastShown(lines.slice(0, first), STATUS_LINES), lastShown(rest, rest.length)].join('\n');
  const working = matches(harness.working, beside);
  return text === '' ? { state: 'empty', working } : { state: 'draft', working, text };
}

/** The transcript and whatever shows a turn, without the input box and the status lines under it. */
export function textAboveBox(composer: Composer | undefined, styledScreen: string): string {
  const lines = stripVTControlCharacters(styledScreen).split('\n');
  return lines.slice(0, composer && findBox(composer, lines)?.[0]).join('\n');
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

/** Agents draw their hints dim or in italics, and what a person typed plain. */
function withoutHints(styled: string): string {
  const runs = styledRuns(styled).filter(({ text }) => text !== '');
  const isHint = (index: number): boolean => {
    const { dim, italic, inverse, text = '' } = runs[index] ?? {};
    // A cursor that the agent draws itself stands on the hint's first letter.
    return Boolean(dim || italic || (inverse && text.length === 1 && runs[index + 1]?.dim));
  };
  const parts = runs.map(({ text }, index) => (isHint(index) ? text.replace(/[^\n]/g, ' ') : text));
  return stripVTControlCharacters(parts.join(''));
}

function styledRuns(styled: string): (Style & { text: string })[] {
  let style: Style = {};
  return styled.split('\x1b[').map((part, index) => {
    const [, codes, text = part] = (index > 0 && /^([\d;:]*)m(.*)$/s.exec(part)) || [];
    // The numbers after 38, 48 and 58 are a colour, in which a 2 does not mean dim.
    for (const code of codes?.replace(/\b[345]8;(5;\d+|2;\d+;\d+;\d+)/g, '39').split(';') ?? [])
      style = Number(code) === 0 ? {} : { ...style, ...STYLES[code] };
    return { ...style, text };
  });
}
