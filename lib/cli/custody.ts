// fm-custody, and those of its verbs that work on one task.

import { basename } from 'node:path';
import { openWorkplace, withWorkplace } from '../branch/workplace.ts';
import { proveAuthority, refuseGateAgent, withLeaseGuard } from '../claims/authority.ts';
import { observe } from '../recovery/observe.ts';
import { Refusal } from '../system/errors.ts';
import { runInForeground } from '../system/foreground.ts';
import type { System } from '../system/system.ts';
import { oneLine } from '../system/text.ts';
import { followReportSchema } from '../task/following.schema.ts';
import { NOT_YET_SEEN, summarizeFollowing } from '../task/following.ts';
import { type Context, openHome } from '../task/home.ts';
import { metaValue } from '../task/meta.ts';
import { isLocalWorker, listTaskIds, loadRecord, loadTask, soundTask } from '../task/task.ts';
import { lookAtAgent, observeAgent, takeSnapshot } from '../worker/agent.ts';
import { beside, install, uninstall } from './custody-install.ts';
import { completion, demo, gateHook, init, notify, service } from './custody-setup.ts';
import { attach, diff, doctor, log, peek, report, status, wakes } from './custody-views.ts';
import { badUsage, parseAction, parseNumber } from './input.ts';
import { holdResultSchema, metaSchema, type Resumed, resumedSchema, retireSchema } from './output.schema.ts';
import { diagnose, endProgress, print, printJson, showProgress } from './output.ts';
import { changeTask, warnOfDialog } from './target.ts';
import type { Program } from './verb.ts';
import { defineVerb } from './verb.ts';

const retire = defineVerb({
  name: 'retire',
  words: '<id>',
  summary: 'End a task whose work has landed: remove its worker, window, worktree and branch.',
  options: {
    'keep-unlanded': {
      type: 'flag',
      describe: 'Retire it with commits that have not landed, and keep those under a ref',
    },
  },
  async run({ words, options }, system): Promise<void> {
    const { retireSpawn, retireTask } = await import('../lifecycle/retire/retire.ts');
    const [id = ''] = words;
    await refuseGateAgent(system);
    showProgress(() => `retiring ${id}`);
    const {
      archive,
      kept,
      windowProblem,
      others = [],
    } = (await retireSpawn(openHome(system), id)) ??
    (await changeTask(system, words, 'control', (context, task) =>
      retireTask(context, task, { keepUnlanded: options['keep-unlanded'] }),
    ));
    if (windowProblem) diagnose('warning', `its window may still be open: ${windowProblem}`);
    if (options.json)
      return printJson(retireSchema, {
        task: id,
        archive,
        kept: kept.refs,
        set_aside: kept.paths,
        ...(others.length > 0 && { processes: [...others] }),
      });
    print(`Retired ${id}. Its records are in ${archive}`);
    const { tellOfOthers } = await import('../worker/stop.ts');
    for (const text of tellOfOthers(others)) diagnose('notice', text);
    for (const ref of kept.refs) print(`Its original commits stay reachable at ${ref}`);
    for (const path of kept.paths.slice(0, 20)) print(`Kept ${path}`);
    if (kept.paths.length > 20) print(`Kept ${kept.paths.length - 20} more beside them`);
  },
});

const meta = defineVerb({
  name: 'meta',
  words: '<get|set|validate> <id> [key..]',
  summary: "Read, change or check a task's record, safely beside a relaunch.",
  examples: [
    ['fm-custody meta get login worktree', 'One line for each key, empty if it is absent'],
    ['fm-custody meta set login owner=ana due=fri', 'Both or neither; every other line stays as it is'],
    ['fm-custody meta validate login', 'Exit 3, with the cause, if it is damaged'],
  ],
  async run({ words: [given = '', id = '', ...rest], options }, system): Promise<void> {
    const action = parseAction(given, ['get', 'set', 'validate']);
    if (action === 'set' ? rest.length === 0 : action === 'validate' && rest.length > 0)
      throw badUsage('usage: fm-custody meta set <id> <key=value..>, or validate <id>');
    const context = openHome(system);
    let task = loadRecord(context, id);
    if (action === 'set') {
      const { setValues } = await import('../lifecycle/assignments.ts');
      await refuseGateAgent(system);
      task = await withLeaseGuard(context, id, 'control', () => setValues(context, id, rest));
    }
    const asked = action === 'get' ? rest.map((key) => key.trim().toLowerCase()) : [];
    const values = new Map(
      task.meta.flatMap(({ key, value }) => (key === '' ? [] : [[key, value] as const])),
    );
    const shown =
      asked.length > 0 ? asked.map((key) => [key, metaValue(task.meta, key)] as const) : [...values];
    if (options.json) printJson(metaSchema, { task: id, values: Object.fromEntries(shown) });
    else if (action === 'get')
      print(shown.map((entry) => (asked.length > 0 ? entry[1] : entry.join('='))).join('\n'));
  },
});

const hold = defineVerb({
  name: 'hold',
  words: '<id> -- <command..>',
  summary: "Run a command with a task's custody: recovery, doorbells, base sync and sweeps wait meanwhile.",
  options: {
    wait: { type: 'text', describe: 'Seconds to wait for another holder before exit 75 (default 60)' },
  },
  examples: [
    ['fm-custody hold fix-login -- ./migrate.sh', "Exits with the script's own code"],
    ['fm-custody hold fix-login --wait 0 -- make backup', 'Gives up at once if the task is busy'],
  ],
  async run({ words: [task = '', ...command], options }, system) {
    const waitMs = parseNumber('wait', options.wait ?? '60') * 1000;
    // The arguments stay out of the record, as they may hold secrets.
    const purpose = `fm-custody hold (${basename(command[0] ?? '')})`;
    const place = await openWorkplace(system, { task });
    showProgress(() => `waiting for the custody of ${task}`);
    const code = await withWorkplace(place, { purpose, waitMs }, (track) => {
      endProgress();
      return runInForeground(system, command, track);
    });
    if (options.json) printJson(holdResultSchema, { task, exit_code: code });
    return code;
  },
});

const follow = defineVerb({
  name: 'follow',
  summary: 'Look after each followed task once, as the watcher does every minute, and say how it stands.',
  options: { 'on-behalf': { type: 'text', describe: 'Set by fm-watch, to hand on its authority' } },
  async run({ options }, system): Promise<void> {
    await refuseGateAgent(system);
    const context = openHome(system);
    const authority = proveAuthority(context, options['on-behalf']);
    if (authority.proof.answer !== 'yes') throw new Refusal(authority.proof.code, authority.proof.reason);
    const { followTasks, listFollowed } = await import('../follow/pass.ts');
    showProgress(() => 'following');
    await followTasks(context, authority);
    const tasks = listFollowed(context).map((task) => ({
      task: task.id,
      ...(summarizeFollowing(context, task) ?? NOT_YET_SEEN),
    }));
    if (options.json) return printJson(followReportSchema, { tasks });
    for (const { task, why, next_action, withheld } of tasks) {
      print(oneLine(`${task}: ${why}${next_action ? `; next: ${next_action}` : ''}`));
      for (const url of withheld) print(`  from someone without write access: ${oneLine(url)}`);
    }
    if (tasks.length === 0) print('No task is followed. `fm-spawn --follow` starts one that is.');
  },
});

const AT_ONCE = 4;

type Outcome = Resumed['tasks'][number];

const resume = defineVerb({
  name: 'resume',
  words: '[id..]',
  summary:
    'Bring back every unfinished worker that is not running, or the named ones, with its conversation if it can be resumed.',
  async run({ words, options }, system): Promise<number> {
    await refuseGateAgent(system);
    const context = openHome(system);
    for (const id of words) loadTask(context, id);
    const queue = words.length > 0 ? [...new Set(words)] : await listNotRunning(context);
    const tasks: Outcome[] = [];
    showProgress(() => `resuming workers, ${queue.length} still to look at`);
    const work = async (): Promise<void> => {
      for (let id = queue.shift(); id !== undefined; id = queue.shift()) {
        const outcome = await resumeTask(system, id, words.length > 0);
        if (outcome === undefined) continue;
        tasks.push(outcome);
        if (!options.json) print(`${outcome.result} ${id}: ${oneLine(outcome.detail)}`);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    if (options.json) printJson(resumedSchema, { tasks });
    else if (tasks.length === 0) print('Every unfinished task has its worker running.');
    return tasks.some(({ result }) => result === 'failed') ? 1 : 0;
  },
});

/** By one look at the terminals. A task whose record cannot be read is listed, to be reported in its turn. */
async function listNotRunning(context: Context): Promise<string[]> {
  const ids = listTaskIds(context);
  const tasks = ids.flatMap((id) => soundTask(context, id) ?? []);
  const snapshot = await takeSnapshot(context, tasks);
  const running = tasks.filter((task) => observeAgent(context, task, snapshot).state === 'alive');
  const skipped = new Set(running.map(({ id }) => id));
  return ids.filter((id) => !skipped.has(id));
}

/** Each has a context of its own, since a context takes its locks in one order. */
async function resumeTask(system: System, id: string, isNamed: boolean): Promise<Outcome | undefined> {
  const { relaunchByHand } = await import('../recovery/manual.ts');
  const { requireAgentGone } = await import('../lifecycle/relaunch/preflight.ts');
  const outcome = (result: Outcome['result'], detail: string): Outcome => ({ task: id, result, detail });
  try {
    return await changeTask(system, [id], 'relaunch', async (context, task) => {
      const agent = await lookAtAgent(context, task);
      if (agent.state === 'alive') return isNamed ? outcome('running', agent.reason) : undefined;
      if (!isNamed && !(isLocalWorker(task) && observe(context, task, agent).isUnfinished)) return undefined;
      const { to, dialog } = await relaunchByHand(context, id, { resume: true }, '', requireAgentGone);
      warnOfDialog(task, dialog);
      return to.profile.resumes
        ? outcome('resumed', 'it has its conversation')
        : outcome('relaunched', 'its conversation could not be resumed, so it starts from its brief');
    });
  } catch (error) {
    if (error instanceof Refusal) return outcome('failed', error.message);
    throw error;
  }
}

export const CUSTODY: Program = {
  name: 'fm-custody',
  summary: 'Set up, inspect and look after a crew of coding agents.',
  verbs: [
    init,
    status,
    peek,
    attach,
    diff,
    log,
    report,
    wakes,
    resume,
    retire,
    follow,
    doctor,
    demo,
    service,
    notify,
    completion,
    install,
    uninstall,
    beside,
    meta,
    hold,
    gateHook,
  ],
};
