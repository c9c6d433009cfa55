import { type Clock, timestamp } from '../system/clock.ts';
import { messageOf, Refusal } from '../system/errors.ts';

/** Questions are put so that yes permits an effect. Anything else carries a stable code. */
export type Probe =
  | { readonly answer: 'yes'; readonly code: null; readonly reason: string }
  | { readonly answer: 'no' | 'unknown'; readonly code: string; readonly reason: string };

/** A probe as it goes into the evidence. */
export type Check = Probe & { readonly name: string; readonly at: string };

export type Obstacle = Exclude<Check, { answer: 'yes' }>;

export function yes(reason: string): Probe {
  return { answer: 'yes', code: null, reason };
}

export function no(code: string, reason: string): Probe {
  return { answer: 'no', code, reason };
}

export function unknown(code: string, reason: string): Probe {
  return { answer: 'unknown', code, reason };
}

/** Asks one question. A question that throws is answered unknown, under the refusal's code if it has one. */
export async function check(clock: Clock, name: string, ask: () => Probe | Promise<Probe>): Promise<Check> {
  try {
    return { name, ...(await ask()), at: timestamp(clock) };
  } catch (error) {
    const code = error instanceof Refusal ? error.code : `${name}-unknown`;
    return { name, ...unknown(code, messageOf(error)), at: timestamp(clock) };
  }
}

export function firstObstacle(checks: readonly Check[]): Obstacle | undefined {
  return checks.find((entry) => entry.answer !== 'yes');
}
