import type { Observation } from '../observe.ts';
import type { Incident, KindName } from '../records.schema.ts';
import { crashed } from './crashed.ts';
import type { IncidentKind, Symptom } from './kind.ts';
import { wedged } from './wedged.ts';

/** The first that a worker shows is the one that it has. */
const KINDS: Readonly<Record<KindName, IncidentKind>> = { crashed, wedged };

export function detect(seen: Observation): (Symptom & { readonly kind: KindName }) | undefined {
  if (seen.exemption) return undefined;
  for (const kind of Object.keys(KINDS) as KindName[]) {
    const symptom = KINDS[kind].detect(seen);
    if (symptom) return { ...symptom, kind };
  }
  return undefined;
}

/** Records of version 1 need not name a kind. */
export function kindOf({ kind = 'wedged' }: Pick<Incident, 'kind'>): IncidentKind {
  return KINDS[kind];
}
