// `status --watch`: redrawn in place on a terminal, and elsewhere printed again whenever it changes.
import { onExit } from 'signal-exit';
import wrapAnsi from 'wrap-ansi';
import type { System } from '../../system/system.ts';
import { localTime, paint } from '../../views/page.ts';
import { renderStatus } from '../../views/status-table.ts';
import { fleetStatusSchema, type Site } from '../../views/views.schema.ts';
import { printJson } from '../output.ts';
import { pageOf, printPage } from './page.ts';

const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l';
const LEAVE_SCREEN = '\x1b[?25h\x1b[?1049l';

export async function followStatus(
  system: System,
  look: () => Promise<Site[]>,
  { json, everyMs }: { json: boolean; everyMs: number },
): Promise<void> {
  const { clock, env } = system;
  let sites = await look();
  const show =
    process.stdout.isTTY && env.TERM !== 'dumb' && !json ? openScreen(system) : printChanges(system, json);
  let hasReader = true;
  process.stdout.once('error', () => {
    hasReader = false;
  });
  process.stdout.on('resize', () => show(sites));
  while (hasReader) {
    show(sites);
    await clock.sleep(everyMs);
    sites = await look();
  }
}

function openScreen(system: System): (sites: Site[]) => void {
  process.stdout.write(ENTER_SCREEN);
  onExit(() => void process.stdout.write(LEAVE_SCREEN));
  return (sites) => {
    const page = pageOf(system);
    const room = Math.max(1, (process.stdout.rows || 24) - 2);
    const lines = renderStatus(sites, page).split('\n');
    const exact = { hard: true, trim: false, wordWrap: false };
    const shown = wrapAnsi(lines.slice(0, room + 1).join('\n'), page.width, exact).split('\n');
    const more = shown.length > room ? 'more below, ' : '';
    const footer = paint(page, 'dim', `${localTime(system.clock.now()).time}, ${more}Ctrl-C ends`);
    process.stdout.write(
      `\x1b[H${[...shown.slice(0, room), '', footer].map((line) => `\x1b[2K${line}`).join('\n')}\x1b[J`,
    );
  };
}

function printChanges(system: System, json: boolean): (sites: Site[]) => void {
  let last = '';
  return (sites) => {
    // An age that ticks on is no news.
    const news = JSON.stringify(sites, (key, value) => (key.endsWith('_seconds') ? undefined : value));
    if (news === last) return;
    last = news;
    if (json) printJson(fleetStatusSchema, { sites });
    else printPage(system, (page) => `${renderStatus(sites, page)}\n`);
  };
}
