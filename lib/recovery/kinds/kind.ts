import type { Probe } from '../../custody/probe.ts';
import type { Cause, Reason } from '../../system/reasons.ts';
import type { Observation } from '../observe.ts';
import type { Progress } from '../progress.ts';
import type { Incident } from '../records.schema.ts';

/** From the cheapest to the dearest. */
export type Remedy =
  /** Only a person can help. */
  | { readonly step: 'none' }
  /** Its work is looked at, and nothing else. */
  | { readonly step: 'review' }
  | { readonly step: 'prompt'; readonly text: string }
  | { readonly step: 'interrupt' }
  /** `story` tells the successor what the earlier worker did. */
  | { readonly step: 'relaunch'; readonly story: string };

/** What shows that a worker has an incident, and what is to be done when. */
export interface Symptom {
  readonly code: Reason;
  readonly trigger: string;
  readonly remedy: Remedy;
  /** How long things have to stay as they are first, in time awake. */
  readonly afterMs?: number;
  /** A wall time before which nothing is done. */
  readonly notBeforeMs?: number | undefined;
  /** The wait starts again if the worker's tools have computed or transferred anything meanwhile. */
  readonly heedsTools?: boolean;
  /** A person has to hear of it now, though the remedy goes on. */
  readonly isUrgent?: boolean;
}

/** One way in which a worker goes wrong. All of it is pure, and the driver does the rest. */
export interface IncidentKind {
  detect(seen: Observation): Symptom | undefined;
  /** For a kind whose remedy can be a relaunch. */
  readonly relaunch?: RelaunchPolicy;
}

export interface RelaunchPolicy {
  readonly cost: 'attempt' | 'none';
  /** The successor must not have the old conversation. */
  readonly startsFresh?: boolean;
  /** What a screen that changes means. By default, that the worker is at work. */
  readonly movingScreen?: Cause;
  /** No once the incident is over. */
  stillHolds(incident: Incident, seen: Observation): Probe;
  /** Whether the worker's own state permits a stop. It is asked again with the worker frozen. */
  mayStop(seen: Observation): Probe;
  /** What the relaunch has come to. */
  judge(incident: Incident, progress: Progress): Cause;
}
