import { dirname, join, resolve } from 'node:path';
import { no, type Probe, yes } from '../../custody/probe.ts';
import { listPending, readExpectation, readInstruction } from '../../inbox/records.ts';
import { messageOf, Refusal } from '../../system/errors.ts';
import type { Fingerprint } from '../../system/fingerprint.ts';
import { gitLockFiles, listPaths, operationUnderWay } from '../../system/git-status.ts';
import { sha256 } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { formatMeta, metaValue } from '../../task/meta.ts';
import { briefPath, taskPath } from '../../task/paths.ts';
import { statusSize } from '../../task/status-log.ts';
import { type Task, temporaryDirectory } from '../../task/task.ts';
import type { Conversation } from '../../worker/record.schema.ts';
import { notePath } from '../spawn/brief.ts';
import type { Preserved, Transaction } from './transaction.schema.ts';

// The account of the work that the old worker left, taken after the stop and confirmed before the launch.

// Claims about things outside the record. Only the script that owns one can say whether it still holds.
const BINDING = /^(pr|pr_head|nm_run_id|pipeline_sha256|local_done_head|(validation|implementation)_\w+)$/;
const MAX_DIGESTED_BYTES = 256 * 1024 * 1024;

/** The same account, tried out while there is still a worker to lose. Files are only opened. */
export async function probePreservable(context: Context, task: Task): Promise<Probe> {
  try {
    await context.git.fingerprint(task.worktree, 'unread');
    for (const { name } of listPending(context, task.id)) digestOfRecord(context, task.id, name);
    return yes('the work can be fingerprinted');
  } catch (error) {
    // A worktree that is gone has a check, and a remedy, of its own.
    if ((await context.git.locate(task.worktree)) === undefined)
      return yes('there is no work to fingerprint');
    const problem = `the work in ${task.worktree} cannot be read (${messageOf(error)})`;
    return no('worktree-invalid', `${problem}; nothing was changed, mend the repository first`);
  }
}

/** Throws unless there is room and permission for the brief's note and the successor's temporary files. */
export function rehearseWrites({ disk, home }: Context, task: Task): void {
  const brief = disk.realPath(briefPath(home, task.id)) ?? briefPath(home, task.id);
  const trial = join(dirname(brief), `.fm-${task.id}.trial`);
  disk.replace(trial, disk.read(brief) ?? '');
  disk.remove(trial);
  disk.makeDirectory(join(temporaryDirectory(task), 'gotmp'));
}

/** The work as it is now, in a form that compares with the one that was kept. */
export function fingerprintAgain({ git }: Context, task: Task, kept: Preserved | null): Promise<Fingerprint> {
  return git.fingerprint(task.worktree, kept?.fingerprint.largeFiles ?? 'sha256');
}

export async function recordPreserved(
  context: Context,
  task: Task,
  target: string | undefined,
): Promise<Preserved> {
  const { disk, git } = context;
  const [fingerprint, repository] = await Promise.all([
    git.fingerprint(task.worktree),
    git.locate(task.worktree),
  ]);
  if (repository === undefined)
    throw new Refusal('worktree-missing', `the worktree ${task.worktree} is gone`);
  const expectation = target === undefined ? undefined : readExpectation(context, task.id, target);
  const keys = new Set(task.meta.map(({ key }) => key).filter((key) => BINDING.test(key)));
  const isCleanAt = (head: string): boolean =>
    head === fingerprint.head && fingerprint.staged + fingerprint.modified + fingerprint.untracked === 0;
  const isCurrent = (key: string): boolean =>
    key.startsWith('implementation_') && isCleanAt(metaValue(task.meta, 'implementation_completed_head'));
  return {
    fingerprint,
    pending: listPending(context, task.id).map(({ name }) => ({
      name,
      digest: digestOfRecord(context, task.id, name),
    })),
    expectedFile: expectation?.kind === 'file' ? digestOfFile(context, task, expectation.path) : null,
    statusSize: statusSize(context, task.id),
    operation: operationUnderWay(disk, repository) ?? null,
    lockFiles: gitLockFiles(disk, repository, fingerprint.branch),
    bindings: [...keys].map((key) => ({ key, standing: isCurrent(key) ? 'current' : 'revalidate' })),
  };
}

/** Instructions that have arrived since do no harm. */
export async function probePreserved(
  context: Context,
  task: Task,
  preserved: Preserved | null,
): Promise<Probe> {
  const { digest } = await fingerprintAgain(context, task, preserved);
  if (digest !== preserved?.fingerprint.digest) {
    return no(
      'worktree-changed',
      `${task.worktree} changed after the old worker was stopped; find out what is writing there`,
    );
  }
  const changed = preserved.pending.find(
    (record) => digestOfRecord(context, task.id, record.name) !== record.digest,
  );
  if (changed)
    return no('inbox-changed', `the instruction ${changed.name} was edited or removed during the relaunch`);
  return yes('the branch, index, stash, files and instructions are as the old worker left them');
}

/** Null if the file is absent. A relative path is in the worktree. */
export function digestOfFile({ disk }: Context, { worktree }: Task, given: string): string | null {
  const path = disk.realPath(resolve(worktree, given));
  const found = path === undefined ? undefined : disk.stat(path);
  if (path === undefined || found === undefined) return null;
  if (found.kind === 'directory') return sha256(disk.list(path).sort().join('/'));
  return found.kind === 'file' && found.size <= MAX_DIGESTED_BYTES
    ? sha256(disk.read(path) ?? '')
    : `${found.kind} ${found.size}`;
}

function digestOfRecord(context: Context, id: string, name: string): string {
  const instruction = readInstruction(context, id, { name, handled: false });
  return instruction ? sha256(instruction.body) : 'absent';
}

// What the successor is told: one section at the end of the brief for each transaction.

/** Adds nothing if the brief already has this transaction's note. */
export function appendProgressNote(context: Context, task: Task, state: Transaction): void {
  const { disk, home } = context;
  const path = disk.realPath(briefPath(home, task.id)) ?? briefPath(home, task.id);
  const brief = disk.read(path) ?? Buffer.alloc(0);
  if (brief.includes(noteMarker(state))) return;
  const copies = taskPath(home, task.id, 'control-relaunch');
  disk.replace(`${copies}.meta-prior`, formatMeta(task.meta));
  disk.replace(`${copies}.brief-prior`, brief);
  disk.replace(`${copies}.note`, `${state.note}\n`);

  const section = `\n\n## Progress note (${state.startedAt})\n${progressNote(context, task, state)}\n`;
  if (state.to.profile.resumes) disk.replace(notePath(home, task.id), section.trimStart());
  disk.replace(path, Buffer.concat([brief, Buffer.from(section)]), {
    durable: true,
    mode: disk.stat(path)?.mode,
  });
}

export function noteMarker({ tx }: Transaction): string {
  return `<!-- relaunch ${tx} -->`;
}

export function progressNote(context: Context, task: Task, state: Transaction): string {
  const { home } = context;
  return [
    noteMarker(state),
    `You are taking over from an earlier worker, which was stopped. Its work is in ${task.worktree}, exactly as it left it: look at it and carry on from there, and do not reset, stash or clean it.`,
    ...(state.preserved ? describe(state.preserved, taskPath(home, task.id, 'inbox')) : []),
    ...pointers(context, task.id, state.from.conversation),
    state.note.trim(),
  ]
    .join('\n\n')
    .trimEnd();
}

/** Where a successor without the conversation finds what was said in it. */
function pointers({ disk, home }: Context, id: string, conversation: Conversation | undefined): string[] {
  const places: [what: string, path: string | undefined][] = [
    ['what it reported', taskPath(home, id, 'status')],
    [
      'the instructions and answers that it has handled, which still hold',
      taskPath(home, id, 'inbox', 'handled'),
    ],
    ['its transcript, which may be long', conversation?.log],
  ];
  const hasContent = (path: string): boolean =>
    disk.stat(path)?.kind === 'directory' ? disk.list(path).length > 0 : Boolean(disk.stat(path)?.size);
  const lines = places.flatMap(([what, path]) => (path && hasContent(path) ? `- ${what}: ${path}` : []));
  return lines.length > 0 ? [`Unless you remember them, look at:\n${lines.join('\n')}`] : [];
}

export function describeWork({ fingerprint, operation }: Preserved): string {
  const { branch, head, staged, modified, untracked } = fingerprint;
  const place = `${branch === null ? 'a detached HEAD' : `branch ${branch}`} at ${head ?? 'no commit'}`;
  const halfway = operation === null ? '' : `, and a ${operation} left half-way`;
  return `${place}, with ${staged} staged, ${modified} modified and ${untracked} untracked files${halfway}`;
}

function describe(preserved: Preserved, inbox: string): string[] {
  const { lockFiles, pending } = preserved;
  const names = listPaths(
    pending.map(({ name }) => name),
    20,
  );
  return [
    `It is on ${describeWork(preserved)}.`,
    ...lockFiles.map(
      (path) =>
        `A Git command was stopped half-way and left ${path}. Remove that file if Git refuses to work.`,
    ),
    pending.length === 0
      ? `No instruction is waiting in ${inbox}.`
      : `Instructions are waiting in ${inbox} (${names}). Before anything else, read and act on each in numeric order, then move it to ${inbox}/handled/.`,
  ];
}
