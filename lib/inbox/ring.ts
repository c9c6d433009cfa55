import type { Receipt } from './native-doorbell.ts';

export interface Ring {
  /**
   * `rang` proves that the doorbell went out, not that a turn began. `behind-turn` went out while the screen
   * showed a turn or could not be read, and may wait. `skipped` is never the worker's fault.
   */
  readonly outcome: 'rang' | 'behind-turn' | 'skipped';
  /** What a native doorbell answered. A paste has no receipt. */
  readonly receipt?: Receipt['receipt'];
  readonly detail: string;
}

export function skipped(detail: string): Ring {
  return { outcome: 'skipped', detail };
}
