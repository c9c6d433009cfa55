import escapeHtml from 'escape-html';
import { formatBudget } from '../custody/budget.ts';
import { nextAction } from './next-action.ts';
import { describeRun } from './report.ts';
import type { Run } from './run.schema.ts';

const STYLE = `:root{color-scheme:light dark}body{font:15px/1.5 system-ui;max-width:60rem;margin:2rem auto;padding:0 1rem}
td,th{padding:.2rem 1rem .2rem 0;text-align:left;vertical-align:top}p,td{overflow-wrap:anywhere}td:first-child{white-space:nowrap}`;

/** A page that stands alone: it has no script, and loads nothing. */
export function renderPage(run: Run): string {
  const { episodes, stops, authorizations } = run.base_sync_recovery;
  const title = escapeHtml(`fm-base-sync: ${run.branch}`);
  return [
    '<!doctype html>',
    '<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
    `<title>${title}</title><style>${STYLE}</style><h1>${title}</h1>`,
    `<p><strong>${escapeHtml(nextAction(run))}</strong></p>`,
    table('Now', describeRun(run)),
    table(
      'Episodes',
      episodes.map((episode) => [`${episode.id}`, formatBudget(episode), episode.reason]),
    ),
    table(
      'Stops',
      stops.map(({ at, kind, detail }) => [at, kind, detail]),
    ),
    table(
      'Approvals',
      authorizations.map(({ at, consumed, invalidated }) => [
        at,
        invalidated ?? (consumed ? 'used' : 'pending'),
      ]),
    ),
    '</html>',
  ].join('\n');
}

function table(heading: string, rows: readonly string[][]): string {
  const cells = rows.map((row) => `<tr>${row.map((cell) => `<td>${escapeHtml(cell)}</td>`).join('')}</tr>`);
  return rows.length === 0 ? '' : `<h2>${heading}</h2><table>\n${cells.join('\n')}\n</table>`;
}
