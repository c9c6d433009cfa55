// One incident, drawn: a bar of where its time went, and under it each step.
import type { TimelineEvent } from '../../task/task.schema.ts';
import { countOf, formatAge, localTime } from '../format.ts';
import { describeEvent, isPassedCheck, toneOf } from '../log.ts';
import { html, type Markup } from '../markup.ts';
import type { Story } from './report.schema.ts';

interface Span {
  readonly stage: 'waiting' | 'checking' | 'relaunching' | 'verifying';
  readonly startMs: number;
  endMs: number;
  readonly ringsMs: number[];
}

/** These need nobody, so their steps start folded. */
const AT_REST = ['recovered', 'completed', 'cancelled'];

export function drawIncident({ task, incident, outcome, events }: Story): Markup {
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
    if (event.kind === 'ring' && !event.text.startsWith('skipped')) current?.ringsMs.push(atMs);
    const stage = stageFrom(event);
    if (stage && stage !== current?.stage) spans.push({ stage, startMs: atMs, endMs: atMs, ringsMs: [] });
  }
  return spans;
}

function stageFrom({ kind, text }: TimelineEvent): Span['stage'] | undefined {
  if (kind === 'instruction') return 'waiting';
  if (kind === 'incident') return 'checking';
  if (kind === 'phase') return text === 'bound' ? 'verifying' : 'relaunching';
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

/** Checks that passed one after another are one step. */
function groupChecks(events: readonly TimelineEvent[]): [TimelineEvent, ...TimelineEvent[]][] {
  const steps: [TimelineEvent, ...TimelineEvent[]][] = [];
  for (const event of events) {
    const step = steps.at(-1);
    if (step && isPassedCheck(step[0]) && isPassedCheck(event)) step.push(event);
    else steps.push([event]);
  }
  return steps;
}

function drawStep(step: [TimelineEvent, ...TimelineEvent[]]): Markup {
  const [event] = step;
  const checks = step.map(({ text }) => html`<p>${text}</p>`);
  const body = isPassedCheck(event)
    ? html`<details><summary>${countOf(step.length, 'check')} passed</summary>${checks}</details>`
    : html`<p>${describeEvent(event)}</p>`;
  return html`<li class="${toneOf(event)}"><time>${localTime(event.at).time}</time><b>${event.kind}</b>${body}</li>`;
}
