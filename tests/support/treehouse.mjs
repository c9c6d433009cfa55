#!/usr/bin/env node
// Stands in for treehouse 2.3: `get`, `get --lease [--lease-holder H]` and `return [--force] PATH`, on real
// worktrees and the real state file's format. Link it onto PATH as `treehouse`. bats/pool.bats passes on both.
// It takes no lock, fetches nothing, and names a pool after the repository alone, without a hash of its origin.
import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { parseArgs } from 'node:util';

const git = (...args) => execFileSync('git', args, { encoding: 'utf8' }).trim();
const read = (path) => (fs.existsSync(path) ? fs.readFileSync(path, 'utf8') : '');
const repo = dirname(git('rev-parse', '--path-format=absolute', '--git-common-dir'));
const pool = join(process.env.HOME, '.treehouse', basename(repo));
const stateFile = join(pool, 'treehouse-state.json');
const isDirty = (path) => git('-C', path, 'status', '--porcelain') !== '';

function fail(message) {
  console.error(message);
  process.exit(1);
}

function update(change) {
  const { worktrees } = JSON.parse(read(stateFile) || '{"worktrees":[]}');
  const result = change(worktrees);
  fs.writeFileSync(`${stateFile}.tmp`, JSON.stringify({ worktrees }, null, 2));
  fs.renameSync(`${stateFile}.tmp`, stateFile);
  return result;
}

function acquire(hold) {
  fs.mkdirSync(pool, { recursive: true });
  const path = update((worktrees) => {
    const entry = worktrees.find(isFree) ?? addSlot(worktrees);
    reset(entry);
    return Object.assign(entry, hold).path;
  });
  const hooks = /^post_create = (.+)/m.exec(read(join(process.env.HOME, '.config/treehouse/config.toml')));
  for (const hook of JSON.parse(hooks?.[1] ?? '[]')) spawnSync('sh', ['-c', hook], { cwd: path });
  return path;
}

function isFree({ path, leased, owner_pid }) {
  if (leased || fs.existsSync(`/proc/${owner_pid}/cwd`) || processesIn(path).length > 0) return false;
  return !isDirty(path) && git('-C', path, 'rev-list', 'HEAD', '--not', mainLine(path)) === '';
}

function addSlot(worktrees) {
  const limit = Number(/^max_trees = (\d+)/m.exec(read(join(repo, 'treehouse.toml')))?.[1] ?? 16);
  if (worktrees.length >= limit) fail(`all ${limit} worktrees are in use or dirty (max_trees = ${limit}).`);
  const name = `${worktrees.length + 1}`;
  const path = join(pool, name, basename(repo));
  git('worktree', 'add', '-q', '--detach', path);
  worktrees.push({ name, path, created_at: new Date().toISOString() });
  return worktrees.at(-1);
}

/** The slot may be another clone's. */
function mainLine(path) {
  return /^HEAD (\w+)/m.exec(git('-C', path, 'worktree', 'list', '--porcelain'))[1];
}

/** Ignored files stay, and everything else is thrown away. */
function reset(entry) {
  git('-C', entry.path, 'checkout', '-q', '--force', '--detach', mainLine(entry.path));
  git('-C', entry.path, 'clean', '-qfd');
  for (const key of Object.keys(entry)) if (/^(lease|owner)/.test(key)) delete entry[key];
}

function processesIn(path) {
  const top = `${fs.realpathSync(path)}/`;
  const isInside = (pid) => {
    try {
      return `${fs.readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(top);
    } catch {
      return false;
    }
  };
  return fs.readdirSync('/proc').map(Number).filter(isInside);
}

/** A path is known only as the pool spells it. Whoever is in the slot is killed, except our own ancestors. */
function giveBack(path) {
  update((worktrees) => {
    const entry = worktrees.find((each) => each.path === path);
    if (!entry) fail(`worktree ${path} is not managed by treehouse`);
    const lineage = (pid) =>
      pid ? [pid, ...lineage(Number(/PPid:\s+(\d+)/.exec(read(`/proc/${pid}/status`))?.[1]))] : [];
    const spared = lineage(process.pid);
    for (const pid of processesIn(path))
      if (!spared.includes(pid)) spawnSync('sh', ['-c', `kill -KILL ${pid}`]);
    reset(entry);
  });
}

function confirmIfDirty(path) {
  git('-C', path, 'checkout', '-q', '--detach');
  if (!isDirty(path)) return true;
  console.error('Clean worktree and return to pool? [Y/n]');
  const answer = Buffer.alloc(256);
  return fs.readSync(0, answer) > 0 && !/^n/i.test(`${answer}`);
}

const flag = { type: 'boolean' };
const options = { lease: flag, force: flag, 'no-fetch': flag, 'lease-holder': { type: 'string' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
if (positionals[0] === 'return') {
  if (values.force || confirmIfDirty(positionals[1])) giveBack(positionals[1]);
} else if (positionals[0] !== 'get') throw new Error(`the stand-in has no ${positionals[0]}`);
else if (values.lease) {
  const lease = { lease_id: randomBytes(16).toString('hex'), lease_holder: values['lease-holder'] };
  console.log(acquire({ leased: true, ...lease, leased_at: new Date().toISOString() }));
} else {
  const path = acquire({ owner_pid: process.pid, owner_started_at: Math.round(performance.timeOrigin) });
  const env = { ...process.env, TREEHOUSE_DIR: path };
  spawnSync(process.env.SHELL || '/bin/sh', { cwd: path, env, stdio: 'inherit' });
  if (confirmIfDirty(path)) giveBack(path);
}
