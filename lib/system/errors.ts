import { type Reason, type RefusalKind, rowOf } from './reasons.ts';

/** An expected "no", with a stable code. Its message says what changed, if anything, and what to run next. */
export class Refusal extends Error {
  constructor(
    readonly code: Reason,
    message: string,
    readonly kind: RefusalKind = rowOf(code).exit,
  ) {
    super(message);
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
