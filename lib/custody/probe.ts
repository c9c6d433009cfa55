import { type Clock, timestamp } from '../system/clock.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { checkUnknown, type Reason } from '../system/reasons.ts';

/** Questions are put so that yes permits an effect. Anything else carries a stable code. */
export type Probe =
  | { readonly answer: 'yes'; readonly code: null; readonly reason: string }
  | { readonly answer: 'no' | 'unknown'; readonly code: Reason; readonly reason: string };

/** A probe as it goes into the evidence. */
export type Check = Probe & { readonly name: string; readonly at: string; readonly waived?: boolean };

export type Obstacle = Exclude<Check, { answer: 'yes' }>;

export function yes(reason: string): Probe {
  return { answer: 'yes', code: null, reason };
}

export function no(code: Reason, reason: string): Probe {
  return { answer: 'no', code, reason };
}

export function unknown(code: Reason, reason: string): Probe {
  return { answer: 'unknown', code, reason };
}

/** Asks one question. A question that throws is answered unknown, under the refusal's code if it has one. */
export async function check(clock: Clock, name: string, ask: () => Probe | Promise<Probe>): Promise<Check> {
  try {
    return { name, ...(await ask()), at: timestamp(clock) };
  } catch (error) {
    const code = error instanceof Refusal ? error.code : checkUnknown(name);
    return { name, ...unknown(code, messageOf(error)), at: timestamp(clock) };
  }
}

export function firstObstacle(checks: readonly Check[]): Obstacle | undefined {
  return checks.find((entry) => entry.answer !== 'yes');
}
