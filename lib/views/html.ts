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

const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1c2230; --quiet: #5f6878; --line: #e0e3e9;
  --red: #c22f2f; --yellow: #996400; --green: #1a7a45; --blue: #2a62c9; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --ink: #e4e8ef; --quiet: #98a2b3; --line: #303746;
    --red: #ff8585; --yellow: #edba4f; --green: #5fd394; --blue: #82adff; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 62rem; margin: auto; padding: 2rem 1rem 4rem; }
h1 { margin: .2rem 0; font-size: 2rem; letter-spacing: -.02em; }
h2 { margin: 2rem 0 .6rem; font-size: 1.15rem; }
h3, p { margin: 0; overflow-wrap: anywhere; }
code, time { font: .85em ui-monospace, monospace; }
code { padding: .15em .4em; border-radius: 4px; background: var(--page); }
.quiet { color: var(--quiet); }
.card { margin-bottom: 1rem; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
article.card { padding: 1rem 1.2rem; }
.scroll { overflow-x: auto; }

.badge, .span, li { --tone: var(--quiet); }
.red, .needs-you, .escalated { --tone: var(--red); }
.yellow, .unknown, .recovering, .badge.waiting, .deferred, .retry-eligible, .settled, .checking { --tone: var(--yellow); }
.green, .done, .recovered, .completed, .verifying { --tone: var(--green); }
.relaunching { --tone: var(--blue); }
.badge, .banner { color: var(--tone); background: color-mix(in srgb, var(--tone) 12%, transparent); }
.badge { padding: .15em .7em; border-radius: 1em; font-size: .8rem; font-weight: 600; white-space: nowrap; }
.banner { margin-top: 1rem; padding: .7rem 1rem; border-radius: 8px; }

table { width: 100%; border-collapse: collapse; }
th, td { padding: .6rem .9rem; text-align: left; }
thead th { color: var(--quiet); font-size: .7rem; letter-spacing: .06em; }
tbody { border-top: 1px solid var(--line); }
.label { width: 0; white-space: nowrap; vertical-align: top; }
.why td { padding-top: 0; color: var(--quiet); }
.why p { max-width: calc(100vw - 4rem); }
.why p + p { margin-top: .3rem; color: var(--ink); }

.bar { display: flex; flex-wrap: wrap; align-items: flex-start; gap: .6rem 3px; margin: 1.1rem 0 .7rem; }
.bar > .badge { margin: -.3rem 0 0 .4rem; }
.span { flex: 1 0 8.5rem; color: var(--quiet); font-size: .8rem; }
.span b { color: var(--tone); }
.span div { position: relative; height: 12px; margin-bottom: .3rem; border-radius: 3px; background: var(--tone); }
.span.waiting div { background: var(--line); }
.span i { position: absolute; top: 1px; width: 10px; height: 10px; margin-left: -5px; border-radius: 50%; background: var(--quiet); }

ol { margin: .6rem 0 0 .3rem; padding: 0; border-left: 2px solid var(--line); list-style: none; font-size: .9rem; }
li { position: relative; display: grid; grid-template-columns: 4.6rem 6.6rem 1fr; align-items: baseline; padding: .15rem 0 .15rem 1rem; }
li::before { content: ""; position: absolute; top: .55rem; left: -6px; width: 10px; height: 10px; border-radius: 50%; background: var(--tone); }
li > b { color: var(--tone); font-weight: 600; }
time, summary, li details { color: var(--quiet); }
summary { cursor: pointer; }
@media (max-width: 40rem) { li > :last-child { grid-column: 1 / -1; } }
`;
