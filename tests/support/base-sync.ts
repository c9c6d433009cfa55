// A real origin, and a clone on `topic` that is two commits ahead of `main` and one behind it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { abandon, grantRepair, recoverBase, resumeAsOwner } from '../../lib/base-sync/owner.ts';
import { runSync } from '../../lib/base-sync/run.ts';
import { readLatestRun, runPath } from '../../lib/base-sync/store.ts';
import { openWorkplace } from '../../lib/branch/workplace.ts';
import { createSystem } from '../../lib/system/system.ts';
import { BIN, scratchDirectory, scratchEnvironment } from './scratch.ts';

/** Shell text for gates and fixers. $BOX is the sandbox. */
export const SHELL = {
  moveBase: 'cd "$BOX/origin" && echo more >> moving && git add moving && git commit -qm Move',
  keepBoth: `sed -i.bak '/^[<=>]\\{7\\}/d' shared && rm shared.bak`,
  count: (name) => `echo "$FM_HEAD" >> "$BOX/${name}"`,
  whileFile: (name, text) => `if [ -e "$BOX/${name}" ]; then ${text}; fi`,
  once: (name, text) => `if mkdir "$BOX/${name}" 2>/dev/null; then ${text}; fi`,
};

const SET_UP = `set -e
git init -q -b main origin; cd origin
echo start > shared; echo secret > .gitignore; git add .; git commit -qm Start; cd ..
git clone -q origin work; cd work; git switch -qc topic
for name in one two; do echo $name > $name; git add .; git commit -qm "Add $name"; done
${SHELL.moveBase}`;

export class Sandbox {
  constructor(t, settings = {}, directory = scratchDirectory(t)) {
    this.directory = directory;
    this.work = join(directory, 'work');
    this.origin = join(directory, 'origin');
    this.env = scratchEnvironment(directory, { BOX: directory });
    this.sh(SET_UP, directory);
    this.set({ gate: SHELL.count('gates'), ...settings });
  }

  sh(text, cwd = this.work) {
    return execFileSync('/bin/sh', ['-c', text], { cwd, env: this.env, stdio: 'pipe' }).toString().trim();
  }

  /** Replaces settings. A list gives several values, and an empty list none. */
  set(settings) {
    const path = join(this.env.HOME, '.gitconfig');
    this.settings = { ...this.settings, ...settings };
    const lines = Object.entries(this.settings).flatMap(([key, values]) =>
      [values].flat().map((value) => `${key} = ${JSON.stringify(`${value}`)}\n`),
    );
    writeFileSync(path, `[fm-base-sync]\n${lines.join('')}`);
  }

  write(path, text = '') {
    mkdirSync(dirname(join(this.directory, path)), { recursive: true });
    writeFileSync(join(this.directory, path), text);
  }

  read(path) {
    const file = path.startsWith('/') ? path : join(this.directory, path);
    return existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  }

  /** The heads on which a command made with `SHELL.count` has run. */
  runsOf(name) {
    return this.read(name)?.trim().split('\n') ?? [];
  }

  commit(file, text, { where = 'work', subject = `Write ${file}` } = {}) {
    this.write(join(where, file), text);
    return this.sh(
      `git add -f ${file} && git commit -qm '${subject}' && git rev-parse HEAD`,
      join(this.directory, where),
    );
  }

  moveBase() {
    return this.sh(`${SHELL.moveBase} && git rev-parse HEAD`);
  }

  /** Somebody else runs shell text on a branch of the origin. */
  elsewhere(branch, text) {
    return this.sh(`set -e; git switch -q ${branch}; ${text}; git switch -q main`, this.origin);
  }

  /** Where the origin has a branch, or nothing. */
  published(branch = 'topic', where = this.origin) {
    return this.sh(`git for-each-ref --format='%(objectname)' refs/heads/${branch}`, where);
  }

  /** Makes both sides add a line to `shared`. */
  conflict() {
    this.commit('shared', 'start\ntheirs\n', { where: 'origin' });
    return this.commit('shared', 'start\nours\n');
  }

  addTask(id = 'one') {
    this.write(
      `home/state/${id}.meta`,
      `window=crew:fm-${id}\nworktree=${this.work}\nproject=${this.work}\nharness=claude\n`,
    );
    this.write(`home/data/${id}/brief.md`, 'Add two files.\n');
  }

  get head() {
    return this.sh('git rev-parse HEAD');
  }

  get tip() {
    return this.sh('git rev-parse main', this.origin);
  }

  /** The subjects of the branch's own commits, oldest first. It throws unless the branch has the base's tip. */
  get subjects() {
    const { tip } = this;
    return this.sh(
      `git merge-base --is-ancestor ${tip} HEAD && git log --reverse --format=%s ${tip}..`,
    ).split('\n');
  }

  get repository() {
    const gitDirectory = join(this.work, '.git');
    return { topLevel: this.work, commonDirectory: gitDirectory, gitDirectory };
  }

  get record() {
    return readLatestRun({ disk: this.system().disk, repository: this.repository });
  }

  get recordPath() {
    return runPath(this.repository, this.record.id, 'run.json');
  }

  system(env = {}) {
    return createSystem({ ...this.env, ...env }, this.work, join(BIN, 'fm-base-sync'));
  }

  place(system = this.system()) {
    return openWorkplace(system, {});
  }

  async run(request = {}, system = this.system()) {
    return runSync(await this.place(system), request);
  }

  async recover({ drive = true, id = this.record.id, system = this.system() } = {}) {
    return recoverBase(await this.place(system), id, drive);
  }

  async ownerResume(system = this.system()) {
    return resumeAsOwner(await this.place(system), undefined);
  }

  async grant(kind, changes = {}, system = this.system()) {
    const pass = this.record.passes.at(-1).index;
    const request = {
      kind,
      rounds: 1,
      head: this.head,
      pass,
      request: 'first',
      reason: 'A test',
      ...changes,
    };
    return grantRepair(await this.place(system), undefined, request);
  }

  async abandon(head = this.head, system = this.system()) {
    return abandon(await this.place(system), undefined, head);
  }

  /** Has the base move during every gate, until the episode is spent. */
  async exhaust() {
    this.set({ gate: `${SHELL.count('gates')}; ${SHELL.whileFile('racing', SHELL.moveBase)}` });
    this.write('racing');
    const run = await this.run();
    this.sh('rm "$BOX/racing"');
    return run;
  }
}

/** A run in a few words, such as `stopped:exhausted 4/4 e0 #4`: its episode, then its lifetime count. */
export function standing({ status, base_sync, resource_block, base_sync_recovery: { stop, episodes } }) {
  const { used, limit, id } = episodes.at(-1);
  const why = [status, stop?.kind, resource_block?.cause].filter(Boolean).join(':');
  return `${why} ${used}/${limit} e${id} #${base_sync.attempts}`;
}

/** A task's run with everything in it: a conflict and its fixer, a base that moves in the gate, and a push. */
export function eventfulSandbox(t) {
  const box = new Sandbox(t, {
    // Each takes effect in one step and may be repeated, so that a kill in the middle of it does no harm.
    gate: 'cd "$BOX/origin/.git" && cp refs/heads/next ../../tip && mv ../../tip refs/heads/main',
    fixer: `printf 'start\\ntheirs\\nours\\n' > shared`,
    push: true,
  });
  box.conflict();
  box.addTask();
  box.sh('git push -q origin topic');
  box.sh(`git switch -qc next; ${SHELL.moveBase}; git symbolic-ref HEAD refs/heads/main`, box.origin);
  return box;
}

export function assertFinished(box) {
  const { record, head } = box;
  assert.equal(standing(record), 'ready 2/4 e0 #2');
  assert.deepEqual(
    record.base_sync_recovery.operations.map(({ finished, failed }) => finished && !failed),
    [true, true],
  );
  assert.deepEqual(box.subjects, ['Add one', 'Add two', 'Write shared']);
  assert.equal(box.sh('cat one two shared moving'), 'one\ntwo\nstart\ntheirs\nours\nmore\nmore');
  assert.equal(box.sh('git status --porcelain; git branch --list "fm-*"; git worktree list | sed 1d'), '');
  assert.deepEqual([record.gate.head, box.sh('git rev-parse topic', box.origin)], [head, head]);
  assert.deepEqual([record.driver, record.outbox], [null, []]);
  assert.match(box.read('home/state/one.inbox/.notice'), new RegExp(`to ${head}`));
}
