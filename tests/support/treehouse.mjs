#!/usr/bin/env node
// Stands in for treehouse 2.3: `get`, `get --lease [--lease-holder H]` and `return [--force] PATH`, on real
// worktrees and the real state file's format. Link it onto PATH as `treehouse`. It takes no lock.
import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, readSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { parseArgs } from 'node:util';

const git = (...args) => execFileSync('git', args, { encoding: 'utf8' }).trim();
const repo = dirname(git('rev-parse', '--path-format=absolute', '--git-common-dir'));
const pool = join(process.env.HOME, '.treehouse', basename(repo));
const stateFile = join(pool, 'treehouse-state.json');

function update(change) {
  const { worktrees } = existsSync(stateFile)
    ? JSON.parse(readFileSync(stateFile, 'utf8'))
    : { worktrees: [] };
  const result = change(worktrees);
  writeFileSync(`${stateFile}.tmp`, JSON.stringify({ worktrees }, null, 2));
  renameSync(`${stateFile}.tmp`, stateFile);
  return result;
}

function acquire(hold) {
  mkdirSync(pool, { recursive: true });
  return update((worktrees) => {
    const free = worktrees.find((entry) => !entry.leased && !entry.owner_pid);
    if (free) return Object.assign(free, hold).path;
    const name = `${worktrees.length + 1}`;
    const path = join(pool, name, basename(repo));
    git('worktree', 'add', '-q', '--detach', path);
    worktrees.push({ name, path, created_at: new Date().toISOString(), ...hold });
    return path;
  });
}

/** As the real one does, this throws away whatever is in the slot. */
function giveBack(path) {
  git('-C', path, 'checkout', '-q', '--force', '--detach', git('-C', repo, 'rev-parse', 'HEAD'));
  git('-C', path, 'clean', '-qfd');
  update((worktrees) => {
    const index = worktrees.findIndex((entry) => entry.path === path);
    const { name, created_at } = worktrees[index];
    worktrees[index] = { name, path, created_at };
  });
}

function confirmIfDirty(path) {
  if (git('-C', path, 'status', '--porcelain') === '') return true;
  console.error('Clean worktree and return to pool? [Y/n]');
  const answer = Buffer.alloc(256);
  return readSync(0, answer) > 0 && !/^n/i.test(`${answer}`);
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
