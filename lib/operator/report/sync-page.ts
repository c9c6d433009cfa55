import { describeRun, nextAction } from '../../base-sync/report.ts';
import type { Run } from '../../base-sync/run.schema.ts';
import { formatBudget } from '../../custody/budget.ts';
import { html, type Markup } from '../markup.ts';
import { renderDocument } from './document.ts';

export function renderSyncPage(run: Run): string {
  const { episodes, stops, authorizations } = run.base_sync_recovery;
  const title = `fm-base-sync: ${run.branch}`;
  const tables = {
    Now: describeRun(run),
    Episodes: episodes.map((episode) => [`${episode.id}`, formatBudget(episode), episode.reason]),
    Stops: stops.map(({ at, kind, detail }) => [at, kind, detail]),
    Approvals: authorizations.map(({ at, consumed, invalidated }) => [
      at,
      invalidated ?? (consumed ? 'used' : 'pending'),
    ]),
  };
  const drawn = Object.entries(tables).map(([heading, rows]) => rows.length > 0 && drawTable(heading, rows));
  return renderDocument(title, html`<h1>${title}</h1><p><strong>${nextAction(run)}</strong></p>${drawn}`);
}

function drawTable(heading: string, rows: readonly string[][]): Markup {
  const drawn = rows.map((row) => {
    const labels = row.slice(0, -1).map((label) => html`<td class="label quiet">${label}</td>`);
    return html`<tr>${labels}<td><p>${row.at(-1)}</p></td></tr>`;
  });
  return html`<h2>${heading}</h2><div class="card scroll"><table>${drawn}</table></div>`;
}
