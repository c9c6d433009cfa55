import { basename, join } from 'node:path';
import { findHarness } from '../agents/table.ts';
import { proveAuthority, refuseGateAgent } from '../claims/authority.ts';
import { formatBudget } from '../custody/budget.ts';
import { listPending } from '../inbox/records.ts';
import { interruptWorker } from '../lifecycle/interrupt.ts';
import { exitWorker, warningsOf } from '../lifecycle/relaunch/by-hand.ts';
import { borrowControlLock, type Precondition, requireStalledOn } from '../lifecycle/relaunch/preflight.ts';
import { EFFORTS } from '../lifecycle/spawn/profile.ts';
import { MAX_NOTE_BYTES, relaunchByHand } from '../recovery/manual.ts';
import { observe } from '../recovery/observe.ts';
import { previewRecovery, recoverTask } from '../recovery/recover.ts';
import { summarize } from '../recovery/summary.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { listPaths } from '../system/git-status.ts';
import { DISPOSITIONS } from '../system/reasons.ts';
import type { System } from '../system/system.ts';
import { oneLine } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { openHome } from '../task/home.ts';
import type { Task } from '../task/task.ts';
import { hasKnownTerminal, isWorkerHere } from '../task/task.ts';
import { readTaskStatus, unreadable } from '../views/status.ts';
import type { Activity } from '../worker/activity.ts';
import { lookAtAgent } from '../worker/agent.ts';
import type { Other } from '../worker/record.schema.ts';
import { updateWorkerRecord } from '../worker/record.ts';
import { describeOthers, tellOfOthers } from '../worker/stop.ts';
import { type CheckoutCommands, findNamedTask, route } from './host.ts';
import { badOption, readInput } from './input.ts';
import { type TaskStatus, taskStatusSchema } from './output.schema.ts';
import { diagnose, print, printJson, printResult, showProgress } from './output.ts';
import { changeTask, openTask, showTaskProgress, warnOfDialog } from './target.ts';
import type { CommandLine, Program } from './verb.ts';
import { type Arguments, defineVerb } from './verb.ts';

/** FirstMate's control verbs exit 2 for a missing id or verb, and 1 for every other refusal but its two guards. */
const CONTROL_EXIT_CODES = { 'bad-usage': 2, usage: 1, refused: 1, later: 1, person: 1 };

const status = defineVerb({
  name: 'status',
  words: '<id>',
  summary: "Show a task's state, agent, instructions, recovery, base sync and sweep. It changes nothing.",
  async run({ words, options }, system): Promise<void> {
    const { context, task } = openTask(system, words);
    const seen = observe(context, task, await lookAtAgent(context, task));
    const row = await readTaskStatus(context, seen).catch((error) => unreadable(task.id, messageOf(error)));
    const { state, why, next_action, until, worker, base_sync, pr_sweep } = row;
    const verdict = { state, why, next_action, ...(until && { until }) };
    const activity = seen.agent.state === 'alive' ? showActivity(seen.activity) : null;
    printSummary(
      { ...(worker ?? summarize(context, seen)), verdict, activity, base_sync, pr_sweep },
      options.json,
    );
  },
});

function showActivity(activity: Activity): NonNullable<TaskStatus['activity']> {
  const { state, reason, sideWork, calledMs, movedMs, ending, question, session } = activity;
  const time = (ms: number | undefined): string | null => (ms ? new Date(ms).toISOString() : null);
  return {
    turn: state,
    reason,
    side_work: sideWork ?? null,
    model_called_at: time(calledMs),
    moved_at: time(movedMs),
    last_turn: ending ? { why: ending.why, text: ending.text ?? null, code: ending.code ?? null } : null,
    question: question ?? null,
    session: session ? { id: session.id, log: session.log ?? null } : null,
  };
}

function printSummary(summary: TaskStatus, json: boolean): void {
  if (json) printJson(taskStatusSchema, summary);
  else
    print(
      rowsOf(summary)
        .map(([label, text]) => `${label.padEnd(12)} ${oneLine(text)}`)
        .join('\n'),
    );
}

function rowsOf(summary: TaskStatus): [label: string, text: string][] {
  const { agent, turn, pending, disposition, reason, detail, attempts, evidence, checks = [] } = summary;
  const activity = turn === 'unknown' ? '' : `, ${turn}`;
  const outcomes = attempts.length === 0 ? '' : ` (${attempts.map(({ outcome }) => outcome).join(', ')})`;
  const rows: [string, string | null][] = [
    [
      'state',
      summary.verdict ? [summary.verdict.state, summary.verdict.why].filter(Boolean).join(': ') : null,
    ],
    ['task', summary.task],
    ['agent', `${agent}${activity} (${summary.agent_detail})`],
    ['pending', listPaths(pending) || 'none'],
    ...checks.map(({ name, answer, reason: why }): [string, string] => [
      'check',
      `${name}: ${answer}, ${why}`,
    ]),
    ['disposition', `${disposition} (${reason}): ${detail}`],
    ['attempts', `${formatBudget(summary.budget)}${outcomes}`],
    ['evidence', evidence],
    ['base sync', summary.base_sync ? `${summary.base_sync.status}: ${summary.base_sync.next_action}` : null],
    ['pr sweep', summary.pr_sweep ? `${summary.pr_sweep.phase}: ${summary.pr_sweep.resume}` : null],
    ['next', summary.next_action],
  ];
  return rows.filter((row): row is [string, string] => row[1] !== null);
}

const interrupt = defineVerb({
  name: 'interrupt',
  words: '<id>',
  summary: "Press the agent's interrupt key, and leave it running.",
  exitCodes: CONTROL_EXIT_CODES,
  run: ({ words, options }, system) =>
    changeTask(system, words, 'control', async (context, task) => {
      const cancel = await interruptWorker(context, task);
      const { id, backend } = task;
      printResult(options.json, 'interrupt-delivered', id, {
        harness: agentName(context, task),
        backend,
        verified: 'agent-alive',
        cancel,
      });
    }),
});

const exit = defineVerb({
  name: 'exit',
  words: '<id>',
  summary: 'End the agent and everything it started. The window and the work stay.',
  exitCodes: CONTROL_EXIT_CODES,
  run: ({ words, options }, system) =>
    changeTask(system, words, 'control', async (context, task) => {
      const { id, backend, window, worktree } = task;
      showProgress(() => `ending the worker of ${id}`);
      const { result, others, doubt } = await exitWorker(context, id);
      if (doubt) diagnose('warning', doubt);
      printResult(options.json, result, id, {
        harness: agentName(context, task),
        backend,
        endpoint: window,
        worktree,
        ...nameOthers(options.json, others),
      });
    }),
});

/** Scripts parse the result line, so without `--json` these go beside it. */
function nameOthers(json: boolean, others: readonly Other[] | undefined): Record<string, string> {
  if (json) return describeOthers(others);
  for (const text of tellOfOthers(others)) diagnose('notice', text);
  return {};
}

/** As in FirstMate, a result line names the agent whose keys were used: `claude` for a `claude-beta`. */
function agentName(context: Context, { harness }: Task): string {
  return findHarness(context, harness)?.name ?? harness;
}

const RELAUNCH_OPTIONS = {
  note: { type: 'text', describe: 'What the next worker should know; added to the brief' },
  'note-file': { type: 'text', isFile: true, describe: 'The same from a file, or - for stdin' },
  resume: { type: 'flag', describe: "Give the next worker this one's conversation, if it can be resumed" },
  harness: { type: 'text', describe: 'Switch to another agent' },
  model: { type: 'text', describe: 'Switch to another model' },
  effort: { type: 'text', describe: 'Switch to another effort', choices: EFFORTS },
  'new-environment': {
    type: 'flag',
    describe: "Give it this shell's account and variables, not the spawn's",
  },
  backend: { type: 'text', describe: "Refuse unless this is the task's backend" },
  'lock-preheld': { type: 'flag', describe: "The calling process holds the task's control lock" },
  'stall-record': {
    type: 'text',
    describe: 'With --lock-preheld: exit 3 unless this is the oldest waiting instruction',
  },
} as const;

const relaunch = defineVerb({
  name: 'relaunch',
  words: '<id>',
  summary: 'Replace the worker in the same worktree, keeping all of its work.',
  options: RELAUNCH_OPTIONS,
  examples: [
    ['fm-control login relaunch --note "Only the docs are left"', 'Start a fresh worker'],
    ['fm-control login relaunch --resume', 'Restart it with its conversation'],
  ],
  exitCodes: { ...CONTROL_EXIT_CODES, 'record-resolved': 3 },
  run: ({ words, options }, system) =>
    changeTask(system, words, 'relaunch', async (context, task) => {
      const note = await readNote(context, options.note, options['note-file']);
      const precondition = readConditions(context, task, options);
      showTaskProgress(context, task.id, `relaunching ${task.id}`);
      const { from, to, checks, dialog, family } = await relaunchByHand(
        context,
        task.id,
        { ...options, newEnvironment: options['new-environment'] },
        note,
        precondition,
      );
      for (const warning of warningsOf(checks)) diagnose('warning', warning);
      if (options.resume && !to.profile.resumes)
        diagnose('warning', 'the conversation could not be resumed, so the worker starts from its brief');
      warnOfDialog(task, dialog);
      const { harness, model, effort } = to.profile;
      const place = { backend: task.backend, endpoint: task.window, worktree: task.worktree };
      printResult(options.json, 'relaunched', task.id, {
        harness,
        from: from.harness,
        model,
        effort,
        ...place,
        ...nameOthers(options.json, family.others),
      });
    }),
});

function readConditions(
  context: Context,
  { id, backend }: Task,
  options: Arguments<typeof RELAUNCH_OPTIONS>['options'],
): Precondition | undefined {
  const { 'lock-preheld': isPreheld, 'stall-record': record } = options;
  if (options.backend !== undefined && options.backend.toLowerCase() !== backend)
    throw badOption(`task ${id} is on ${backend}, and a relaunch cannot move it`);
  if (record !== undefined && !isPreheld) throw badOption('--stall-record needs --lock-preheld');
  if (isPreheld && !borrowControlLock(context, id)) {
    const problem = `--lock-preheld was given, but the calling process does not hold the control lock of ${id}`;
    throw new Refusal('lock-not-held', `${problem}; nothing was changed`);
  }
  return record === undefined ? undefined : requireStalledOn(context, record);
}

async function readNote(
  context: Context,
  text: string | undefined,
  file: string | undefined,
): Promise<string> {
  if (text !== undefined && file !== undefined) throw badOption('give --note or --note-file, not both');
  const note = (
    file === undefined ? (text ?? '') : await readInput(context, file, 'note', MAX_NOTE_BYTES)
  ).trim();
  // FirstMate's own relaunch insists on a note.
  const isOptional = (text ?? file) === undefined && context.host.upkeep === undefined;
  if (note !== '' || isOptional) return note;
  throw new Refusal(
    'note-missing',
    'a relaunch needs --note or --note-file, with text for the next worker; nothing was changed',
  );
}

const recover = defineVerb({
  name: 'recover',
  words: '<id>',
  summary:
    'Take any step of recovery that is due: prompt, interrupt or replace the worker. Safe at any time.',
  options: {
    'dry-run': {
      type: 'flag',
      describe: 'Take no step. If a relaunch is due, show each check with its answer',
    },
    wait: { type: 'flag', describe: 'Stay until the successor has been judged' },
    'on-behalf': { type: 'text', describe: 'Set by fm-watch, to hand on its authority' },
  },
  async run({ words, options }, system): Promise<number> {
    await refuseGateAgent(system);
    const { context, task } = openTask(system, words);
    showTaskProgress(context, task.id, `recovering ${task.id}`);
    const authority = proveAuthority(context, options['on-behalf']);
    const summary = options['dry-run']
      ? await previewRecovery(context, task, authority)
      : await recoverTask(context, task.id, authority, options.wait);
    printSummary(summary, options.json);
    return DISPOSITIONS[summary.disposition];
  },
});

type Verdict = readonly [verdict: 'recovered' | 'deferred' | 'escalate', detail: string];

const UNDER_WAY = ['verifying', 'deferred', 'retry-eligible'];

const stallHook = defineVerb({
  name: 'stall-hook',
  words: '<id> <record> [trigger]',
  summary: "Recover, and answer as FirstMate's fm-stall-recovery.sh does. Its shim runs this.",
  async run({ words, options }, system): Promise<number | undefined> {
    const theirs = await handOverStall(system, words).catch(() => undefined);
    if (theirs !== undefined) return theirs;
    const [verdict, detail] = await judge(system, words).catch(
      (error): Verdict => ['escalate', messageOf(error)],
    );
    if (options.json) printResult(true, verdict, words[0] ?? '', { detail });
    else print(`verdict=${verdict} detail=${oneLine(detail)}`);
    return 0;
  },
});

/** Only a task that we do not support goes on to their script, never one that we refused, deferred or exhausted. */
async function handOverStall(system: System, words: readonly string[]): Promise<number | undefined> {
  const context = openHome(system);
  const task = context.home.checkout && findNamedTask(context, words[0]);
  if (!task || (context.host.relaunch ? isWorkerHere(task) && !task.damage : hasKnownTerminal(task)))
    return undefined;
  const script = 'fm-stall-recovery.sh';
  if (!context.disk.stat(join(context.home.checkout ?? '', 'bin', script))) return undefined;
  return (await import('../firstmate/commands.ts')).handOver(context, script, words);
}

/** Any verdict but `escalate` silences the caller's wake, so only this record's own incident can give one. */
async function judge(system: System, words: readonly string[]): Promise<Verdict> {
  await refuseGateAgent(system);
  const { context, task } = openTask(system, words);
  const record = basename(words[1] ?? '');
  if (!listPending(context, task.id).some(({ name }) => name === record))
    return ['recovered', `${record} is no longer waiting`];
  const authority = proveAuthority(context, undefined);
  const { incident, disposition, reason, detail } = await recoverTask(context, task.id, authority, false);
  const isUnderWay = incident?.record === record && UNDER_WAY.includes(disposition);
  const isTended =
    context.host.watcher &&
    (await (await import('../firstmate/beside/pass.ts')).takeOn(context, task, authority));
  return [
    isUnderWay || (isTended && disposition !== 'escalated') ? 'deferred' : 'escalate',
    `${reason}: ${detail}`,
  ];
}

const FIRSTMATE_VERBS = ['interrupt', 'exit', 'relaunch'];

function routeControl(system: System, line: CommandLine): Promise<number | undefined> {
  const { argv, verb } = line;
  return route(system, 'fm-control.sh', line, (context, checkout) => {
    // As in FirstMate, the same id may be another task in another home, so control has no default one.
    if (!system.env.FM_HOME && argv.length > 1 && verb?.name !== 'stall-hook') {
      const reason = 'fm-control refuses to resolve a task without an explicit firstmate home';
      throw new Refusal('home-not-set', `FM_HOME is not set; ${reason}`, 'fault');
    }
    if (verb === undefined) return argv.length < 2;
    if (context.host.relaunch) return isOursBeside(context, checkout, line);
    return !FIRSTMATE_VERBS.includes(verb.name) || isNative(context, checkout, line);
  });
}

/** Their `exit` leaves no sign that it was meant, so we note it on its way to them. */
function isOursBeside(context: Context, checkout: CheckoutCommands, { verb, words }: CommandLine): boolean {
  const task = verb === exit && findNamedTask(context, words[0]);
  if (task && isWorkerHere(task)) updateWorkerRecord(context, task, { exited: true });
  const name = verb?.name ?? '';
  return (
    !FIRSTMATE_VERBS.includes(name) && !(context.env.FM_CUSTODY_ASKING && checkout.hasVerb(context, name))
  );
}

function isNative(
  context: Context,
  checkout: CheckoutCommands,
  { verb, words, options, problem }: CommandLine,
): boolean | Promise<boolean> {
  if (problem || words.length !== 1) return false;
  const task = findNamedTask(context, words[0]);
  if (task === undefined) return true;
  return verb === relaunch
    ? checkout.isNativeRelaunch(context, task, options.harness as string | undefined)
    : checkout.isNativeTask(context, task);
}

export const CONTROL: Program = {
  name: 'fm-control',
  summary: "Inspect, interrupt, stop, replace or recover a task's worker.",
  idFirst: true,
  verbs: [status, interrupt, exit, relaunch, recover, stallHook],
  route: routeControl,
};
