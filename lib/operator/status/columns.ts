// The cells of the fleet's table. None holds a space, so that awk can pick them out.
import { formatBudget } from '../../custody/budget.ts';
import { formatAge } from '../format.ts';
import type { FleetTask } from './fleet.schema.ts';

export interface Row extends FleetTask {
  readonly host: string | null;
}

export interface Column {
  readonly title: string;
  cell(row: Row): string;
}

export const NOTHING = '-';

export const COLUMNS: readonly Column[] = [
  {
    title: 'TASK',
    cell: ({ host, task }) => (host === null ? task : `${host.replace(/:[^\]]*$/, '')}:${task}`),
  },
  { title: 'STATE', cell: ({ state }) => state },
  { title: 'AGENT', cell: agentCell },
  { title: 'PENDING', cell: ({ worker }) => `${worker?.pending.length || NOTHING}` },
  { title: 'AGE', cell: ({ pending_seconds: age }) => (age === null ? NOTHING : formatAge(age)) },
  { title: 'RECOVERY', cell: ({ worker }) => worker?.disposition.replace('none', NOTHING) ?? NOTHING },
  { title: 'TRIES', cell: ({ worker }) => (worker ? formatBudget(worker.budget) : NOTHING) },
  { title: 'SYNC', cell: syncCell },
  { title: 'SWEEP', cell: ({ pr_sweep: sweep }) => sweep?.phase ?? NOTHING },
];

function agentCell({ worker }: Row): string {
  if (worker === null) return 'unknown';
  return worker.turn === 'unknown' ? worker.agent : worker.turn;
}

function syncCell({ base_sync: sync }: Row): string {
  if (sync === null) return NOTHING;
  return sync.used === null ? sync.status : `${sync.status}:${sync.used}/${sync.limit}`;
}
