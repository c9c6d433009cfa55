// The verbs of fm-custody that show a crew.

import { Refusal } from '../system/errors.ts';
import { EXIT_CODES } from '../system/reasons.ts';
import type { System } from '../system/system.ts';
import { localTime } from '../system/text.ts';
import { type Context, openHome } from '../task/home.ts';
import { attachArguments, readPane } from '../task/pane.ts';
import type { Task } from '../task/task.ts';
import { acknowledgeWakes, lastWakeSeq, readWakes } from '../task/wake-queue.ts';
import type { Pane } from '../terminal/terminal.ts';
import { paint } from '../views/page.ts';
import { renderStatus } from '../views/status-table.ts';
import {
  diagnosisSchema,
  diffSchema,
  fleetStatusSchema,
  type HomeStatus,
  reportSchema,
  screenSchema,
} from '../views/views.schema.ts';
import { badOption, badUsage, parseAction, parseNumber } from './input.ts';
import { logSchema, wakesSchema } from './output.schema.ts';
import { pageOf, print, printJson, printPage, showProgress } from './output.ts';
import { openTask } from './target.ts';
import { defineVerb } from './verb.ts';

export const status = defineVerb({
  name: 'status',
  words: '[host..]',
  summary: 'Show every task, problems first, with what to type next. It changes nothing.',
  options: {
    watch: { type: 'flag', describe: 'Keep the view up to date until interrupted' },
    host: { type: 'list', describe: 'Add the fleet of [user@]host[:home], asked through ssh' },
    'ssh-config': { type: 'text', describe: 'Give ssh this configuration file' },
    timeout: { type: 'text', describe: 'Seconds after which a silent host is unknown (default 15)' },
  },
  examples: [
    ['fm-custody status --watch', 'A live view'],
    ['fm-custody status --host one two:~/crew', "Two other machines, and this one's home if FM_HOME is set"],
  ],
  handlesSignals: ({ options }) => options.watch,
  async run({ words, options }, system): Promise<void> {
    if (words.length > 0 && options.host.length === 0) {
      const remedy = `for one task run \`fm-control ${words[0]} status\`, and for a machine add --host`;
      throw badUsage(`status shows the whole fleet; ${remedy}`);
    }
    const hosts = [...new Set([...options.host, ...words])];
    const timeoutMs = parseNumber('timeout', options.timeout ?? '15') * 1000;
    const ask = async (host: string): Promise<HomeStatus> => {
      const remote = (await import('./remote.ts')).remoteFrom(system, host, options['ssh-config']);
      return (await import('../views/remote.ts')).askHost(system, remote, timeoutMs);
    };
    const look = async (): Promise<HomeStatus[]> => {
      const isLocalToo = hosts.length === 0 || system.env.FM_HOME || system.env.FM_CUSTODY_CHECKOUT;
      return (await Promise.all([isLocalToo ? lookHere(system) : [], ...hosts.map(ask)])).flat();
    };
    if (options.watch) {
      return followStatus(system, look, { json: options.json, everyMs: hosts.length > 0 ? 10_000 : 1000 });
    }
    if (hosts.length > 0) showProgress(() => `asking ${hosts.join(', ')}`);
    const sites = await look();
    if (options.json) return printJson(fleetStatusSchema, { sites });
    printPage(system, (page) => renderStatus(sites, page));
  },
});

async function lookHere(system: System): Promise<HomeStatus> {
  const { readFleetStatus } = await import('../views/status.ts');
  return { host: null, fleet: await readFleetStatus(openHome(system)), problem: null };
}

const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l';
const LEAVE_SCREEN = '\x1b[?25h\x1b[?1049l';

/** Redrawn in place on a terminal, and elsewhere printed again whenever it changes. */
async function followStatus(
  system: System,
  look: () => Promise<HomeStatus[]>,
  { json, everyMs }: { json: boolean; everyMs: number },
): Promise<void> {
  const { clock, env } = system;
  let sites = await look();
  const show =
    process.stdout.isTTY && env.TERM !== 'dumb' && !json
      ? await openScreen(system)
      : printChanges(system, json);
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

async function openScreen(system: System): Promise<(sites: HomeStatus[]) => void> {
  const { onExit } = await import('signal-exit');
  const { default: wrapAnsi } = await import('wrap-ansi');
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

// An age that ticks on is no news, nor is a deadline that each look works out a millisecond apart.
const TICKING = /seconds$|^until$/;

function printChanges(system: System, json: boolean): (sites: HomeStatus[]) => void {
  let last = '';
  return (sites) => {
    const news = JSON.stringify(sites, (key, value) => (TICKING.test(key) ? undefined : value));
    if (news === last) return;
    last = news;
    if (json) printJson(fleetStatusSchema, { sites });
    else printPage(system, (page) => `${renderStatus(sites, page)}\n`);
  };
}

export const log = defineVerb({
  name: 'log',
  words: '<id>',
  summary:
    "Show a task's timeline: what its worker reported, instructions, incidents and what was done about them.",
  options: { checks: { type: 'flag', describe: 'List each check that passed, too' } },
  async run({ words: [task = ''], options }, system): Promise<void> {
    const { foldChecks, readLog, renderLog } = await import('../views/log.ts');
    const { retired, events } = readLog(openHome(system), task);
    if (options.json) printJson(logSchema, { task, retired, events });
    else if (events.length === 0) print(`Nothing has been recorded for task ${task} yet.`);
    else printPage(system, (page) => renderLog(options.checks ? events : foldChecks(events), page));
  },
});

export const peek = defineVerb({
  name: 'peek',
  words: '<id>',
  summary: "Print a worker's screen. It changes nothing.",
  options: { lines: { type: 'text', describe: 'Add this many lines from above the screen' } },
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    const history = Math.floor(parseNumber('lines', options.lines ?? '0'));
    const screen = (await readPane(context, await requirePane(context, task), { history }))?.trimEnd() ?? '';
    if (options.json) printJson(screenSchema, { task: task.id, screen });
    else print(screen.replace(/\n{3,}/g, '\n\n'));
  },
});

export const attach = defineVerb({
  name: 'attach',
  needsTerminal: true,
  words: '<id>',
  summary: "Go to a worker's terminal, where you can type to it. In tmux, Ctrl-B and then D comes back.",
  async run({ words }, system): Promise<number> {
    const { context, task } = openTask(system, words);
    if (!process.stdin.isTTY)
      throw badUsage(`attach needs a terminal; \`fm-custody peek ${task.id}\` prints the screen`);
    const { runInForeground } = await import('../system/foreground.ts');
    return runInForeground(system, attachArguments(context, await requirePane(context, task)), () => {});
  },
});

async function requirePane(context: Context, task: Task): Promise<Pane> {
  const { pane, reason } = await (await import('../worker/agent.ts')).lookAtAgent(context, task);
  if (pane) return pane;
  throw new Refusal('window-missing', {
    problem: `task ${task.id} has no window to show: ${reason}`,
    remedy: `see \`fm-control ${task.id} status\``,
  });
}

export const diff = defineVerb({
  name: 'diff',
  words: '<id>',
  summary: "Show a task's commits and all that it has changed, committed or not. It changes nothing.",
  options: { stat: { type: 'flag', describe: 'List the files instead of their changes' } },
  async run({ words, options }, system): Promise<void> {
    const { readPatch, readWork, renderWork } = await import('../views/work.ts');
    const { context, task } = openTask(system, words);
    const work = await readWork(context, task);
    const patch = options.stat ? undefined : await readPatch(context, task, work);
    if (options.json) printJson(diffSchema, { task: task.id, ...work, patch: patch ?? null });
    else printPage(system, (page) => renderWork(work, patch, page));
  },
});

export const report = defineVerb({
  name: 'report',
  isForHome: true,
  summary: "Show each task's result, what went wrong on the way, and what was done about it.",
  options: { html: { type: 'flag', describe: 'Print one self-contained web page' } },
  examples: [['fm-custody report --html >crew.html', 'A page to open or pass on']],
  async run({ options }, system): Promise<void> {
    if (options.html && options.json) throw badOption('give --html or --json, not both');
    const { readReport, renderReport } = await import('../views/report.ts');
    const found = await readReport(openHome(system));
    if (options.json) printJson(reportSchema, found);
    else if (options.html) print((await import('../views/report-html.ts')).renderPage(found));
    else printPage(system, (page) => renderReport(found, page));
  },
});

export const wakes = defineVerb({
  name: 'wakes',
  isForHome: true,
  words: '[list|ack] [seq]',
  summary: 'Read what the watcher has found. A wake stays until it is acknowledged.',
  examples: [
    ['fm-custody wakes ack 12', 'Remove the wakes up to number 12; later ones stay'],
    ['fm-custody wakes ack', 'Print every wake, and remove those that were printed'],
  ],
  async run({ words: [action = 'list', given], options }, system): Promise<void> {
    const { describeNews, newsAmong, renderNews } = await import('../views/wakes.ts');
    const isAck = parseAction(action, ['list', 'ack']) === 'ack';
    const context = openHome(system);
    const queued = readWakes(context);
    const last = queued.reduce((most, { seq }) => Math.max(most, seq), 0);
    const through = given === undefined ? last : parseSeq(context, given);
    // Without a number, what goes is shown first, so that no wake is removed unseen.
    const news = isAck && given ? [] : newsAmong(queued);
    if (!options.json && news.length > 0) printPage(system, (page) => renderNews(context, news, page));
    const acknowledged =
      isAck && queued.length > 0 ? await acknowledgeWakes(context, ({ seq }) => seq <= through) : 0;
    if (options.json) {
      const shown = news.map((wake) => {
        const { seq, epoch, kind, key } = wake;
        return { seq, at: new Date(epoch * 1000).toJSON(), kind, key, text: describeNews(context, wake) };
      });
      printJson(wakesSchema, { wakes: shown, acknowledged });
    } else if (queued.length === 0) print('No wakes.');
    else
      print(
        isAck
          ? `Acknowledged through ${through}.`
          : `Once you have dealt with them: fm-custody wakes ack ${last}`,
      );
  },
});

function parseSeq(context: Context, given: string): number {
  if (/^\d+$/.test(given) && Number(given) <= lastWakeSeq(context)) return Number(given);
  const problem = `no wake has the number ${JSON.stringify(given)}`;
  throw new Refusal('bad-sequence', `${problem}; nothing was removed, \`fm-custody wakes\` lists them`);
}

export const doctor = defineVerb({
  name: 'doctor',
  isForHome: true,
  summary: 'Check the tools and the home, and give the fix for each fault. Exit 4 if there is a problem.',
  async run({ options }, system): Promise<number> {
    const { examineAll, renderFindings } = await import('../views/doctor.ts');
    const findings = await examineAll(system);
    if (options.json) printJson(diagnosisSchema, { findings });
    else printPage(system, (page) => renderFindings(findings, page));
    return findings.some(({ level }) => level === 'problem') ? EXIT_CODES.person : 0;
  },
});
