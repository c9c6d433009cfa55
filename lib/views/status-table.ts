// The fleet's status as a table, for a terminal or a pipe.
import { formatBudget } from '../custody/budget.ts';
import { countOf, formatAge, oneLine } from '../system/text.ts';
import { type Page, paint, paragraph, type Tone } from './page.ts';
import { byUrgency, describeWatcher, watcherRemedy } from './status.ts';
import type { FleetStatus, FleetTask, HomeStatus } from './views.schema.ts';

interface Sized extends Column {
  readonly width: number;
}

export const TONES: Readonly<Record<Row['state'], Tone>> = {
  'needs-you': 'red',
  unknown: 'yellow',
  recovering: 'yellow',
  waiting: 'yellow',
  done: 'green',
  stopped: 'dim',
  ok: undefined,
};
const GAP = '  ';
const INDENT = '    ';
const MAX_NAME_WIDTH = 24;

/** On a terminal a task's story stands under its row. In a pipe it ends the row, so that grep finds it whole. */
export function renderStatus(sites: readonly HomeStatus[], page: Page): string {
  const rows = sites.flatMap(({ host, fleet }) => fleet?.tasks.map((task) => ({ ...task, host })) ?? []);
  const heading = sites.flatMap((site) => renderSite(site, page));
  if (rows.length === 0) return heading.join('\n');
  const render = page.width === Infinity ? renderFlat : renderFolded;
  return [...heading, '', ...render(rows.sort(byUrgency), page)].join('\n');
}

export function headline({ tasks }: FleetStatus): string {
  const count = (wanted: Row['state']): number => tasks.filter(({ state }) => state === wanted).length;
  const [needy, unknown] = [count('needs-you'), count('unknown')];
  if (tasks.length === 0) return 'no tasks yet';
  // While a task is unknown, nobody can say that none needs you.
  const needs = needy > 0 || unknown === 0 ? `${needy || 'none'} need${needy > 1 ? '' : 's'} you` : '';
  return [countOf(tasks.length, 'task'), needs, unknown > 0 && `${unknown} unknown`]
    .filter(Boolean)
    .join(', ');
}

export function renderSite({ host, fleet, problem }: HomeStatus, page: Page): string[] {
  if (fleet === null) return [paragraph(page, '', 0, `${host}: unknown, ${problem}`, 'red')];
  const remedy = watcherRemedy(fleet.watcher);
  const note = (text: string, tone?: Tone): string => paragraph(page, GAP, GAP.length, text, tone);
  return [
    paragraph(page, '', 0, `${host ?? fleet.home}: ${headline(fleet)}`, 'bold'),
    note(describeWatcher(fleet.watcher), remedy ? 'red' : 'dim'),
    ...(remedy ? [renderNext(page, GAP, host, remedy)] : []),
    ...(fleet.wakes > 0 ? [note(`${countOf(fleet.wakes, 'wake')} to read: fm-custody wakes`, 'dim')] : []),
  ];
}

function renderFlat(rows: readonly Row[]): string[] {
  const columns = measure(COLUMNS, rows);
  const story = ({ why, next_action: next }: Row): string =>
    next ? `${why}; next: ${next}` : why || NOTHING;
  return [
    `${titlesOf(columns)}${GAP}WHY`,
    ...rows.map((row) =>
      [...columns.map(({ cell, width }) => oneLine(cell(row)).padEnd(width)), oneLine(story(row))].join(GAP),
    ),
  ];
}

/** Columns for which there is no room move under the row. */
function renderFolded(rows: readonly Row[], page: Page): string[] {
  const isUsed = ({ title, cell }: Column): boolean =>
    !['SYNC', 'SWEEP'].includes(title) || rows.some((row) => cell(row) !== NOTHING);
  const columns = measure(COLUMNS.filter(isUsed), rows, MAX_NAME_WIDTH);
  const folded: Column[] = [];
  while (columns.length > 2 && titlesOf(columns).length > page.width) folded.unshift(...columns.splice(-1));
  const titles = paint(page, 'dim', titlesOf(columns).trimEnd());
  return [titles, ...rows.flatMap((row) => renderRow(row, columns, folded, page))];
}

function renderRow(row: Row, columns: readonly Sized[], folded: readonly Column[], page: Page): string[] {
  const cells = columns.map(({ title, cell, width }, index) => {
    const text = cell(row);
    const padding = text.length > width ? `\n${' '.repeat(width)}` : ' '.repeat(width - text.length);
    const tone = { TASK: 'bold' as const, STATE: TONES[row.state] }[title];
    return paint(page, tone, text) + (index === columns.length - 1 ? '' : padding);
  });
  const rest = folded.flatMap(({ title, cell }) =>
    cell(row) === NOTHING ? [] : `${title.toLowerCase()} ${cell(row)}`,
  );
  const { last_seen: last } = row;
  const deed =
    last &&
    (row.state === 'ok' || row.state === 'stopped') &&
    `${formatAge(last.seconds)} ago it ${last.what}`;
  const notes = [rest.join(', '), last?.what.endsWith(row.why) && deed ? '' : row.why, deed || ''].filter(
    Boolean,
  );
  return [
    cells.join(GAP),
    ...notes.map((note) => paragraph(page, INDENT, INDENT.length, note, row.next_action ? undefined : 'dim')),
    ...(row.next_action ? [renderNext(page, INDENT, row.host, row.next_action)] : []),
  ];
}

/** A command is never broken, so that it can be copied. */
function renderNext(page: Page, indent: string, host: string | null, action: string): string {
  const [first = '', ...later] = action.split(/(?<=, then:) /);
  const lines = [`next${host === null ? '' : ` on ${host}`}: ${first}`, ...later];
  const parts = indent.length + lines.join(' ').length > page.width ? lines : [lines.join(' ')];
  return parts.map((part) => indent + paint(page, 'cyan', part)).join(`\n${GAP}`);
}

function measure(columns: readonly Column[], rows: readonly Row[], maxWidth = Infinity): Sized[] {
  return columns.map((column) => {
    const lengths = rows.map((row) => column.cell(row).length).filter((length) => length <= maxWidth);
    return {
      ...column,
      width: lengths.reduce((most, length) => Math.max(most, length), column.title.length),
    };
  });
}

function titlesOf(columns: readonly Sized[]): string {
  return columns.map(({ title, width }) => title.padEnd(width)).join(GAP);
}

// The cells of the fleet's table. None holds a space, so that awk can pick them out.

interface Row extends FleetTask {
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
  { title: 'SEEN', cell: ({ last_seen: last }) => (last ? formatAge(last.seconds) : NOTHING) },
];

function agentCell({ worker }: Row): string {
  if (worker === null) return 'unknown';
  return worker.turn === 'unknown' ? worker.agent : worker.turn;
}

function syncCell({ base_sync: sync }: Row): string {
  if (sync === null) return NOTHING;
  return sync.used === null ? sync.status : `${sync.status}:${sync.used}/${sync.limit}`;
}
