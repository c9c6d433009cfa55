import { countOf, localTime } from '../format.ts';
import { html, type Markup } from '../markup.ts';
import { COLUMNS, NOTHING } from '../status/columns.ts';
import type { Fleet, FleetTask } from '../status/fleet.schema.ts';
import { headline } from '../status/render.ts';
import { describeWatcher, watcherRemedy } from '../status/watcher.ts';
import { renderDocument } from './document.ts';
import { drawIncident } from './incident.ts';
import type { Report } from './report.schema.ts';

export function renderPage({ at, fleet, incidents }: Report): string {
  const { day, time } = localTime(at);
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const recovered = incidents.filter(({ outcome }) => outcome === 'recovered').length;
  const content = html`<header>
<p class="quiet">fm-custody report · ${fleet.home} · ${day} ${time} ${zone}</p>
<h1>${headline(fleet)}</h1>
<p>${countOf(incidents.length, 'incident')}, ${recovered} recovered · ${countOf(fleet.wakes, 'wake')} to read</p>
${drawWatcher(fleet)}
</header>
${fleet.tasks.length > 0 && drawTasks(fleet.tasks)}
<h2>Incidents</h2>
${incidents.length > 0 ? incidents.map(drawIncident) : html`<p class="quiet">There has been none.</p>`}`;
  return renderDocument(`${headline(fleet)} · fm-custody`, content);
}

function drawWatcher({ watcher }: Fleet): Markup {
  const remedy = watcherRemedy(watcher);
  const sentence = describeWatcher(watcher).replace(/^./, (first) => first.toUpperCase());
  return remedy
    ? html`<p class="banner red">${sentence}. Next: <code>${remedy}</code></p>`
    : html`<p class="quiet">${sentence}.</p>`;
}

function drawTasks(tasks: readonly FleetTask[]): Markup {
  const rows = tasks.map((task) => {
    const [name, state, ...cells] = COLUMNS.map(({ cell }) => cell({ ...task, host: null }));
    const next = task.next_action && html`<p><b>Next</b> <code>${task.next_action}</code></p>`;
    return html`<tbody>
<tr><th scope="row">${name}</th><td><span class="badge ${state}">${state?.replace('-', ' ')}</span></td>
${cells.map((cell) => (cell === NOTHING ? html`<td class="quiet">–</td>` : html`<td>${cell}</td>`))}</tr>
${task.why && html`<tr class="why"><td colspan="${COLUMNS.length}"><p>${task.why}</p>${next}</td></tr>`}
</tbody>`;
  });
  const titles = COLUMNS.map(({ title }) => html`<th scope="col">${title}</th>`);
  return html`<h2>Tasks</h2><div class="card scroll"><table><thead><tr>${titles}</tr></thead>${rows}</table></div>`;
}
