// The fleet, and the story of each of its incidents.

import { Readable } from 'node:stream';
import { incidentFile } from '../recovery/records.ts';
import { timestamp } from '../system/clock.ts';
import { messageOf } from '../system/errors.ts';
import { formatAge, localTime } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import type { TimelineEvent } from '../task/task.schema.ts';
import { loadRecord } from '../task/task.ts';
import { readTimeline } from '../task/timeline.ts';
import { isPassedCheck, renderLog } from './log.ts';
import { type Page, paint, paragraph, type Tone } from './page.ts';
import { byUrgency, readFleetStatus, unreadable } from './status.ts';
import { renderSite, TONES } from './status-table.ts';
import type { FleetReport, FleetTask, IncidentStory, TaskResult, Work } from './views.schema.ts';
import { describeWork, findMainLines, readWork } from './work.ts';

const AT_ONCE = 4;

export async function readReport(context: Context): Promise<FleetReport> {
  const fleet = await readFleetStatus(context);
  const stories: IncidentStory[] = [];
  const timelines = new Map<string, TimelineEvent[]>();
  const tasks = fleet.tasks.map((row) => {
    const { task } = row;
    const recordOf = (incident: string): string | undefined =>
      incidentFile(context, task, incident).readIfSound()?.record ?? undefined;
    try {
      const events = readTimeline(context, task);
      timelines.set(task, events);
      stories.push(...tellStories(task, events, recordOf));
      return row;
    } catch (error) {
      return unreadable(task, `its timeline cannot be read: ${messageOf(error)}`);
    }
  });
  const endOf = ({ events }: IncidentStory): number => Date.parse(events.at(-1)?.at ?? '');
  const mainLines = new Map<string, Promise<string[]>>();
  const workOf = async (id: string): Promise<Work> => {
    const task = loadRecord(context, id);
    if (!mainLines.has(task.project)) mainLines.set(task.project, findMainLines(context, task.project));
    return readWork(context, task, mainLines.get(task.project));
  };
  const resultOf = async ({ task, worker }: FleetTask): Promise<TaskResult> => ({
    task,
    // A worktree that git cannot read has no diff to show, and its status says why.
    work: worker && (await workOf(task).catch(() => null)),
    ...findSetbacks(timelines.get(task) ?? []),
  });
  const results = await Readable.from(tasks.sort(byUrgency))
    .map(resultOf, { concurrency: AT_ONCE })
    .toArray();
  return {
    at: timestamp(context.clock),
    fleet: { ...fleet, tasks },
    results,
    incidents: stories.sort((one, other) => endOf(other) - endOf(one)),
  };
}

/** A setback lasts from the worker's last sign of work until its prompt, or until its successor runs. */
function findSetbacks(events: readonly TimelineEvent[]): Pick<TaskResult, 'setbacks' | 'lost_seconds'> {
  const setbacks: (TaskResult['setbacks'][number] & { code: string | undefined })[] = [];
  let [lostMs, countedToMs] = [0, 0];
  for (const event of events.filter(({ kind }) => kind === 'incident' || kind === 'remedy')) {
    const { at, code, incident, stillMs = 0, text } = event;
    const sequel = events.filter((other) => incident !== undefined && other.incident === incident);
    const bound = sequel.findLast(({ result }) => result === 'bound');
    const remedy = event.result === 'interrupt' ? 'interrupted' : 'prompted';
    const done = incident ? `${bound ? 'relaunched, ' : ''}${outcomeOf(sequel)}` : remedy;
    const endMs = Date.parse((bound ?? event).at);
    lostMs += Math.max(0, endMs - Math.max(countedToMs, Date.parse(at) - stillMs));
    countedToMs = Math.max(countedToMs, endMs);
    const last = setbacks.at(-1);
    if (incident || last === undefined || last.code !== code)
      setbacks.push({ at, what: text, done, times: 1, code });
    else if (last.done === done) last.times++;
  }
  return {
    setbacks: setbacks.map(({ code: _, ...setback }) => setback),
    lost_seconds: Math.round(lostMs / 1000),
  };
}

export function describeResult(result: TaskResult | undefined): string[] {
  const { work, setbacks = [], lost_seconds: lost = 0 } = result ?? {};
  const figures = [work && describeWork(work), setbacks.length > 0 && `${formatAge(lost)} lost`]
    .filter(Boolean)
    .join('; ');
  const lines = setbacks.map(
    ({ at, what, done, times }) =>
      `${localTime(at).time} ${what} → ${done}${times > 1 ? ` ${times} times` : ''}`,
  );
  return [figures, ...lines].filter(Boolean);
}

/** An incident's story begins with its instruction and the rings for it, which do not yet know of the incident. */
export function tellStories(
  task: string,
  events: readonly TimelineEvent[],
  recordOf: (incident: string) => string | undefined,
): IncidentStory[] {
  const stories = new Map<string, TimelineEvent[]>();
  const instructions = new Map<string | undefined, TimelineEvent>();
  let rings: TimelineEvent[] = [];
  for (const event of events) {
    const { kind, incident, record } = event;
    if (kind === 'instruction') instructions.set(record, event);
    if (kind === 'ring') rings.push(event);
    // An alert about anything else carries an id of its own.
    if (incident === undefined || (kind === 'notice' && !stories.has(incident))) continue;
    if (!stories.has(incident)) {
      const sent = instructions.get(recordOf(incident));
      stories.set(incident, sent ? [sent, ...rings.filter(({ at }) => at >= sent.at)] : []);
      rings = [];
    }
    stories.get(incident)?.push(event);
  }
  return [...stories].map(([incident, told]) => ({ task, incident, outcome: outcomeOf(told), events: told }));
}

function outcomeOf(events: readonly TimelineEvent[]): string {
  return events.findLast(({ kind }) => kind === 'outcome')?.result ?? 'open';
}

/** Each task's result comes first. The checks that passed are left to `log`. */
export function renderReport({ fleet, results, incidents }: FleetReport, page: Page): string {
  const note = (text: string, tone?: Tone): string => paragraph(page, '  ', 4, text, tone);
  const tasks = fleet.tasks.map(({ task, state, why, next_action: next }, index) =>
    [
      `${paint(page, 'bold', task)}: ${paint(page, TONES[state], state)}`,
      ...(why ? [note(why)] : []),
      ...describeResult(results[index]).map((line) => note(line, 'dim')),
      ...(next ? [`  ${paint(page, 'cyan', `next: ${next}`)}`] : []),
    ].join('\n'),
  );
  const stories = incidents.map(({ task, incident, outcome, events }) => {
    const shown = events.filter((event) => !isPassedCheck(event));
    return `${paint(page, 'bold', `${task}: ${outcome} (${incident})`)}\n${renderLog(shown, page)}`;
  });
  const heading = renderSite({ host: null, fleet, problem: null }, page).join('\n');
  return [heading, ...tasks, ...(stories.length > 0 ? stories : ['There has been no incident.'])].join(
    '\n\n',
  );
}
