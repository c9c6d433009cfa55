import type { Observation } from '../observe.ts';
import type { Incident, KindName } from '../records.schema.ts';
import { crashed, rebooted } from './ended.ts';
import { frozen, hung } from './hung.ts';
import type { IncidentKind, RelaunchPolicy, Symptom } from './kind.ts';
import { contextFull, provider } from './provider.ts';
import { quiet, untidy } from './quiet.ts';
import { RELAUNCH } from './relaunch.ts';
import { asking, wedged } from './wedged.ts';

export interface Detection extends Symptom {
  readonly kind: KindName;
  /** The oldest instruction that waits. */
  readonly record: string | null;
  readonly dueInMs: number;
}

/** The first that a worker shows is the one that it has. */
const KINDS: Readonly<Record<KindName, IncidentKind>> = {
  rebooted,
  crashed,
  asking,
  provider,
  'context-full': contextFull,
  frozen,
  hung,
  wedged,
  quiet,
  untidy,
};

// Someone who has typed in a pane is taken to be there for this many nudges' worth of time.
const PRESENCE = 5;

export function detect(seen: Observation): Detection | undefined {
  if (seen.exemption && seen.exemption.code !== 'recovery-off') return undefined;
  // Where nothing else is remedied, nothing else may stand in the way of an instruction.
  const isStalled = !seen.isTended && seen.backlog?.step === 'unanswered';
  for (const kind of isStalled ? (['wedged'] as const) : (Object.keys(KINDS) as KindName[])) {
    const symptom = KINDS[kind].detect(seen);
    if (symptom) return schedule(seen, kind, symptom);
  }
  return undefined;
}

/** Records of version 1 need not name a kind. */
export function policyOf({ kind = 'wedged' }: Pick<Incident, 'kind'>): RelaunchPolicy {
  return KINDS[kind].relaunch ?? RELAUNCH;
}

function schedule(seen: Observation, kind: KindName, symptom: Symptom): Detection {
  const { agent, backlog, limits, nowMs, spell } = seen;
  const isStalled = backlog?.step === 'unanswered' || backlog?.step === 'gone';
  const mayAct =
    seen.exemption === undefined &&
    (seen.isTended || (isStalled && (kind === 'wedged' || kind === 'crashed')));
  const remedy = mayAct ? symptom.remedy : ({ step: 'none' } as const);
  const types = remedy.step === 'prompt' || remedy.step === 'interrupt';
  const leftAloneMs = types && agent.pane?.typedMs ? agent.pane.typedMs + PRESENCE * limits.nudgeMs : 0;
  const dueInMs = Math.max(
    0,
    (symptom.afterMs ?? 0) - (spell?.lastedMs ?? 0),
    Math.max(symptom.notBeforeMs ?? 0, leftAloneMs) - nowMs,
  );
  return { ...symptom, remedy, kind, record: backlog?.record.name ?? null, dueInMs };
}
