// A task whose worktree holds a mixture of work, and the search for all of it once the task is retired.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { retireTask } from '../../lib/lifecycle/retire/retire.ts';
import { Refusal } from '../../lib/system/errors.ts';
import { findTask, loadTask } from '../../lib/task/task.ts';
import { scratchTask } from './custody.ts';
import { mortal } from './mortal.ts';

// `mine` writes a word that exists nowhere else. `save` commits one, and notes the commit.
const TOOLS = `
mine() { word="word-$(wc -l <"$HOME/words" | tr -d ' ')."; echo "$word" >>"$HOME/words"; mkdir -p "$(dirname "$1")"; echo "$2$word" >>"$1"; }
save() { mine saved; git add saved; git commit -qm saved; git rev-parse HEAD >>"$HOME/commits"; }
stage() { mine staged; git add staged; rm staged; }
sub() { git -c protocol.file.allow=always submodule -q "$@"; }
`;
const PROJECT = `
: >"$HOME/words"; : >"$HOME/commits"
git init -q ../library; (cd ../library; echo '*.log' >.gitignore; git add .; git commit -qm first)
printf '%s\\n' '*.log' out node_modules >.gitignore; echo '*.nb filter=strip' >.gitattributes
git config filter.strip.clean 'grep -v ^output'
mkdir src; for name in a.nb src/one src/two src/three; do echo cell >$name; done; ln -s one src/link
sub add ../library; git add .; git commit -qm project`;

/** What `git status` does not show. */
const HIDDEN = {
  ignored: 'mine a.log; mine src/b.log; mine "out/it\'s\nä/-x"',
  filtered: 'mine a.nb output; git add a.nb',
  overlooked: 'git update-index --assume-unchanged src/one; mine src/one',
  skipped: 'git update-index --skip-worktree src/two; mine src/two',
  modes:
    'mine out/shut/a; chmod 400 out/shut/a; chmod 500 out/shut; mkfifo out/pipe; ln -s /nowhere out/link; chmod 555 src',
  committed: 'save',
  amended: 'save; git reset -q --keep HEAD~; save; git reset -q --keep HEAD~',
  detached: 'git checkout -q --detach; save; git checkout -q fm/one',
  stashedElsewhere:
    'git checkout -qb side; mine .gitattributes "#"; git stash -q -- .gitattributes; git checkout -q fm/one',
  inGitDirectory: 'mine "$(git rev-parse --git-dir)/notes"',
  submoduleIgnored: 'mine library/a.log',
  submoduleTag: '(cd library; git checkout -q --detach; save; git tag mine); sub update',
  submoduleStash: '(cd library; mine .gitignore "#"; git stash -q)',
  submoduleWorktree:
    '(cd library; git worktree add -q --detach "$HOME/of-library"; cd "$HOME/of-library"; save; stage)',
  repository:
    'git init -q out/repo; cd out/repo; save; stage; git worktree add -q --detach ../twin; cd ../twin; save; stage',
  repositoryInCache: 'git init -q node_modules/linked; cd node_modules/linked; save',
  repositoryWithOutpost:
    'git init -q out/base; cd out/base; save; git worktree add -q --detach "$HOME/outpost"; cd "$HOME/outpost"; stage',
  worktree: 'git worktree add -q --detach out/tree; cd out/tree; save; stage',
};
const VISIBLE = {
  untracked: 'mine notes',
  staged: 'stage',
  stashed: 'mine .gitignore "#"; git stash -q -- .gitignore',
  submoduleCommit: 'cd library; save',
  deinitialized:
    '[ ! -e library/a.log ] && git submodule -q deinit library 2>/dev/null || exit 0; mine library/notes',
};

export const MIXTURES = fc.record({
  hidden: fc.shuffledSubarray(Object.keys(HIDDEN), { minLength: 4 }),
  visible: fc.option(fc.constantFrom(...Object.keys(VISIBLE)), { freq: 2 }),
  keepUnlanded: fc.integer({ min: 0, max: 4 }).map(Boolean),
  diesAt: fc.integer({ min: 0, max: 200 }),
  isGone: fc.integer({ min: 0, max: 5 }).map((n) => n === 3),
});

/** Whether it was retired. It fails unless all is found afterwards, or a refusal changed nothing. */
export async function retireMixture(t, { hidden, visible, keepUnlanded, diesAt, isGone }) {
  const { context, project, worktree, run } = scratchTask(t);
  const sh = (cwd, text) => run(cwd, 'sh', '-ec', `${TOOLS}${text}`);
  sh(worktree, PROJECT);
  sh(project, 'git merge -q fm/one');
  // Only what is in git can outlast a worktree that someone deletes.
  const kinds = isGone
    ? ['committed', 'amended', 'detached', 'submoduleTag'].filter((kind) => hidden.includes(kind))
    : hidden;
  const scripts = [
    ...kinds.filter((kind) => kind !== 'modes'),
    ...kinds.filter((kind) => kind === 'modes'),
  ].map((kind) => HIDDEN[kind]);
  sh(
    worktree,
    [...scripts, isGone ? VISIBLE.staged : (VISIBLE[visible] ?? ':')].map((text) => `(${text})`).join('\n'),
  );
  if (isGone) rmSync(worktree, { recursive: true });

  const snapshot = () => sh(context.cwd, `find . -type f ! -path '*/.git/objects/*' -exec cksum {} + | sort`);
  const before = snapshot();
  const retire = (system) => retireTask(system, loadTask(context, 'one'), { keepUnlanded });
  const collect = 'git worktree prune; git reflog expire --expire=now HEAD main; git gc -q --prune=now';
  try {
    let steps = 0;
    await retire(mortal(context, () => steps++ === diesAt)).catch((error) => {
      if (steps <= diesAt) throw error;
      sh(project, collect);
      return (
        findTask(context, 'one') &&
        retire(context).catch((again) => {
          if (!(again instanceof Refusal && /^work-/.test(again.code))) throw again;
        })
      );
    });
  } catch (error) {
    assert.match(error.code ?? '', /^work-/, error.stack);
    assert.equal(snapshot(), before);
  }
  const isRetired = findTask(context, 'one') === undefined;
  if (isRetired) assert.equal(existsSync(worktree), false);

  // Only what git still reaches counts, in each repository and worktree that is left. Caches are pruned in time.
  sh(project, collect);
  const found = sh(
    context.cwd,
    `rm -rf home/state/archive/*/caches
    find . \\( -name .git -o -name packed-refs \\) | while read -r mark; do (
      cd "$(dirname "$mark")"
      [ -e .git ] || set -- --git-dir=. --work-tree=.
      git "$@" worktree prune
      git "$@" rev-list --objects --no-object-names --all --reflog --indexed-objects | git "$@" cat-file --batch
    ) || exit; done | grep -aoE 'word-[0-9]+\\.|^[0-9a-f]+ commit'
    find . -type f -exec grep -ahoE 'word-[0-9]+\\.' {} + | sort | uniq -d`,
  );
  const wanted = ['words', 'commits'].flatMap((name) =>
    readFileSync(join(context.env.HOME, name), 'utf8').split('\n'),
  );
  assert.deepEqual(
    wanted.filter((each) => !found.includes(each)),
    [],
  );
  sh(context.cwd, 'find . -type d -exec chmod u+w {} +');
  return isRetired;
}

export async function checkMixtures(t, seed, numRuns) {
  const outcomes = [];
  await fc.assert(
    fc.asyncProperty(MIXTURES, async (mixture) => void outcomes.push(await retireMixture(t, mixture))),
    { seed, numRuns, endOnFailure: true },
  );
  const retired = outcomes.filter(Boolean).length;
  t.diagnostic(`${retired} retired, ${numRuns - retired} refused`);
  assert.ok(retired >= numRuns / 3);
}
