import { proveAuthority } from '../claims/authority.ts';
import { timestamp } from '../system/clock.ts';
import { Refusal } from '../system/errors.ts';
import { localTime } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { openHome } from '../task/home.ts';
import { type WatchEvent, watchEventSchema } from '../watch/event.schema.ts';
import { runWatcher } from '../watch/run.ts';
import type { Mode } from '../watch/watch.ts';
import { chooseDuties } from './host.ts';
import { badOption } from './input.ts';
import { diagnose, print, printJson } from './output.ts';
import type { Program } from './verb.ts';
import { defineVerb } from './verb.ts';

/** These refusals stand as they are, with no prefix of ours, for the scripts that match them. */
const FIRSTMATE_LINES = [
  'caller-is-worker',
  'check-migration-blocked',
  'watcher-stuck',
  'downtime-unrecorded',
];

const watch = defineVerb({
  name: '',
  summary:
    'Wait until a task needs attention, print why, and exit. Meanwhile, ring doorbells, recover workers, follow branches and send alerts.',
  options: {
    follow: { type: 'flag', describe: 'Print each event and keep going, for a person or a service manager' },
    once: { type: 'flag', describe: 'Make one pass and exit, for cron; silent when nothing is due' },
  },
  examples: [
    ['fm-watch --follow', 'Supervise the crew from a terminal'],
    ['FM_POLL=5 fm-watch', 'Poll every 5 seconds instead of 15'],
  ],
  handlesSignals: () => true,
  async run({ options }, system): Promise<number> {
    if (options.follow && options.once) throw badOption('give --follow or --once, not both');
    const mode: Mode = options.follow ? 'follow' : options.once ? 'once' : 'block';
    const warn = (text: string): void => diagnose('warning', text);
    try {
      const context = openHome(system);
      const report = await reporterFor(context, mode, options.json);
      if (context.host.watcher) return await watchBeside(context, mode, report);
      const duties = await chooseDuties(context);
      const end = await runWatcher(context, { mode, duties, report, warn, stopped: whenStopped() });
      // Being stopped is how a follower ends. To FirstMate's callers it is a failure, since no reason was printed.
      if (end === 'stopped') process.exit(mode === 'follow' ? 0 : 1);
      return process.stdout.errored ? 1 : 0;
    } catch (error) {
      if (options.json || !(error instanceof Refusal && FIRSTMATE_LINES.includes(error.code))) throw error;
      process.stderr.write(`${error.message}\n`);
      return 1;
    }
  },
});

/** Beside a checkout's scripts only their watcher waits for wakes, and ours is the pass that recovers. */
async function watchBeside(
  context: Context,
  mode: Mode,
  report: (event: WatchEvent) => boolean,
): Promise<number> {
  const { stepAside } = await import('../firstmate/beside/step-aside.ts');
  const { text, isNews } = await stepAside(context);
  if (mode !== 'block') {
    const { runPass } = await import('../firstmate/beside/pass.ts');
    if (mode === 'follow') void whenStopped().then(() => process.exit(0));
    await runPass(context, proveAuthority(context), mode);
    return 0;
  }
  // Whoever armed us knows a watcher by its pid, which Node cannot pass on. They arm again after this line.
  if (isNews)
    return report({
      at: timestamp(context.clock),
      kind: 'check',
      reason: `check: ${text}`,
      key: null,
      seq: null,
    })
      ? 0
      : 1;
  return (await import('../firstmate/commands.ts')).handOver(context, 'fm-watch.sh', []);
}

/** FirstMate's lines for a program, and plain words for a person who follows on a terminal. */
async function reporterFor(
  context: Context,
  mode: Mode,
  json: boolean,
): Promise<(event: WatchEvent) => boolean> {
  const plain = mode === 'follow' && !json && process.stdout.isTTY && (await import('../views/wakes.ts'));
  if (plain)
    print(`Watching ${context.home.directory}. Ctrl-C ends the watching, and leaves the workers running.`);
  return (event) => {
    const { at, kind, key, reason } = event;
    if (json) printJson(watchEventSchema, event);
    else if (!plain || kind === 'already-running') print(reason);
    else
      print(
        `${localTime(at).time}  ${plain.describeNews(context, { kind, key: key ?? '', payload: reason })}`,
      );
    return !process.stdout.errored;
  };
}

/** A signal, or the reader of our output going away. */
function whenStopped(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGHUP', 'SIGINT', 'SIGTERM']) process.on(signal, () => resolve());
    process.stdout.on('error', () => resolve());
  });
}

export const WATCH: Program = { name: 'fm-watch', summary: watch.summary, verbs: [watch] };
