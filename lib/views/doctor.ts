// What is wrong with a machine and a home, and the fix for each. It changes nothing.

import { join } from 'node:path';
import { ROWS, requireHarness } from '../agents/table.ts';
import { summarizeSync } from '../base-sync/store.ts';
import { grantFile } from '../claims/authority.ts';
import { reservationMode, reservationRecord } from '../claims/reservation.ts';
import { readHolder } from '../custody/owner-lock.ts';
import type { RecordFile, Versioned } from '../custody/record.ts';
import { ladderFile, recoveryMode } from '../inbox/backlog.ts';
import { findOpenTransaction, transactionFile } from '../lifecycle/relaunch/transaction.ts';
import { chooseBackend } from '../lifecycle/spawn/plan.ts';
import { summarizeSweep } from '../pr-sweep/sweep.ts';
import { listNotices, notifyPath } from '../recovery/notices.ts';
import { incidentFile, lookFile, readLedger, snapshotFile, standingFile } from '../recovery/records.ts';
import { readLine } from '../system/disk.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { findRepository } from '../system/git.ts';
import { describeFailure } from '../system/programs.ts';
import { findOnPath, type System } from '../system/system.ts';
import { countOf, shellWord } from '../system/text.ts';
import { holdFile, isReserved, reservationFile } from '../task/custody.ts';
import { type Context, openHome } from '../task/home.ts';
import { controlLock } from '../task/locks.ts';
import { attachCommand, handleFile } from '../task/pane.ts';
import { briefPath, taskPath } from '../task/paths.ts';
import { configLine } from '../task/settings.ts';
import { findTask, isLocalWorker, listTaskIds, loadRecord, type Task } from '../task/task.ts';
import { readTimeline } from '../task/timeline.ts';
import { DEFAULT_TERMINAL, TERMINALS } from '../terminal/table.ts';
import { lacksInstallation } from '../watch/trouble.ts';
import { readActivity } from '../worker/activity.ts';
import { isGone, observeAgent, takeSnapshot } from '../worker/agent.ts';
import { workerRecordFile } from '../worker/record.ts';
import { readNotifyScript } from './notify.ts';
import { type Page, paint, paragraph } from './page.ts';
import { jobPathFile } from './service.ts';
import { describeWatcher, readWatcher, watcherRemedy } from './status.ts';
import type { Diagnosis } from './views.schema.ts';

const LOOKS = {
  home: examineLayout,
  config: examineConfig,
  records: examineTasks,
  workers: examineWorkers,
  locks: examineLocks,
  watcher: examineWatcher,
  service: examineService,
  notify: examineNotices,
  shims: examineShims,
};
const TONES = { ok: 'green', warning: 'yellow', problem: 'red' } as const;
const LEVEL_WIDTH = 9;
const SUBJECT_WIDTH = 10;

export async function examineAll(system: System): Promise<Diagnosis[]> {
  const home = examine('home', 'correct FM_HOME', async () => {
    const context = openHome(system);
    const fix = `check the files and their permissions in ${context.home.directory}`;
    const looks = Object.entries(LOOKS).map(([subject, look]) => examine(subject, fix, () => look(context)));
    return (await Promise.all(looks)).flat();
  });
  return (await Promise.all([examineTools(system), home])).flat();
}

export function renderFindings(findings: readonly Diagnosis[], page: Page): string {
  const indent = LEVEL_WIDTH + SUBJECT_WIDTH;
  const lines = findings.flatMap(({ subject, level, detail, fix }) => {
    const lead =
      paint(page, TONES[level], level) +
      ' '.repeat(LEVEL_WIDTH - level.length) +
      subject.padEnd(SUBJECT_WIDTH);
    const remedy = fix === null ? [] : [' '.repeat(indent) + paint(page, 'cyan', `fix: ${fix}`)];
    return [paragraph(page, lead, indent, detail), ...remedy];
  });
  const count = (level: string): string =>
    countOf(findings.filter((each) => each.level === level).length, level);
  return [...lines, '', `${count('problem')}, ${count('warning')}`].join('\n');
}

const GIT = { name: 'git', flag: '--version', least: '2.38' };
const OPTIONAL = ['gh', 'ssh', 'treehouse', 'no-mistakes'];
const LEAST_NODE = '20.19';

/** Agents are looked for, and never started. */
async function examineTools(system: System): Promise<Diagnosis[]> {
  const backends = await backendsInUse(system).catch(() => [DEFAULT_TERMINAL]);
  const terminals = [...TERMINALS].flatMap(([name, { program }]) => (backends.includes(name) ? program : []));
  const required = [GIT, ...terminals].map(async ({ name, flag, least }) => {
    const outcome = await system.programs.run(name, [flag], { timeoutMs: 10_000 });
    return outcome.exitCode === 0
      ? judgeVersion(name, outcome.stdout.replace(name, '').replace('version', '').trim(), least)
      : problem(name, describeFailure(name, outcome), `install ${name} ${least} or later`);
  });
  const executables = Object.values(ROWS).map(({ executable }) => executable);
  const [agents, optional] = await Promise.all([findAll(system, executables), findAll(system, OPTIONAL)]);
  return [
    judgeVersion('node', process.versions.node, LEAST_NODE),
    ...(await Promise.all(required)),
    agents.length > 0
      ? ok('agents', agents.join(', '))
      : warning('agents', 'no known agent is on PATH', `install one of ${executables.join(', ')}`),
    ok(
      'optional',
      OPTIONAL.map((name) => `${name} ${optional.includes(name) ? 'found' : 'absent'}`).join(', '),
    ),
  ];
}

/** That of the next spawn, and those of the tasks. A home that cannot be read has a finding of its own. */
async function backendsInUse(system: System): Promise<string[]> {
  const context = openHome(system);
  const ofTasks = listTaskIds(context).flatMap((id) => findTask(context, id)?.backend ?? []);
  return [await chooseBackend(context, undefined), ...ofTasks];
}

/** A build from source may have no number, and is taken to be new. */
function judgeVersion(name: string, text: string, least: string): Diagnosis {
  const version = /\d+\.\d+/.exec(text)?.[0] ?? least;
  return version.localeCompare(least, 'en', { numeric: true }) >= 0
    ? ok(name, text)
    : problem(name, `${text} is too old`, `install ${name} ${least} or later`);
}

async function findAll({ env, programs }: System, names: readonly string[]): Promise<string[]> {
  const paths = await Promise.all(names.map((name) => programs.find(name, env.PATH ?? '')));
  return names.filter((_name, index) => paths[index] !== undefined);
}

function examineLayout({ disk, home }: Context): Diagnosis[] {
  const faults = [home.state, home.data, home.config].flatMap((path) => {
    const found = disk.stat(disk.realPath(path) ?? path);
    if (found === undefined) return [];
    if (found.kind !== 'directory')
      return problem('home', `${path} is not a directory`, 'move it away, then: fm-custody init');
    if ((found.mode & 0o700) !== 0o700)
      return problem('home', `${path} is not writable`, `chmod u+rwx ${shellWord(path)}`);
    // Whoever can write here can make a worker or the watcher run anything.
    return found.mode & 0o002
      ? problem('home', `every user can write to ${path}`, `chmod o-w ${shellWord(path)}`)
      : [];
  });
  return orElse(faults, 'home', home.directory);
}

async function examineConfig(context: Context): Promise<Diagnosis[]> {
  const { disk, home } = context;
  const rows = disk.list(join(home.config, 'harnesses')).filter((name) => name.endsWith('.json'));
  const reads = [
    () => recoveryMode(context),
    () => reservationMode(context),
    () => disk.stat(notifyPath(context)) && readNotifyScript(context),
    () => {
      const name = configLine(context, 'crew-harness')?.toLowerCase() ?? 'default';
      return name === 'default' || requireHarness(context, name);
    },
    ...rows.map((name) => () => requireHarness(context, name.slice(0, -'.json'.length))),
  ];
  const looks = reads.map((read) =>
    examine('config', `correct the file in ${home.config}`, () => {
      read();
      return [];
    }),
  );
  const faults = (await Promise.all(looks)).flat();
  return faults.length > 0 ? faults : [ok('config', `automatic recovery is ${recoveryMode(context)}`)];
}

/** Neither a worker whose hooks have failed, nor an agent that its terminal has resumed, is recovered if it wedges. */
async function examineWorkers(context: Context): Promise<Diagnosis[]> {
  const workers = listTaskIds(context).flatMap((id) => readWorker(context, id) ?? []);
  const snapshot = await takeSnapshot(
    context,
    workers.map(({ task }) => task),
  );
  return workers.flatMap(({ task, fault }) => {
    const agent = observeAgent(context, task, snapshot);
    if (agent.state !== 'alive' && agent.pane?.resumesAgent)
      return warning(
        'workers',
        `the terminal resumes an agent of its own in the pane of ${task.id}`,
        `${attachCommand(task)}  # quit that agent, then relaunch`,
      );
    if (fault === undefined || isGone(agent)) return [];
    const fix = `fm-watch --once && fm-task-inbox send ${task.id} "Carry on."  # renews them, and starts a turn`;
    return problem('hooks', `the turns of ${task.id} cannot be followed: ${fault}`, fix);
  });
}

function readWorker(context: Context, id: string): { task: Task; fault: string | undefined } | undefined {
  try {
    const task = loadRecord(context, id);
    return isLocalWorker(task) ? { task, fault: readActivity(context, task).fault } : undefined;
  } catch {
    // A damaged record or harness row has a finding of its own.
    return undefined;
  }
}

function examineLocks(context: Context): Diagnosis[] {
  const { disk, home, processes } = context;
  const paths = disk
    .list(home.state)
    .flatMap((name) => (/^\..+\.lock$/.test(name) ? join(home.state, name) : []));
  const stale = paths.flatMap((path) => {
    const { pid, alive } = readHolder(context, path) ?? {};
    if (pid === undefined) return [];
    if (!alive)
      return warning(
        'locks',
        `${path} was left by pid ${pid}, which has ended`,
        'none needed: the next command that wants it takes it over',
      );
    const isSuspended = processes.get(pid)?.state === 'stopped';
    return isSuspended
      ? problem('locks', `${path} is held by pid ${pid}, which is suspended`, `kill -CONT ${pid}`)
      : [];
  });
  return orElse(stale, 'locks', 'none is stale');
}

function examineWatcher(context: Context): Diagnosis[] {
  const watcher = readWatcher(context);
  const remedy = watcherRemedy(watcher);
  if (remedy === undefined && lacksInstallation(context)) {
    const detail = 'the watcher can start no recovery, as Node or fm-custody has moved out of its reach';
    return [problem('watcher', detail, `end it, then from a shell that finds both: ${watcher.start}`)];
  }
  if (remedy === undefined) return [ok('watcher', describeWatcher(watcher))];
  return [(watcher.state === 'stuck' ? problem : warning)('watcher', describeWatcher(watcher), remedy)];
}

function examineService(context: Context): Diagnosis[] {
  const path = readLine(context.disk, jobPathFile(context));
  if (path === '') return [];
  const lost = ['node', 'fm-watch'].filter((name) => findOnPath(context.disk, path, name) === undefined);
  if (lost.length === 0) return [ok('service', 'its PATH leads to node and fm-watch')];
  const fix = 'install it again: fm-custody service <cron|systemd|launchd> --install';
  return [problem('service', `its PATH no longer leads to ${lost.join(' or ')}`, fix)];
}

function examineNotices(context: Context): Diagnosis[] {
  const waiting = listNotices(context).flatMap((file) => {
    const notice = file.readIfSound();
    if (notice === undefined) return examineFile(file, 'its wake is in the queue');
    const detail = `the escalation of ${notice.escalation.task} has not been delivered: ${notice.problem || 'not tried yet'}`;
    return warning('notify', detail, `mend ${notifyPath(context)}, then: fm-custody notify retry`);
  });
  const isSet = context.disk.stat(notifyPath(context)) !== undefined;
  return orElse(
    waiting,
    'notify',
    isSet ? 'nothing is undelivered' : 'no config/notify, so an escalation is only a wake',
  );
}

async function examineShims(context: Context): Promise<Diagnosis[]> {
  if (context.host.upkeep === undefined) return [];
  const { answer, reason } = await context.host.upkeep.checkInstallation(context);
  const fix = `fm-custody install ${shellWord(context.home.checkout ?? context.home.directory)}`;
  return [answer === 'yes' ? ok('shims', reason) : problem('shims', reason, fix)];
}

function examineTasks(context: Context): Diagnosis[] {
  const ids = listTaskIds(context);
  const records = ids.flatMap((id) => [...examineRecord(context, id), ...examineRecovery(context, id)]);
  const grant = examineFile(grantFile(context), 'it grants nothing; fm-custody service grants again');
  const open = ids.flatMap((id) => (isReserved(context, id) ? examineTransaction(context, id) : []));
  return [
    ...orElse([...records, ...grant], 'records', `${countOf(ids.length, 'task')}, none damaged`),
    ...orElse(open, 'relaunch', 'none is open'),
  ];
}

function examineRecord(context: Context, id: string): Diagnosis[] {
  const { disk, home } = context;
  try {
    const task = loadRecord(context, id);
    if (!isLocalWorker(task)) return [];
    const [worktree, brief] = [task.worktree, briefPath(home, id)];
    if (disk.realPath(worktree) === undefined)
      return [
        problem(
          'records',
          `the worktree of ${id}, ${worktree}, is gone`,
          `restore it, or: fm-custody retire ${id}`,
        ),
      ];
    const briefless = warning('records', `${id} has no brief to relaunch from`, `write ${brief}`);
    return [...(disk.realPath(brief) ? [] : [briefless]), ...examineWorktreeRecords(context, task)];
  } catch (error) {
    return [problem('records', messageOf(error), `mend the file, then: fm-custody meta validate ${id}`)];
  }
}

function examineRecovery(context: Context, id: string): Diagnosis[] {
  const ledger = readLedger(context, id).problem;
  const ledgerFix = `restore it from a backup; until then it counts as spent, and only \`fm-control ${id} relaunch\` replaces the worker`;
  return [
    ...(ledger === undefined ? [] : [problem('records', ledger, ledgerFix)]),
    ...examineFile(standingFile(context, id), 'the next recovery works it out again'),
    ...examineFile(holdFile(context, id), 'do so once no tool is at work on the task'),
    ...examineStoredRecords(context, id),
  ];
}

function examineTransaction(context: Context, id: string): Diagnosis {
  if (context.locks.isHeld(controlLock(context.home, id))) return ok('relaunch', `${id} is being relaunched`);
  const reservation = shellWord(reservationFile(context, id).path);
  const lost = (cause: string): Diagnosis =>
    problem('relaunch', cause, `rm ${reservation}; fm-control ${id} relaunch --note "Carry on"`);
  try {
    const open = findOpenTransaction(context, id);
    if (open === undefined) return lost(`${id} is reserved for a relaunch whose journal is gone`);
    return problem(
      'relaunch',
      `the relaunch of ${id} was interrupted in the phase ${open.phase}`,
      `fm-control ${id} recover`,
    );
  } catch (error) {
    return lost(messageOf(error));
  }
}

// The stored records that nothing else in doctor reads. Some pass for absent when damaged, so only this names them.

const HISTORY = { incidents: incidentFile, snapshots: snapshotFile, transactions: transactionFile };

function examineStoredRecords(context: Context, id: string): Diagnosis[] {
  const { disk, home } = context;
  const recovery = taskPath(home, id, 'recovery');
  try {
    readTimeline(context, id);
    const history = Object.entries(HISTORY).flatMap(([folder, open]) =>
      disk
        .list(`${recovery}/${folder}`)
        .flatMap((name) => (name.endsWith('.json') ? open(context, id, name.slice(0, -'.json'.length)) : [])),
    );
    return [
      ...examineFile(
        workerRecordFile(context, id),
        `then, if it was ended on purpose: fm-control ${id} exit`,
      ),
      ...examineFile(handleFile(context, id), "its pane is found by its window's name"),
      ...examineFile(ladderFile(context, id), 'its doorbells are counted afresh'),
      ...examineFile(lookFile(context, id), 'the watcher looks again'),
      ...examineFile(reservationRecord(context, id), 'do so once no relaunch is open'),
      ...history.flatMap((file) => examineFile(file, 'do so once no recovery or relaunch is open')),
    ];
  } catch (error) {
    const detail = `the history in ${recovery} cannot be read: ${messageOf(error)}`;
    return [problem('records', detail, `check the files and their permissions in ${recovery}`)];
  }
}

function examineWorktreeRecords(context: Context, { id, worktree }: Task): Diagnosis[] {
  const repository = findRepository(context.disk, worktree);
  const [sync, sweep] = repository
    ? [summarizeSync(context, repository), summarizeSweep(context, repository)]
    : [];
  const damaged = (what: string, fix: string): Diagnosis =>
    problem('records', `the record of the ${what} of ${id} is damaged`, fix);
  return [
    ...(sync?.status === 'damaged' ? [damaged('base synchronization', sync.next_action)] : []),
    ...(sweep?.phase === 'damaged' ? [damaged('sweep', sweep.resume)] : []),
  ];
}

/** For a record that can be spared. */
function examineFile(file: Pick<RecordFile<Versioned>, 'path' | 'inspect'>, note: string): Diagnosis[] {
  const damage = file.inspect()?.problem;
  if (damage === undefined) return [];
  return [
    problem('records', `${file.path} is damaged: ${damage}`, `rm -r ${shellWord(file.path)}  # ${note}`),
  ];
}

function ok(subject: string, detail: string): Diagnosis {
  return { subject, level: 'ok', detail, fix: null };
}

function warning(subject: string, detail: string, fix: string): Diagnosis {
  return { subject, level: 'warning', detail, fix };
}

function problem(subject: string, detail: string, fix: string): Diagnosis {
  return { subject, level: 'problem', detail, fix };
}

/** A look that throws is a problem itself, and stops no other. */
async function examine(
  subject: string,
  fix: string,
  look: () => Diagnosis[] | Promise<Diagnosis[]>,
): Promise<Diagnosis[]> {
  try {
    return await look();
  } catch (error) {
    const advice = error instanceof Refusal ? error.advice : undefined;
    return [problem(subject, advice?.problem ?? messageOf(error), advice?.remedy ?? fix)];
  }
}

function orElse(findings: Diagnosis[], subject: string, detail: string): Diagnosis[] {
  return findings.length > 0 ? findings : [ok(subject, detail)];
}
