// A clone, its remote and its pull request, for fm-pr-sweep to work on.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readCommandLine } from '../../lib/cli/command-line.ts';
import { PR_SWEEP, SWEEP_VERBS } from '../../lib/cli/pr-sweep.ts';
import { renderReport } from '../../lib/cli/pr-sweep-text.ts';
import { checkValue } from '../../lib/custody/schema.ts';
import { sweepReportSchema } from '../../lib/pr-sweep/report.schema.ts';
import { createGit } from '../../lib/system/git.ts';
import { EXIT_CODES } from '../../lib/system/reasons.ts';
import { createSystem } from '../../lib/system/system.ts';
import { sha256 } from '../../lib/system/text.ts';
import { startGitHub } from './github.ts';
import { BIN, scratchDirectory, scratchEnvironment } from './scratch.ts';

const STAGES = ['triage', 'recorded', 'committed', 'validated', 'published', 'refreshed', 'resolved'];

/** The pull request has a comment, a review, a thread to fix (`fix`) and a thread to decline (`nit`). */
export async function sweepWorld(t, stage?) {
  const directory = scratchDirectory(t);
  const world = new SweepWorld(directory, await startGitHub(t, join(directory, 'remote.git')));
  if (stage) await world.advanceTo(stage);
  return world;
}

export class SweepWorld {
  readonly root;
  readonly bare;
  readonly env;
  readonly original;
  readonly fix;
  readonly nit;
  /** Replace a part of it to inject a fault. Its clock skips over sleeps. */
  system;
  /** The last guard that was printed. `run` passes it unless it is given another. */
  guard;
  #stage = 0;
  #isSettingUp = false;
  #skipsGh = false;
  #gitRules = new Map();

  constructor(
    readonly directory,
    readonly github,
  ) {
    this.root = join(directory, 'clone');
    this.bare = join(directory, 'remote.git');
    this.env = scratchEnvironment(directory, github.env);
    mkdirSync(this.root);
    this.original = this.sh(`
      git init -q --bare --template= ${this.bare} && git init -q --template= -b main
      echo one >a.txt && echo one >b.txt && git add . && git commit -qm Base
      git checkout -qb topic && echo two >>a.txt && git commit -qam Topic
      git remote add origin ${github.remoteUrl} && git push -qu origin main topic && git rev-parse HEAD`);
    github.addComment('Thanks for this.');
    github.addReview('A few things.', { state: 'CHANGES_REQUESTED' });
    this.fix = github.addThread('This is off by one.');
    this.nit = github.addThread('Could this be shorter?');
    const system = createSystem(this.env, this.root, join(BIN, 'fm-pr-sweep'));
    const run = async (program, args, options) => this.#runProgram(system.programs, program, args, options);
    const programs = { ...system.programs, run };
    this.system = { ...system, programs, git: createGit(programs), clock: hurried(system.clock) };
  }

  /** Runs a verb in this process, and gives its report with the exit code and the text. */
  async run(name, ...words): Promise<any> {
    const verb = SWEEP_VERBS.find((each) => each.name === name)!;
    const guard = verb.options.guard && this.guard ? ['--guard', this.guard] : [];
    const line = readCommandLine(PR_SWEEP, [name, ...guard, ...words]);
    assert.ifError(line.problem);
    const { report, refusal } = await verb.answer(line, this.system);
    assert.equal(checkValue(sweepReportSchema, report).problem, undefined);
    this.guard = report.guard ?? this.guard;
    return { ...report, exit: refusal ? EXIT_CODES[refusal.kind] : 0, text: renderReport(report, name) };
  }

  async ok(name, ...words) {
    const report = await this.run(name, ...words);
    assert.equal(report.error, undefined);
    return report;
  }

  /** Runs a verb that has to fail in this way. */
  async fails(exit, code, name, ...words) {
    const report = await this.run(name, ...words);
    assert.deepEqual(
      [report.exit, report.error?.code],
      [exit, code],
      JSON.stringify(report.error ?? report.message),
    );
    return report;
  }

  /** As `fails`, and the record has to stay as it was, byte for byte. */
  async refuses(exit, code, name, ...words) {
    const before = this.stored();
    const report = await this.fails(exit, code, name, ...words);
    assert.equal(this.stored(), before);
    return report;
  }

  async ticket(...words) {
    return (await this.ok('route', ...words)).route.ticket;
  }

  async resume(...words) {
    return this.ok('resume', '--ticket', await this.ticket(...words));
  }

  /** Takes the usual steps up to a stage. They are only the setting for a test, so they skip gh. */
  async advanceTo(stage) {
    const steps = [
      async () => this.ok('start', '--ticket', await this.ticket()),
      () => this.ok('record', '--plan', this.planFile()),
      () => this.commitFix(),
      () => this.ok('validate'),
      () => this.ok('publish'),
      () => this.ok('refresh'),
      () => this.ok('resolve'),
    ];
    this.#isSettingUp = true;
    while (this.#stage <= STAGES.indexOf(stage)) await steps[this.#stage++]();
    this.#isSettingUp = false;
  }

  /** For a long test of what the sweep decides, which gh would only slow down. */
  withoutGh() {
    this.#skipsGh = true;
    return this;
  }

  commitFix(text = 'fixed\n') {
    this.write('a.txt', text);
    return this.ok('commit', '-m', 'Fix it');
  }

  /** Addresses `fix` and declines all else, unless `change` edits the plan. */
  planFile(change = (_plan) => {}) {
    const { conversationComments, reviews, reviewThreads } = this.record().feedback.snapshot;
    const decide = (kind) => (node) =>
      node.id === this.fix.id && !node.isResolved
        ? { id: node.id, kind, disposition: 'addressed', note: '' }
        : { id: node.id, kind, disposition: 'non-actionable', note: 'It is fine as it is.' };
    const ledger = [
      ...reviewThreads.map(decide('thread')),
      ...reviewThreads.flatMap(({ comments }) => comments).map(decide('thread_comment')),
      ...conversationComments.map(decide('conversation_comment')),
      ...reviews.map(decide('review')),
    ];
    const plan = { ledger, ownedPaths: this.fix.isResolved ? [] : ['a.txt'] };
    change(plan);
    return this.write('../plan.json', JSON.stringify(plan));
  }

  path(name = 'state.json') {
    return join(this.root, '.git/fm/pr-sweep', sha256(this.root), name);
  }

  stored(name?) {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), 'utf8') : undefined;
  }

  record() {
    return JSON.parse(this.stored()!);
  }

  write(name, text, mode?) {
    const path = join(this.root, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { mode });
    return path;
  }

  hook(name, script) {
    return this.write(`.git/hooks/${name}`, `#!/bin/sh\n${script}\n`, 0o755);
  }

  sh(script) {
    return execFileSync('sh', ['-ec', script], {
      cwd: this.root,
      env: this.env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();
  }

  head() {
    return this.sh('git rev-parse HEAD');
  }

  remoteHead() {
    return readFileSync(join(this.bare, 'refs/heads/topic'), 'utf8').trim();
  }

  /** Someone else adds a commit to a branch of the remote. */
  moveRemote(branch) {
    return this.sh(`cd ${this.bare}; tip=$(git commit-tree -p ${branch} -m Other '${branch}^{tree}')
      git update-ref refs/heads/${branch} $tip; echo $tip`);
  }

  /** Makes the clone the worktree of a task. */
  becomeTask(id = 'job', more = '') {
    const meta = `window=crew:fm-${id}\nworktree=${this.root}\nproject=${this.root}\npr=${this.github.pull.url}\n`;
    this.write(`../home/state/${id}.meta`, meta + more);
  }

  /** Has `replace` run the next Git command with this word in it. It gets a function that runs the real one. */
  interceptGit(word, replace) {
    this.#gitRules.set(word, replace);
  }

  /** What gh would print, without the cost of starting it. */
  answerWithoutGh(input) {
    const stdout = `HTTP/1.1 200 OK\n\r\n${JSON.stringify(this.github.execute(JSON.parse(input)))}`;
    return { end: 'exited', exitCode: 0, stdout, stderr: '' };
  }

  #runProgram(programs, program, args, options) {
    if (program === 'gh' && (this.#isSettingUp || this.#skipsGh)) return this.answerWithoutGh(options.input);
    const run = () => programs.run(program, args, options);
    const word = args.find((each) => this.#gitRules.has(each));
    const replace = this.#gitRules.get(word);
    this.#gitRules.delete(word);
    return replace ? replace(run) : run();
  }
}

function hurried(clock) {
  let skipped = 0;
  return {
    ...clock,
    now: () => clock.now() + skipped,
    mark: () => ({ ...clock.mark(), skipped }),
    since: (instant) => clock.since(instant) + skipped - (instant.skipped ?? 0),
    sleep: async (milliseconds) => {
      skipped += milliseconds;
    },
  };
}
