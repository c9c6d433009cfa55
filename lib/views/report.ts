// The fleet, and the story of each of its incidents.
import { incidentFile } from '../recovery/records.ts';
import { timestamp } from '../system/clock.ts';
import { messageOf } from '../system/errors.ts';
import type { Context } from '../task/home.ts';
import type { TimelineEvent } from '../task/task.schema.ts';
import { readTimeline } from '../task/timeline.ts';
import { isPassedCheck, renderLog } from './log.ts';
import { type Page, paint } from './page.ts';
import { byUrgency, readFleetStatus, unreadable } from './status.ts';
import { renderStatus } from './status-table.ts';
import type { FleetReport, IncidentStory } from './views.schema.ts';

export async function readReport(context: Context): Promise<FleetReport> {
  const fleet = await readFleetStatus(context);
  const stories: IncidentStory[] = [];
  const tasks = fleet.tasks.map((row) => {
    const { task } = row;
    const recordOf = (incident: string): string | undefined =>
      incidentFile(context, task, incident).readIfSound()?.record ?? undefined;
    try {
      stories.push(...tellStories(task, readTimeline(context, task), recordOf));
      return row;
    } catch (error) {
      return unreadable(task, `its timeline cannot be read: ${messageOf(error)}`);
    }
  });
  const endOf = ({ events }: IncidentStory): number => Date.parse(events.at(-1)?.at ?? '');
  return {
    at: timestamp(context.clock),
    fleet: { ...fleet, tasks: tasks.sort(byUrgency) },
    incidents: stories.sort((one, other) => endOf(other) - endOf(one)),
  };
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
    if (incident === undefined) continue;
    if (!stories.has(incident)) {
      const sent = instructions.get(recordOf(incident));
      stories.set(incident, sent ? [sent, ...rings.filter(({ at }) => at >= sent.at)] : []);
      rings = [];
    }
    stories.get(incident)?.push(event);
  }
  return [...stories].map(([incident, told]) => {
    const outcome = told.findLast(({ kind }) => kind === 'outcome')?.result ?? 'open';
    return { task, incident, outcome, events: told };
  });
}

/** The checks that passed are left to `log`. */
export function renderReport({ fleet, incidents }: FleetReport, page: Page): string {
  const stories = incidents.map(({ task, incident, outcome, events }) => {
    const shown = events.filter((event) => !isPassedCheck(event));
    return `${paint(page, 'bold', `${task}: ${outcome} (${incident})`)}\n${renderLog(shown, page)}`;
  });
  const status = renderStatus([{ host: null, fleet, problem: null }], page);
  return [status, ...(stories.length > 0 ? stories : ['There has been no incident.'])].join('\n\n');
}
