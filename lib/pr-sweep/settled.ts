// What finished sweeps leave behind, so that the next round starts only for something new.
import type { Desk } from './desk.ts';
import type { Item, Snapshot } from './feedback.schema.ts';
import type { Settled } from './invocation.schema.ts';
import { digestOf, isOpenThread, listItems } from './items.ts';
import { idsOfBlocked } from './projection.ts';
import type { SweepRecord } from './record.schema.ts';

export function readSettled({ files }: Pick<Desk, 'files'>): Settled {
  return files.settled.read() ?? { version: 1, items: [], imports: [], importing: null };
}

/** A thread that someone has reopened is unsettled again. */
export function findUnsettled(desk: Desk, snapshot: Snapshot): Item[] {
  const settled = new Set(readSettled(desk).items);
  return listItems(snapshot).filter((item) => isOpenThread(item) || !settled.has(digestOf(item)));
}

export function markSettled(desk: Desk, { feedback, ledger }: SweepRecord): void {
  const blocked = idsOfBlocked(ledger ?? []);
  const items = listItems(feedback.snapshot).filter(({ id }) => !blocked.has(id));
  desk.files.settled.write({ ...completeImport(readSettled(desk)), items: items.map(digestOf) });
}

/** An import that was killed after making its record is completed before that record goes. */
export function completeImport(settled: Settled): Settled {
  const { imports, importing } = settled;
  return importing === null ? settled : { ...settled, imports: [...imports, importing], importing: null };
}
