// The files of state/<id>.recovery/ that are recovery's own.
import { RecordFile } from '../custody/record.ts';
import { sha256 } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import {
  type Incident,
  type IncidentRecord,
  incidentSchema,
  type Look,
  lookSchema,
  type Snapshot,
  type Standing,
  snapshotSchema,
  standingSchema,
} from './records.schema.ts';

/** A function of task, generation and record alone, so that racing detectors agree on it. */
export function incidentFor({ id, generation }: Task, record: string): Incident {
  return { id: `inc-${sha256(`${id}\n${generation}\n${record}`).slice(0, 12)}`, generation, record };
}

export function incidentFile(
  { disk, home }: Context,
  id: string,
  incident: string,
): RecordFile<IncidentRecord> {
  return new RecordFile(
    disk,
    taskPath(home, id, 'recovery', 'incidents', `${incident}.json`),
    incidentSchema,
  );
}

export function snapshotFile({ disk, home }: Context, id: string, snapshot: string): RecordFile<Snapshot> {
  return new RecordFile(
    disk,
    taskPath(home, id, 'recovery', 'snapshots', `${snapshot}.json`),
    snapshotSchema,
  );
}

export function standingFile({ disk, home }: Context, id: string): RecordFile<Standing> {
  return new RecordFile(disk, taskPath(home, id, 'recovery', 'standing.json'), standingSchema);
}

export function lookFile({ disk, home }: Context, id: string): RecordFile<Look> {
  return new RecordFile(disk, taskPath(home, id, 'recovery', 'look.json'), lookSchema, { durable: false });
}

export function evidencePath({ home }: Context, id: string, incident: string): string {
  return taskPath(home, id, 'recovery', 'evidence', `${incident}.md`);
}
