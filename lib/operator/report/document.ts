import { html, Markup } from '../markup.ts';
import { STYLE } from './style.ts';

/** A page that loads nothing and runs nothing. */
export function renderDocument(title: string, content: Markup): string {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Markup(STYLE)}</style>
<main>
${content}
</main>
</html>`.source;
}
