// One incarnation of a worker, as the task record states it.

import { busySource, findHarness, OPTION_KEYS, PROCESS_KEYS } from '../../agents/table.ts';
import { epochSeconds } from '../../system/clock.ts';
import type { Context } from '../../task/home.ts';
import { type Meta, metaLines, metaValue } from '../../task/meta.ts';
import type { Profile } from '../../worker/record.schema.ts';

export interface Generation {
  readonly id: string;
  /** Null for an agent that gives no turn signal. */
  readonly busy: string | null;
  readonly profile: Profile;
}

// These describe one process, so a relaunch drops them all. Every other line is the task's, and survives.
const GENERATION_KEY =
  /^(harness|model|effort|spawn_gen|busy_gen|control_relaunch_tx|traceparent|(crew|secondmate)_(model_source|fallback_reason))$/;
const LEADING_KEYS = ['window', 'endpoint_task_id', 'worktree', 'project', 'kind', 'mode', 'yolo', 'tasktmp'];

export function newGeneration(context: Context, profile: Profile): Generation {
  const mint = (prefix: string): string =>
    `${prefix}${epochSeconds(context.clock)}.${context.processes.self}.${Math.floor(context.random() * 32768)}`;
  const hasSignals = busySource(findHarness(context, profile.harness)) !== undefined;
  return { id: mint('s'), busy: hasSignals ? mint('g') : null, profile };
}

/**
 * The record with its process keys rotated. The other lines keep their bytes and their order, and the new
 * ones go near the top, because FirstMate's merge poll rejects a record with an unknown key after `pr=`.
 */
export function withGeneration(meta: Meta, { id, busy, profile }: Generation, tx?: string): Meta {
  const { harness, model, effort, identity = {} } = profile;
  const changesAgent = harness !== metaValue(meta, 'harness');
  const isReplaced = (key: string): boolean =>
    isProcessKey(key) || Object.hasOwn(identity, key) || (changesAgent && OPTION_KEYS.includes(key));
  const kept = meta.filter(({ key }) => !isReplaced(key));
  const fresh = metaLines({
    harness,
    model,
    effort,
    busy_gen: busy ?? undefined,
    spawn_gen: id,
    control_relaunch_tx: tx,
    ...identity,
  });
  const firstOther = kept.findIndex(({ key }) => !LEADING_KEYS.includes(key));
  return kept.toSpliced(firstOther < 0 ? kept.length : firstOther, 0, ...fresh);
}

export function isProcessKey(key: string): boolean {
  return GENERATION_KEY.test(key) || PROCESS_KEYS.includes(key);
}
