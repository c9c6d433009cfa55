// The table of agents: ours, and the rows that a home adds.
import { join } from 'node:path';
import { RecordFile } from '../custody/record.ts';
import type { Disk } from '../system/disk.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import type { Context, Home } from '../task/home.ts';
import { removeJournals, reporterPath, writeReporter } from './hooks.ts';
import type { AgentKind, InstallRequest, LaunchExtras, RecordLines } from './kind.ts';

import { claude } from './kinds/claude.ts';
import { codex } from './kinds/codex.ts';
import { cursor } from './kinds/cursor.ts';
import { devin } from './kinds/devin.ts';
import { grok } from './kinds/grok.ts';
import { hermes } from './kinds/hermes.ts';
import { kimi } from './kinds/kimi.ts';
import { muse } from './kinds/muse.ts';
import { omp } from './kinds/omp.ts';
import { opencode } from './kinds/opencode.ts';
import { pi } from './kinds/pi.ts';
import type { HarnessRow } from './row.schema.ts';
import { harnessSchema } from './row.schema.ts';
import { noteSession } from './session-logs.ts';

/** A user's own agent, whose hooks run the script that this variable names. */
const reporting: AgentKind = {
  rows: {},
  signals: 'command',
  source: 'fm-report',
  install: (_context, { reporter }) => ({ env: { FM_REPORT_TURN: reporter } }),
};

const KINDS: readonly AgentKind[] = [
  claude,
  codex,
  omp,
  opencode,
  pi,
  cursor,
  grok,
  kimi,
  muse,
  devin,
  hermes,
  reporting,
];

export const ROWS: Readonly<Record<string, HarnessRow>> = Object.assign({}, ...KINDS.map(({ rows }) => rows));

export interface Harness extends HarnessRow {
  readonly name: string;
}

/** The row that tells how to read and control an agent that is recorded under this name. */
export function findHarness(context: Context, name: string): Harness | undefined {
  const prefix = (): string | undefined =>
    KINDS.flatMap(({ rows, isKnownByPrefix }) => (isKnownByPrefix ? Object.keys(rows) : [])).find((row) =>
      name.startsWith(row),
    );
  return findRow(context, name) ?? findRow(context, prefix() ?? '');
}

/** The row to launch. A name that only begins like a row's stands for a command that we cannot rebuild. */
export function requireHarness(context: Context, name: string): Harness {
  const harness = findRow(context, name);
  if (harness) return harness;
  const remedy = `use one of ${Object.keys(ROWS).join(', ')}, or describe it in config/harnesses/<name>.json`;
  throw new Refusal('unknown-harness', `unknown harness ${JSON.stringify(name)}: ${remedy}`);
}

/** The home's own row of that name, else ours. */
export function findRow({ disk, home }: Context, name: string): Harness | undefined {
  if (!/^\w[\w.-]*$/.test(name)) return undefined;
  const row =
    readCustomRow(disk, join(home.config, 'harnesses'), name) ??
    (Object.hasOwn(ROWS, name) ? ROWS[name] : undefined);
  return row && { ...row, name };
}

/** config/harnesses/<name>.json, which a person writes. It may be a link, and its name may be in any letter case. */
function readCustomRow(disk: Disk, directory: string, name: string): HarnessRow | undefined {
  const file = disk.list(directory).find((entry) => entry.toLowerCase() === `${name}.json`);
  if (file === undefined) return undefined;
  const path = join(directory, file);
  const row = new RecordFile(disk, disk.realPath(path) ?? path, harnessSchema).read();
  if (row) requireSoundRow(path, row);
  return row;
}

/** A schema cannot check these, and a bad one would otherwise show only after the agent had been started. */
function requireSoundRow(path: string, row: HarnessRow): void {
  const known = [...KINDS.map(({ signals }) => signals), 'none'];
  if (!known.includes(row.signals))
    throw new Refusal('bad-config', `correct "signals" in ${path}: use one of ${known.join(', ')}`);
  const { processName, working, dialog, overlay, composer = {}, typedPrompt } = row;
  const { narrow: _narrow, ...ofComposer } = composer;
  for (const [field, pattern] of Object.entries({
    processName,
    working,
    dialog,
    overlay,
    ready: typedPrompt?.ready,
    taken: typedPrompt?.taken,
    ...ofComposer,
  })) {
    try {
      new RegExp(pattern ?? '', 'u');
    } catch (error) {
      throw new Refusal('bad-config', `correct "${field}" in ${path}: ${messageOf(error)}`);
    }
  }
}

export function agentKindOf(harness: HarnessRow | undefined): AgentKind | undefined {
  return KINDS.find(({ signals }) => signals === harness?.signals);
}

export const PROCESS_KEYS = KINDS.flatMap(({ processKeys = [] }) => processKeys);
/** What a user chose for one kind of agent. A task that changes agents loses these lines. */
export const OPTION_KEYS = KINDS.flatMap(({ prewalk, projectCodeKey }) => [
  prewalk?.key,
  projectCodeKey,
]).filter((key) => key !== undefined);

export const PREWALKERS = KINDS.flatMap(({ rows, prewalk }) => (prewalk ? Object.keys(rows) : []));

/** The record's line that lets this agent run a project's own code. None for one that needs no leave. */
export function projectCodeApproval(context: Context, name: string): RecordLines {
  const key = agentKindOf(findRow(context, name))?.projectCodeKey;
  return key === undefined ? {} : { [key]: '1' };
}

export function agentPlaceholders(home: Home, id: string): Record<string, string> {
  return Object.assign({}, ...KINDS.map((kind) => kind.placeholders?.(home, id)));
}

export function isSharedServer(command: string): boolean {
  return KINDS.some(({ sharedServer }) => sharedServer?.test(command));
}

export function busySource(harness: HarnessRow | undefined): string | undefined {
  return agentKindOf(harness)?.source;
}

/** Writes the agent's hooks, and returns what its command needs to load them. */
export function installHooks(
  context: Context,
  harness: HarnessRow,
  busyGeneration: string,
  request: Omit<InstallRequest, 'reporter'>,
): LaunchExtras {
  const { install, source, store } = agentKindOf(harness) ?? {};
  const { task, turnEndMarker, env } = request;
  if (store) noteSession(context, store, task, env);
  if (install === undefined || source === undefined) return {};
  writeReporter(context, task, { busyGeneration, source, turnEndMarker });
  return install(context, { ...request, reporter: reporterPath(context.home, task.id) });
}

/** Of every kind, since a task can change agents. An old receipt would silence the successor's doorbell. */
export function removeHooks(context: Context, id: string): void {
  const { disk, home } = context;
  removeJournals(context, id);
  for (const kind of KINDS) {
    const doorbell = kind.doorbell?.(home, id);
    const ofDoorbell = doorbell ? [doorbell.marker, doorbell.failure, `${doorbell.marker}.requests`] : [];
    const ofStore = kind.store ? [kind.store.note(home, id)] : [];
    for (const path of [...(kind.files?.(home, id) ?? []), ...ofDoorbell, ...ofStore])
      if (disk.stat(path)) disk.remove(path);
  }
}
