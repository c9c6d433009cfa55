// FirstMate has two lineages: kunchenguid's (upstream), and dnth's fork, which has many more rules and duties.

import type { Context, Home } from '../task/home.ts';
import { readSibling } from './scripts.ts';

const forks = new WeakMap<Home, boolean>();

/** Reads the checkout once for each home. */
export function isFork(context: Context): boolean {
  const answer = forks.get(context.home) ?? detectFork(context);
  forks.set(context.home, answer);
  return answer;
}

export function lineageOf(context: Context): { turnEndPerGeneration: boolean } {
  return { turnEndPerGeneration: isFork(context) };
}

/** The wake library reads the markers that we write, so the functions that it defines decide their form. */
function detectFork(context: Context): boolean {
  const library = readSibling(context, 'fm-wake-lib.sh');
  const defines = (name: string): boolean => library.includes(`${name}()`);
  if (defines('fm_wake_signal_seen_current')) return false;
  return defines('fm_wake_status_seen_commit') || defines('fm_wake_turnend_marker_is_stale');
}
