import { type Reason, type RefusalKind, rowOf } from './reasons.ts';

/** A message in two parts, for a reader that shows them apart. */
export interface Advice {
  readonly problem: string;
  readonly remedy: string;
}

/** An expected "no", with a stable code. Its message says what changed, if anything, and what to run next. */
export class Refusal extends Error {
  readonly advice: Advice | undefined;

  constructor(
    readonly code: Reason,
    message: string | Advice,
    readonly kind: RefusalKind = rowOf(code).exit,
  ) {
    super(typeof message === 'string' ? message : `${message.problem}; ${message.remedy}`);
    this.advice = typeof message === 'string' ? undefined : message;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}

/** Runs a system call, and answers undefined if it fails with one of the given codes. */
export function unless<T>(codes: string[], call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  }
}
