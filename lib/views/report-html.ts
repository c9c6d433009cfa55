// The pages of `fm-custody report --html` and `fm-base-sync status --html`.

import { describeRun, nextAction, summarize } from '../base-sync/report.ts';
import type { Run } from '../base-sync/run.schema.ts';
import { formatBudget } from '../custody/budget.ts';
import { countOf, formatAge, localTime } from '../system/text.ts';
import type { TimelineEvent } from '../task/task.schema.ts';
import { html, type Markup, renderDocument } from './html.ts';
import { describeEvent, groupChecks, isPassedCheck, toneOf } from './log.ts';
import { describeResult } from './report.ts';
import { describeWatcher, watcherRemedy } from './status.ts';
import { COLUMNS, headline, NOTHING } from './status-table.ts';
import type { FleetReport, FleetStatus, FleetTask, IncidentStory, TaskResult } from './views.schema.ts';

export function renderPage({ at, fleet, results, incidents }: FleetReport): string {
  const { day, time } = localTime(at);
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const recovered = incidents.filter(({ outcome }) => outcome === 'recovered').length;
  const content = html`<header>
<p class="quiet">fm-custody report · ${fleet.home} · ${day} ${time} ${zone}</p>
<h1>${headline(fleet)}</h1>
<p>${countOf(incidents.length, 'incident')}, ${recovered} recovered · ${countOf(fleet.wakes, 'wake')} to read</p>
${drawWatcher(fleet)}
</header>
${fleet.tasks.length > 0 && drawTasks(fleet.tasks, results)}
<h2>Incidents</h2>
${incidents.length > 0 ? incidents.map(drawIncident) : html`<p class="quiet">There has been none.</p>`}`;
  return renderDocument(`${headline(fleet)} · fm-custody`, content);
}

function drawWatcher({ watcher }: FleetStatus): Markup {
  const remedy = watcherRemedy(watcher);
  const sentence = describeWatcher(watcher).replace(/^./, (first) => first.toUpperCase());
  return remedy
    ? html`<p class="banner red">${sentence}. Next: <code>${remedy}</code></p>`
    : html`<p class="quiet">${sentence}.</p>`;
}

function drawTasks(tasks: readonly FleetTask[], results: readonly TaskResult[]): Markup {
  const rows = tasks.map((task, index) => {
    const story = describeResult(results[index]).map((line) => html`<p class="quiet">${line}</p>`);
    const [name, state, ...cells] = COLUMNS.map(({ cell }) => cell({ ...task, host: null }));
    const next = task.next_action && html`<p><b>Next</b> <code>${task.next_action}</code></p>`;
    return html`<tbody>
<tr><th scope="row">${name}</th><td><span class="badge ${state}">${state?.replace('-', ' ')}</span></td>
${cells.map((cell) => (cell === NOTHING ? html`<td class="quiet">–</td>` : html`<td>${cell}</td>`))}</tr>
<tr class="why"><td colspan="${COLUMNS.length}">${task.why && html`<p>${task.why}</p>`}${next}${story}</td></tr>
</tbody>`;
  });
  const titles = COLUMNS.map(({ title }) => html`<th scope="col">${title}</th>`);
  return html`<h2>Tasks</h2><div class="card scroll"><table><thead><tr>${titles}</tr></thead>${rows}</table></div>`;
}

// One incident, drawn: a bar of where its time went, and under it each step.

interface Span {
  readonly stage: 'waiting' | 'checking' | 'relaunching' | 'verifying';
  readonly startMs: number;
  endMs: number;
  readonly ringsMs: number[];
}

/** These need nobody, so their steps start folded. */
const AT_REST = ['recovered', 'completed', 'cancelled'];

function drawIncident({ task, incident, outcome, events }: IncidentStory): Markup {
  const [first, last] = [events[0]?.at ?? '', events.at(-1)?.at ?? ''];
  const { day, time } = localTime(first);
  return html`<article class="card">
<h3>${task} <span class="badge ${outcome}">${outcome}</span></h3>
<p class="quiet">${day} ${time} to ${localTime(last).time} · ${incident}</p>
<p>${events.findLast(({ kind }) => kind === 'incident')?.text}</p>
<div class="bar">${spansOf(events).map(drawSpan)}<div class="badge ${outcome}">${outcome}</div></div>
<details ${!AT_REST.includes(outcome) && 'open'}><summary>Each step</summary><ol>${groupChecks(events).map(drawStep)}</ol></details>
</article>`;
}

function spansOf(events: readonly TimelineEvent[]): Span[] {
  const spans: Span[] = [];
  for (const event of events.filter(({ kind }) => kind !== 'notice')) {
    const atMs = Date.parse(event.at);
    const current = spans.at(-1);
    if (current) current.endMs = atMs;
    if (event.kind === 'ring' && event.result !== 'skipped') current?.ringsMs.push(atMs);
    const stage = stageFrom(event);
    if (stage && stage !== current?.stage) spans.push({ stage, startMs: atMs, endMs: atMs, ringsMs: [] });
  }
  return spans;
}

function stageFrom({ kind, result }: TimelineEvent): Span['stage'] | undefined {
  if (kind === 'instruction') return 'waiting';
  if (kind === 'incident') return 'checking';
  if (kind === 'phase') return result === 'bound' ? 'verifying' : 'relaunching';
  return undefined;
}

/** Widths follow the time, above a least one that keeps a second's work readable beside minutes of waiting. */
function drawSpan({ stage, startMs, endMs, ringsMs }: Span): Markup {
  const lengthMs = Math.max(1, endMs - startMs);
  const length = lengthMs < 10_000 ? `${(lengthMs / 1000).toFixed(1)}s` : formatAge(lengthMs / 1000);
  const rings = ringsMs.map(
    (atMs) => html`<i title="doorbell" style="left:${((atMs - startMs) / lengthMs) * 96 + 2}%"></i>`,
  );
  const label = ringsMs.length > 0 ? `${length}, ${countOf(ringsMs.length, 'ring')}` : length;
  return html`<div class="span ${stage}" style="flex-grow:${lengthMs}"><div>${rings}</div><b>${stage}</b> ${label}</div>`;
}

function drawStep(step: [TimelineEvent, ...TimelineEvent[]]): Markup {
  const [event] = step;
  const checks = step.map(({ text }) => html`<p>${text}</p>`);
  const body = isPassedCheck(event)
    ? html`<details><summary>${countOf(step.length, 'check')} passed</summary>${checks}</details>`
    : html`<p>${describeEvent(event)}</p>`;
  return html`<li class="${toneOf(event)}"><time>${localTime(event.at).time}</time><b>${event.kind}</b>${body}</li>`;
}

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
  return renderDocument(
    title,
    html`<h1>${title}</h1><p>${summarize(run)}</p><p><strong>${nextAction(run)}</strong></p>${drawn}`,
  );
}

function drawTable(heading: string, rows: readonly string[][]): Markup {
  const drawn = rows.map((row) => {
    const labels = row.slice(0, -1).map((label) => html`<td class="label quiet">${label}</td>`);
    return html`<tr>${labels}<td><p>${row.at(-1)}</p></td></tr>`;
  });
  return html`<h2>${heading}</h2><div class="card scroll"><table>${drawn}</table></div>`;
}
