import { basename, dirname, join, relative, resolve } from 'node:path';
import { no, type Probe, yes } from '../../custody/probe.ts';
import { Refusal } from '../../system/errors.ts';
import type { Repository } from '../../system/git.ts';
import type { System } from '../../system/system.ts';
import { skillPage } from '../../system/system.ts';
import { SHIM_PATH } from '../../task/home.ts';
import { ownNames } from '../beside/check.ts';
import type { Accepted, Beside } from '../mode.schema.ts';
import type { Mode } from '../mode.ts';
import { ACCEPTED_PATH, describeMode, readMode } from '../mode.ts';
import { type Edit, editFile, removeLeftovers, removeTree, writeFile } from './edit.ts';
import { addFilter, refreshIndex, removeFilter, removeGitLeftovers } from './git-filter.ts';
import * as shim from './shim.ts';

export interface Checkout {
  readonly path: string;
  /** Undefined for a copy that git does not manage. */
  readonly repository: Repository | undefined;
}

const REQUIRED = ['bin/fm-watch.sh', 'bin/fm-control.sh', 'bin/fm-spawn.sh'];
const SCRIPTS = [...REQUIRED, 'bin/fm-stall-recovery.sh'];
const INBOX = 'bin/fm-task-inbox.sh';
const SKILL = 'skills/fm-custody-recovery';
const SKILL_PAGE = `.agents/${SKILL}/SKILL.md`;
const UNTRACKED = [`${dirname(SHIM_PATH)}/`, 'bin/.fm-*.tmp', INBOX, shim.COMMAND_PATH, `.agents/${SKILL}/`];

export async function openCheckout({ cwd, disk, git }: System, given: string): Promise<Checkout> {
  const path = disk.realPath(resolve(cwd, given)) ?? resolve(cwd, given);
  const absent = REQUIRED.find((script) => !disk.stat(join(path, script)));
  if (absent !== undefined) {
    const problem = `${path} is not a FirstMate checkout, as it has no ${absent}`;
    throw new Refusal('not-a-checkout', `${problem}; name the directory that holds FirstMate's bin/`);
  }
  const repository = await git.locate(path);
  return { path, repository: repository?.topLevel === path ? repository : undefined };
}

/** Git is told first, and the scripts come last, so that each step leaves a checkout that works. */
export async function planInstall(system: System, checkout: Checkout, mode: Mode): Promise<Edit[]> {
  const inside = (name: string): string => join(checkout.path, name);
  for (const script of SCRIPTS) requireBashScript(system, inside(script));
  if (isForeign(system, inside(shim.COMMAND_PATH)))
    throw cannotInstall(`${inside(shim.COMMAND_PATH)} exists and is not ours`);
  return [
    ...tidy(system, checkout),
    ...(await planOwnFiles(system, checkout)),
    ...planMode(system, checkout.path, mode),
    ...SCRIPTS.flatMap((name) => editFile(system, inside(name), (text) => text && shim.withShimLine(text))),
  ];
}

/** It touches none of the checkout's files, so it is safe while git is updating those. */
export async function planOwnFiles(system: System, { path, repository }: Checkout): Promise<Edit[]> {
  const command = (name: string, text: string): Edit[] =>
    isForeign(system, join(path, name)) ? [] : writeFile(system, join(path, name), text, 0o755);
  return [
    ...(repository ? await addFilter(system, repository, SCRIPTS, UNTRACKED) : []),
    ...writeFile(system, join(path, SKILL_PAGE), readSkill(system)),
    ...writeFile(system, join(path, SHIM_PATH), shim.shimScript(system)),
    ...writeFile(system, join(path, shim.SMUDGE_PATH), shim.SMUDGE_SCRIPT),
    ...command(INBOX, shim.INBOX_SCRIPT),
    ...command(shim.COMMAND_PATH, shim.COMMAND_SCRIPT),
  ];
}

export function planMode(system: System, checkout: string, mode: Mode): Edit[] {
  const store = (name: string, record: Accepted | Beside): Edit[] =>
    writeFile(system, join(checkout, name), `${JSON.stringify(record)}\n`);
  return [
    ...(mode.accepted ? store(ACCEPTED_PATH, mode.accepted) : []),
    ...(mode.name === 'beside'
      ? store(shim.BESIDE_PATH, { version: 1, reason: mode.reason })
      : removeTree(system, join(checkout, shim.BESIDE_PATH))),
  ];
}

/** Takes our check away from their watcher, in these state/ directories. */
export function planCheckRemoval(system: System, states: readonly string[]): Edit[] {
  const paths = states.flatMap((state) => ownNames().map((name) => join(state, name)));
  return [...new Set(paths)].flatMap((path) => removeTree(system, path));
}

export async function planUninstall(system: System, { path, repository }: Checkout): Promise<Edit[]> {
  const inside = (name: string): string => join(path, name);
  return [
    ...tidy(system, { path, repository }),
    ...SCRIPTS.flatMap((name) =>
      editFile(system, inside(name), (text) => text && shim.withoutShimLine(text)),
    ),
    ...[INBOX, shim.COMMAND_PATH]
      .map(inside)
      .flatMap((own) => (isForeign(system, own) ? [] : removeTree(system, own))),
    ...removeTree(system, inside(dirname(SHIM_PATH))),
    ...removeTree(system, withEmptyParents(system, inside(`.agents/${SKILL}`))),
    ...(repository ? await removeFilter(system, repository) : []),
  ];
}

export async function applyEdits(system: System, checkout: Checkout, edits: readonly Edit[]): Promise<void> {
  for (const edit of edits) await edit.apply();
  if (checkout.repository) await refreshIndex(system, checkout.repository, SCRIPTS);
}

/** Yes if the checkout's scripts lead to this copy of fm-custody. Ask it through `check`: it can throw. */
export async function checkShims(system: System, given: string, config: string): Promise<Probe> {
  const checkout = await openCheckout(system, given);
  if (!system.disk.stat(join(checkout.path, SHIM_PATH)))
    return no('shims-missing', `${checkout.path} has no shims`);
  const mode = readMode(system, checkout.path, config);
  const stale = (await planInstall(system, checkout, mode)).map(({ path }) => relative(checkout.path, path));
  return stale.length === 0
    ? yes(`the shims in ${checkout.path} are up to date; ${describeMode(mode)}`)
    : no('shims-outdated', `out of date in ${checkout.path}: ${stale.join(', ')}; ${describeMode(mode)}`);
}

/** Removes what a killed run left. */
function tidy(system: System, { path, repository }: Checkout): Edit[] {
  const written = [
    ...SCRIPTS,
    INBOX,
    SKILL_PAGE,
    SHIM_PATH,
    ACCEPTED_PATH,
    shim.SMUDGE_PATH,
    shim.COMMAND_PATH,
    shim.BESIDE_PATH,
  ].map((name) => join(path, name));
  return [...removeLeftovers(system, written), ...(repository ? removeGitLeftovers(system, repository) : [])];
}

/** The outermost directory that holds nothing but this one, or nothing at all. Install may have made them all. */
function withEmptyParents(system: System, path: string): string {
  const parent = dirname(path);
  const kind = system.disk.stat(parent)?.kind;
  const isBare = kind === 'directory' && system.disk.list(parent).every((name) => name === basename(path));
  return isBare || kind === undefined ? withEmptyParents(system, parent) : path;
}

/** A link would carry our line into some other checkout. */
function requireBashScript({ disk }: System, path: string): void {
  const kind = disk.stat(path)?.kind;
  if (kind === undefined) return;
  if (kind !== 'file') throw cannotInstall(`${path} is not a regular file`);
  if (!/^#!.*\bbash\b[^\r\n]*\n/.test(`${disk.readRange(path, 0, 256)}`))
    throw cannotInstall(`${path} is not a bash script with LF line endings`);
}

function isForeign({ disk }: System, path: string): boolean {
  return disk.stat(path) !== undefined && !disk.read(path)?.includes(shim.LINE_MARK);
}

function readSkill({ disk, ownCommand }: System): Buffer {
  const path = skillPage({ ownCommand }, basename(SKILL));
  const page = disk.read(path);
  if (page === undefined) throw cannotInstall(`this copy of fm-custody lacks ${path}`);
  return page;
}

function cannotInstall(problem: string): Refusal {
  return new Refusal('cannot-install', `${problem}; nothing was changed, mend that and install again`);
}
