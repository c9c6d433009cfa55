#!/usr/bin/env node
// Stands in for no-mistakes 1.57: a real bare gate with its two hooks, and a table of runs that never move
// by themselves. Link it onto PATH as `no-mistakes`. `stand-in set KEY=VALUE...` edits the branch's newest run.
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { encode } from '@toon-format/toon';

const root = process.env.NM_HOME || join(process.env.HOME, '.no-mistakes');
const git = (...args) => spawnSync('git', args, { encoding: 'utf8' }).stdout.trim();
const checkout = () => dirname(git('rev-parse', '--path-format=absolute', '--git-common-dir'));
const gateOf = (repo) =>
  join(root, 'repos', `${createHash('sha256').update(repo).digest('hex').slice(0, 12)}.git`);
const currentBranch = () => git('branch', '--show-current');
const emit = (...parts) => console.log(parts.map((part) => encode(part)).join('\n'));

const readRuns = (gate) => JSON.parse(readFileSync(join(gate, 'runs.json'), 'utf8'));
function writeRuns(gate, runs) {
  writeFileSync(join(gate, `runs.${process.pid}`), JSON.stringify(runs));
  renameSync(join(gate, `runs.${process.pid}`), join(gate, 'runs.json'));
}

const isActive = ({ status }) => status === 'pending' || status === 'running';
const isStranded = (run) =>
  !run.returned &&
  (run.pushed ? run.head !== run.pushed : run.head !== run.submitted || !(isActive(run) || run.verified));

function init() {
  const gate = gateOf(checkout());
  mkdirSync(gate, { recursive: true });
  execFileSync('git', ['init', '-q', '--bare', gate]);
  const self = `'${process.execPath}' '${import.meta.filename}'`;
  const hooks = {
    'pre-receive': `next=$(pwd -P)/hooks/pre-receive.no-mistakes-user\n[ ! -x "$next" ] || exec "$next"`,
    'post-receive': `while read -r _ new ref; do ${self} notify-push "$ref" "$new"; done`,
  };
  for (const [name, text] of Object.entries(hooks))
    writeFileSync(join(gate, 'hooks', name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  writeRuns(gate, []);
  git('remote', 'add', 'no-mistakes', gate);
}

function startRun(gate, branch, head) {
  const end = (run) =>
    run.branch === branch && isActive(run) ? { ...run, status: 'cancelled', verified: true } : run;
  const earlier = readRuns(gate).map(end);
  const id = `01K5M3Q8ZP4T7W2X9B6C1D0E${`${earlier.length}`.padStart(2, '0')}`;
  writeRuns(gate, [{ id, branch, status: 'running', head, submitted: head }, ...earlier]);
}

function overview(runs, branch) {
  const show = ({ id, branch, status, head }) => ({ id, branch, status, head: head.slice(0, 8) });
  const own = runs.find((run) => run.branch === branch && isActive(run));
  const other = runs.find(isActive);
  const steps = [{ step: 'review', status: 'awaiting_approval', findings: 1, duration_ms: 48000 }];
  const parked = { awaiting_agent: 'parked 12m4s', steps };
  const recent = runs.slice(0, 10).map((run) => ({ ...show(run), pr: '' }));
  emit(
    { bin: process.argv[1], repo: checkout(), current_branch: branch || 'unknown', daemon: 'running' },
    ...(own ? [{ active_run: { ...show(own), ...(own.parked && parked) } }] : []),
    ...(!own && other ? [{ other_branch_active_run: show(other) }] : []),
    ...(own?.parked ? [{ gate: { step: 'review', status: 'awaiting_approval' }, help: ['respond'] }] : []),
    runs.length === 0
      ? { runs: '0 runs yet in this repository' }
      : { count: `${recent.length} of ${runs.length} total`, runs: recent },
    { help: ['Run `no-mistakes axi run --intent "<goal>"`, then wait'] },
  );
}

function classify(run, runs, branch) {
  if (branch === '') return ['ambiguous_context', 'blocked_ambiguous_context'];
  if (runs.length === 0) return ['legacy_unbound', 'blocked_legacy_unbound'];
  if (run === undefined) return ['ambiguous_context', 'blocked_wrong_branch'];
  if (run.pushing) return ['push_in_progress', 'blocked_push_in_progress'];
  if (isStranded(run) || (isActive(run) && !run.pushed))
    return ['pipeline_owned', `blocked_pipeline_owned${isActive(run) ? '' : '_recoverable'}`];
  if (!run.pushed)
    return run.returned ? ['custody_returned', 'custody_returned'] : ['user_owned', 'user_owned'];
  if (git('--no-optional-locks', 'status', '--porcelain') !== '') return ['dirty', 'blocked_dirty'];
  return run.offline ? ['offline', 'blocked_offline'] : ['synchronized', 'already_synchronized'];
}

function syncCheck(runs, branch) {
  const own = runs.filter((run) => run.branch === branch);
  const run = own.find((each) => isActive(each) || isStranded(each)) ?? own[0];
  const [state, safety] = classify(run, runs, branch);
  const local = { branch, head: git('rev-parse', 'HEAD') };
  const pipeline = { run: run?.id ?? '', status: run?.status ?? '', pushed_head: run?.pushed ?? '' };
  const blocked = safety.startsWith('blocked');
  emit({
    branch_sync: { state, changed: false, local, pipeline, safety },
    ...(blocked && { error: safety }),
  });
  process.exitCode = blocked ? 1 : 0;
}

function inRepository(command, args) {
  const [gate, branch] = [gateOf(checkout()), currentBranch()];
  if (!existsSync(gate)) return fail("repo not initialized (run 'no-mistakes init' first)");
  const runs = readRuns(gate);
  const newest = runs.find((run) => run.branch === branch);
  if (command === 'axi') return overview(runs, branch);
  if (command === 'axi sync --check') return syncCheck(runs, branch);
  if (newest === undefined) return fail(`no previous run for branch ${branch}`);
  if (command === 'rerun') return startRun(gate, branch, newest.head);
  if (!command.startsWith('stand-in set ')) return fail(`the stand-in has no ${command}`);
  Object.assign(newest, Object.fromEntries(args.slice(2).map((pair) => pair.split('='))));
  return writeRuns(gate, runs);
}

function fail(error) {
  emit({ error });
  process.exitCode = 1;
}

const args = process.argv.slice(2);
if (args[0] === 'init') init();
else if (args[0] === 'notify-push') startRun(process.cwd(), args[1].replace('refs/heads/', ''), args[2]);
else inRepository(args.join(' '), args);
