import type { Probe } from '../../custody/probe.ts';
import type { Cause } from '../../system/reasons.ts';
import type { Observation, Progress } from '../observe.ts';
import type { Incident } from '../records.schema.ts';

/** What shows that a worker has an incident. */
export interface Symptom {
  /** The instruction that it concerns. */
  readonly record: string;
  /** For the evidence. */
  readonly trigger: string;
  /** For the successor: what the earlier worker did. */
  readonly story: string;
}

/** One way in which a worker goes wrong. All of it is pure, and the driver does the rest. */
export interface IncidentKind {
  detect(seen: Observation): Symptom | undefined;
  /** No once the incident is over. */
  stillHolds(incident: Incident, seen: Observation): Probe;
  /** Whether the worker's own state permits a stop. It is asked again with the worker frozen. */
  mayStop(seen: Observation): Probe;
  /** What the relaunch has come to. */
  judge(incident: Incident, progress: Progress): Cause;
}
