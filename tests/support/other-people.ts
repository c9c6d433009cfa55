// Random histories in which other people work on the base and the branch. Every commit adds a file of its own, so
// what anybody added or removed can be read from trees, with no help from the code under test.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { Sandbox } from './base-sync.ts';
import { mortal } from './mortal.ts';

const add = (name) => `echo ${name} > ${name}; git add .; git commit -qm 'Add ${name}'`;
/** Sets $c to one of the three newest commits of a range. */
const choose = (range, n) =>
  `c=$(git rev-list --first-parent --no-merges -3 ${range} | tail -n +${n % 3} | head -n 1); test -n "$c"`;
const purge = (range, n) => `${choose(range, n)}; git rebase -q --onto $c^ $c`;
const revert = (range, n) => `${choose(range, n)}; git revert --no-edit $c`;
const rewrite = (id) => `git commit -q --amend -m 'Reworded ${id}'`;

const ON_BASE = {
  push: (id) => add(`base-${id}`),
  purge: (_, n) => purge('root..', n),
  rewrite: (id) => `${choose('root..', 0)}; ${rewrite(id)}`,
  revert: (_, n) => revert('root..', n),
  squash: (id) => `git merge -q --squash topic; git commit -qm 'Squashed ${id}'`,
  merge: () => 'git merge -q --no-ff --no-edit topic',
  pick: (_, n) => `${choose('main..topic', n)}; git cherry-pick $c`,
};
const ON_BRANCH = {
  push: (id) => add(`peer-${id}`),
  purge: (_, n) => purge('main..', n),
  rewrite: (id) => `${choose('main..', 0)}; ${rewrite(id)}`,
  revert: (_, n) => revert('main..', n),
  squash: (id) => `git reset -q --soft $(git merge-base main HEAD); git commit -qm 'Folded ${id}'`,
  update: () => 'git merge -q --no-edit main',
  delete: () => 'git switch -q main; git branch -D topic',
};
const BY_US = {
  commit: (id) => add(`own-${id}`),
  amend: (id) => `${add(`own-${id}`)}; git commit -q --amend -m 'Amended ${id}'`,
  fetch: () => 'git fetch -q --prune',
  push: () => 'git push -qu origin topic',
};
const AFTER_A_STOP = {
  merge: () => 'git pull -q --no-rebase --no-edit origin topic',
  pull: () => 'git pull -q --rebase origin topic',
  yield: () => 'git fetch -q --prune; git reset -q --hard origin/topic',
  rebase: () => 'git fetch -q; git rebase -q origin/main',
  insist: () => 'git push -qfu origin topic',
};

// No push can lease the base, so a change to it after the last look is for the next run to mend.
const MOMENTS = { base: /^(git (ls-remote|rebase)|sh )/, branch: /^(git (ls-remote|fetch|rebase|push)|sh )/ };

const eventOf = (where, table) =>
  fc.record({ where: fc.constant(where), what: fc.constantFrom(...Object.keys(table)), n: fc.nat(5) });
const theirs = fc.oneof({ arbitrary: eventOf('base', ON_BASE), weight: 2 }, eventOf('branch', ON_BRANCH));
const round = fc.record({
  before: fc.array(fc.oneof(theirs, eventOf('us', BY_US)), { minLength: 1, maxLength: 3 }),
  during: fc.option(theirs, { freq: 2 }),
  remedy: eventOf('us', AFTER_A_STOP),
});

class World {
  /** Files that somebody else took away, and nobody else has put back. */
  removed = new Set<string>();
  /** Files that somebody else has squashed into a commit of the branch, which thereby offers them. */
  folded = new Set<string>();
  serial = 0;
  story: string[] = [];

  constructor(
    readonly box,
    readonly tally,
  ) {
    box.sh('git tag root main~', box.origin);
    box.sh('git push -qu origin topic');
  }

  files(commit, where = this.box.origin) {
    return this.box
      .sh(`git ls-tree --name-only ${commit} 2>/dev/null || true`, where)
      .split('\n')
      .filter(Boolean);
  }

  /** What the base would hold if the remote branch were merged now. */
  offered() {
    return this.files(
      '$(git merge-tree --write-tree main topic 2>/dev/null | head -n 1 | grep . || echo main)',
    );
  }

  happen({ where, what, n }) {
    const id = ++this.serial;
    this.story.push(`${id}: ${where} ${what} ${n}`);
    const attempt = (text, directory) =>
      this.box.sh(
        `(set -e; export GIT_AUTHOR_DATE='${1_700_000_000 + id} +0000'; ${text}) >/dev/null 2>&1; git rebase --abort 2>/dev/null; git reset -q --hard`,
        directory,
      );
    if (where === 'us') return void attempt({ ...BY_US, ...AFTER_A_STOP }[what](id), this.box.work);
    const [branch, table] = where === 'base' ? ['main', ON_BASE] : ['topic', ON_BRANCH];
    const before = this.files(branch);
    attempt(`git switch -q ${branch}; ${table[what](id, n)}`, this.box.origin);
    this.box.sh('git switch -q main', this.box.origin);
    const after = this.files(branch);
    if (where === 'branch' && what === 'squash') {
      const base = this.files('main');
      for (const file of after) if (!base.includes(file)) this.folded.add(file);
    }
    for (const file of before) if (!after.includes(file)) this.removed.add(`${where} ${file}`);
    for (const file of after) if (!before.includes(file)) this.removed.delete(`${where} ${file}`);
  }

  async live(rounds) {
    for (const { before, during, remedy } of rounds) {
      for (const event of before) this.happen(event);
      await this.run(during);
      if (this.box.record.status !== 'stopped') continue;
      this.happen(remedy);
      await this.run();
    }
  }

  async run(during?) {
    const { box } = this;
    const own = this.files('HEAD', box.work).filter((file) => /^(own|one|two)/.test(file));
    let [due, moments, seen] = [during, 0, undefined];
    const before = (step) => {
      if (due && MOMENTS[due.where].test(step) && moments++ === due.n) this.happen(due);
      if (step.startsWith('git push'))
        seen = { tip: box.published(), offered: this.offered(), main: box.tip };
    };
    const after = (step) => {
      if (step.startsWith('git push') && box.published() !== seen.tip) this.checkPush(seen);
    };
    const { status, base_sync, base_sync_recovery } = await box.run({}, mortal(box.system(), before, after));
    this.count(base_sync_recovery.stop?.kind ?? status);

    const kept = this.files('HEAD', box.work);
    for (const file of own)
      assert.ok(kept.includes(file) || this.removed.has(`base ${file}`), `${file} was lost`);
    if (status === 'ready') assert.equal(box.sh(`git merge-base HEAD ${base_sync.tip}`), base_sync.tip);
    if (status !== 'already_in_base') return;
    const base = this.files(base_sync.tip, box.work);
    for (const file of own)
      assert.ok(base.includes(file) || this.removed.has(`base ${file}`), `the base lacks ${file}`);
  }

  checkPush({ tip, offered: before, main }) {
    this.count('pushes');
    assert.notEqual(tip, '', 'a deleted branch was pushed again');
    assert.equal(this.box.tip, main, 'the base was pushed to');
    const [base, after] = [this.files('main'), this.offered()];
    const wasRemoved = (file, where) => this.removed.has(`${where} ${file}`);
    for (const file of after.filter((each) => !base.includes(each))) {
      const isBack = !before.includes(file) && (wasRemoved(file, 'base') || wasRemoved(file, 'branch'));
      assert.ok(!isBack, `${file} was put back`);
      assert.ok(
        /^(own|one|two|peer)/.test(file) || this.folded.has(file),
        `${file} is not the branch's to offer`,
      );
    }
    for (const file of before.filter((each) => !after.includes(each) && !wasRemoved(each, 'base')))
      assert.fail(`${file} was taken away`);
  }

  explain(error) {
    const graph = (where) => this.box.sh('git log --graph --oneline --decorate --branches', where);
    return new Error([error.message, this.story.join(', '), graph(this.box.origin)].join('\n'), {
      cause: error,
    });
  }

  count(outcome) {
    this.story.push(outcome);
    this.tally[outcome] = (this.tally[outcome] ?? 0) + 1;
  }
}

export async function checkHistories(t, options) {
  const tally = {};
  const property = fc.asyncProperty(fc.array(round, { minLength: 4, maxLength: 4 }), async (rounds) => {
    const world = new World(new Sandbox(t, { push: true }), tally);
    await world.live(rounds).catch((error) => Promise.reject(world.explain(error)));
  });
  await fc.assert(property, { ...options, unbiased: true, endOnFailure: true });
  t.diagnostic(JSON.stringify(tally));
  assert.ok(tally.pushes > 0, 'no history led to a push');
}
