// The public library: the commands' own guards and operations, behind the types in api.d.ts.

import { AsyncLocalStorage } from 'node:async_hooks';
import { fileURLToPath } from 'node:url';
import type * as Api from './api.d.ts';
import { openWorkplace, withWorkplace } from './branch/workplace.ts';
import { chooseHost } from './cli/host.ts';
import { changeTask } from './cli/target.ts';
import { LOCK_ORDER, type LockSpec, type Locks } from './custody/locks.ts';
import { ring } from './inbox/doorbell.ts';
import { sendInstruction } from './inbox/send.ts';
import { EFFORTS } from './lifecycle/spawn/profile.ts';
import { MAX_NOTE_BYTES, relaunchByHand } from './recovery/manual.ts';
import { Refusal } from './system/errors.ts';
import { createSystem } from './system/system.ts';
import { type Context, type Home, openHome as openContext } from './task/home.ts';
import { controlLock, doorbellLock, metaLock, spawnLock } from './task/locks.ts';
import { listTaskIds, loadRecord } from './task/task.ts';

export { Refusal };

const WAIT_MS = 60_000;
const RING_MS = 5000;

const LOCKS: Record<Api.LockName, (home: Home, id: string, waitMs: number) => LockSpec> = {
  control: controlLock,
  spawn: spawnLock,
  doorbell: doorbellLock,
  meta: metaLock,
};

/** A call from inside a callback keeps to the order of the locks around it. Calls side by side are rivals. */
const enclosing = new AsyncLocalStorage<Locks>();

/** No doorbell rings under custody. These are the tasks to ring once it has ended. */
const heldBack = new AsyncLocalStorage<Set<string>>();

export async function openHome({ directory, env = process.env }: Api.HomeOptions = {}): Promise<Api.Home> {
  const executable = fileURLToPath(new URL('../bin/fm-custody', import.meta.url));
  const system = createSystem({ ...env, FM_HOME: directory ?? env.FM_HOME }, process.cwd(), executable);
  const opened = openContext({ ...system, host: await chooseHost(system) });
  const forCall = (): Context => ({ ...opened, locks: (enclosing.getStore() ?? opened.locks).branch() });
  return {
    directory: opened.home.directory,
    listTasks: () => listTaskIds(opened),
    readTask: (id) => readTask(opened, id),
    withCustody: (id, request, work) => withCustody(forCall(), id, request, work),
    withLocks: (id, request, work) => withLocks(forCall(), id, request, work),
    send: (id, text, options = {}) => send(forCall(), id, text, options),
    relaunch: (id, request) => relaunch(forCall(), id, request),
  };
}

function readTask(context: Context, id: string): Api.Task {
  const { kind, harness, worktree, project, generation, meta } = loadRecord(context, id);
  const values = Object.fromEntries(meta.flatMap(({ key, value }) => (key === '' ? [] : [[key, value]])));
  return { id, kind, harness, worktree, project, generation, values };
}

async function withCustody<T>(
  context: Context,
  id: string,
  { purpose, waitMs = WAIT_MS }: Api.CustodyRequest,
  work: (custody: Api.Custody) => T | Promise<T>,
): Promise<T> {
  const { locks } = context;
  const { owner, ...place } = await openWorkplace(context, { task: id });
  const unrung = new Set<string>();
  const held = withWorkplace(
    { ...place, locks, owner: owner && { ...owner, context } },
    { purpose, waitMs: requireWait(waitMs) },
    async (track) =>
      heldBack.run(unrung, () => enclosing.run(locks, work, { task: readTask(context, id), track })),
  );
  return held.finally(() => owner && unrung.has(id) && ring(context, owner.task, RING_MS));
}

async function withLocks<T>(
  context: Context,
  id: string,
  { locks: names, waitMs = WAIT_MS }: Api.LockRequest,
  work: () => T | Promise<T>,
): Promise<T> {
  const { home, locks } = context;
  loadRecord(context, id);
  requireWait(waitMs);
  const specs = [...new Set(names)]
    .map((name) => requireOneOf('a lock', name, Object.keys(LOCKS)))
    .sort((one, other) => LOCK_ORDER.indexOf(one) - LOCK_ORDER.indexOf(other))
    .map((name) => ({ ...LOCKS[name](home, id, waitMs), waitMs }));
  return locks.with(specs, () => enclosing.run(locks, work));
}

function send(context: Context, id: string, body: string, options: Api.SendOptions): Promise<Api.Sent> {
  const message = {
    body,
    expect: options.expect,
    deliveryId: options.deliveryId,
    quiet: options.ring === false,
  };
  return changeTask(context, [id], 'send', async (_guarding, task) => {
    const { record, duplicate, ring: result } = await sendInstruction(context, task, message);
    if (result?.outcome === 'skipped') heldBack.getStore()?.add(id);
    return { seq: record.seq, duplicate, rang: result !== undefined && result.outcome !== 'skipped' };
  });
}

async function relaunch(context: Context, id: string, request: Api.RelaunchRequest): Promise<Api.Relaunched> {
  const { note = '', harness, model, effort } = request;
  if (effort !== undefined) requireOneOf('the effort', effort, EFFORTS);
  if (note.trim() === '' || note.includes('\0') || Buffer.byteLength(note) > MAX_NOTE_BYTES)
    throw new Refusal('note-missing', 'a relaunch needs a note of up to 1 MiB of text; nothing was changed');
  const { dialog } = await changeTask(context, [id], 'relaunch', () =>
    relaunchByHand(context, id, { harness, model, effort }, note.trim()),
  );
  return { task: readTask(context, id), dialog: dialog ?? undefined };
}

function requireOneOf<T extends string>(what: string, given: T, choices: readonly string[]): T {
  if (choices.includes(given)) return given;
  throw new Refusal('bad-option', `${what} is one of ${choices.join(', ')}, not ${JSON.stringify(given)}`);
}

/** A wait that is not a number would never end. */
function requireWait(waitMs: number): number {
  if (Number.isFinite(waitMs) && waitMs >= 0) return waitMs;
  throw new Refusal('bad-option', `waitMs is a number of milliseconds, not ${waitMs}`);
}
