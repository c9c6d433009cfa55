// Reads a plan and holds it against the frozen feedback. Each complaint names the item and field at fault.
import { checkValue } from '../custody/schema.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { listPaths } from '../system/git-status.ts';
import type { Item } from './feedback.schema.ts';
import { isOpenThread } from './items.ts';
import { type Plan, planSchema } from './plan.schema.ts';

type Entry = Plan['ledger'][number];

const MAX_NOTE_BYTES = 2048;

export function parsePlan(text: string, items: readonly Item[]): Plan {
  const document = parseDocument(text);
  const parsed = checkValue(planSchema, document);
  if (parsed.problem !== undefined) throw badPlan(nameEntry(parsed.problem, document));
  const plan = parsed.value;

  const waiting = new Map(items.map((item) => [item.id, item]));
  for (const [index, entry] of plan.ledger.entries()) {
    const item = waiting.get(entry.id);
    const absence = (): string =>
      items.some(({ id }) => id === entry.id)
        ? 'id is in the ledger twice'
        : 'id is not in the frozen feedback';
    const problem = item === undefined ? absence() : checkEntry(entry, item);
    if (problem !== undefined) throw badPlan(`item ${entry.id}: /ledger/${index}/${problem}`);
    waiting.delete(entry.id);
  }
  const missing = [...waiting.values()].map(({ id, kind }) => `${id} (${kind})`);
  if (missing.length > 0) throw badPlan(`/ledger has no entry for ${listPaths(missing, 20)}`);
  return plan;
}

export function badPlan(problem: string): Refusal {
  return new Refusal('bad-plan', `the plan was not saved: ${problem}`, 'usage');
}

function parseDocument(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw badPlan(`it is not JSON: ${messageOf(error)}`);
  }
}

function nameEntry(problem: string, document: unknown): string {
  const index = /^\/ledger\/(\d+)/.exec(problem)?.[1];
  const id = index === undefined ? undefined : (document as Plan).ledger[Number(index)]?.id;
  return typeof id === 'string' ? `item ${id}: ${problem}` : problem;
}

function checkEntry({ kind, disposition, note = '' }: Entry, item: Item): string | undefined {
  if (kind !== item.kind) return `kind must be ${item.kind}`;
  if (Buffer.byteLength(note) > MAX_NOTE_BYTES) return `note must be at most ${MAX_NOTE_BYTES} bytes`;
  if (/\p{Cc}/u.test(note)) return 'note must be one line, without control characters';
  if (disposition === 'non-actionable' && isOpenThread(item) && note.trim() === '')
    return 'note is needed, because it is the reply to this non-actionable thread';
  return undefined;
}
