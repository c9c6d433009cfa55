// HTML in which text stays text.
import escapeHtml from 'escape-html';
import { printable } from '../system/text.ts';

export class Markup {
  constructor(readonly source: string) {}
}

type Part = Markup | string | number | false | null | undefined | readonly Part[];

/** Escapes every value that is not markup already. */
export function html(literals: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(String.raw({ raw: literals }, ...parts.map(sourceOf)));
}

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(sourceOf).join('');
  return escapeHtml(printable(`${part === 0 ? 0 : part || ''}`));
}
