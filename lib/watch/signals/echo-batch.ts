// Routine signals wait in state/.echo-batch for a couple of minutes, or for any other wake, and go out together.
import { basename } from 'node:path';
import { epochSeconds } from '../../system/clock.ts';
import { configLine } from '../../task/settings.ts';
import { logTriage } from '../logs.ts';
import { marker } from '../marker.ts';
import type { Finding, Watch } from '../watch.ts';
import { ruleForDropping } from './echo-drop.ts';
import { signalFinding } from './files.ts';

const BATCH = '.echo-batch';

/** In seconds; 0 when batching is off. A value out of range means the default, never off. */
export function echoWindow(watch: Watch): number {
  if (!watch.lineage.batchesEchoes) return 0;
  const given = (watch.env.FM_ECHO_BATCH_SECS || configLine(watch, 'wake-echo-batch'))?.trim() ?? '';
  if (/^(off|false|no|0)$/i.test(given)) return 0;
  return /^\d+$/.test(given) && Number(given) >= 60 && Number(given) <= 300 ? Number(given) : 120;
}

export function deferEchoes(watch: Watch, names: readonly string[]): void {
  const waiting = new Set(readBatch(watch).names);
  const rows = names
    .filter((name) => !waiting.has(name))
    .map((name) => `${epochSeconds(watch.clock)}\t${marker(watch, name).path}\n`);
  watch.disk.append(marker(watch, BATCH).path, rows.join(''), { durable: true });
  for (const name of names)
    logTriage(watch, `echo-batch defer rule=window window=${echoWindow(watch)}s file=${name}`);
}

export async function* observeEchoBatch(watch: Watch): AsyncGenerator<Finding> {
  const waited = epochSeconds(watch.clock) - readBatch(watch).opened;
  if (waited < 0 || waited >= echoWindow(watch)) yield* flushEchoes(watch);
}

export async function* flushEchoes(watch: Watch): AsyncGenerator<Finding> {
  const { names } = readBatch(watch);
  if (names.length === 0) return;
  const commit = (): void => marker(watch, BATCH).remove();
  const rule = echoWindow(watch) > 0 ? await ruleForDropping(watch, names) : undefined;
  if (rule === undefined) yield { ...signalFinding(watch, names), commit };
  else {
    for (const name of names) logTriage(watch, `echo-batch drop rule=${rule} file=${name}`);
    commit();
  }
}

function readBatch(watch: Watch): { opened: number; names: string[] } {
  const rows = [
    ...marker(watch, BATCH)
      .text()
      .matchAll(/^(.*)\t(.+)$/gm),
  ];
  return {
    opened: Number(rows[0]?.[1]) || 0,
    names: [...new Set(rows.map(([, , path = '']) => basename(path)))],
  };
}
