// A followed task that nobody watches. The model's judgement is a script, which knows only what it is told.
import assert from 'node:assert/strict';
import { readdirSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { execaSync } from 'execa';
import { startGitHub } from '../support/github.ts';
import { assemble, ID } from './crew.ts';

const WORKER = String.raw`set -e
guard() { sed -n 's/.*--guard \([0-9a-f]*\).*/\1/p' ~/out | tail -n 1; }
sweep() { sh -c 'echo $$ >~/sweep.pid; exec fm-pr-sweep "$@"' - "$@" >~/out; }
for message in "$FM_TASK_INBOX"/*.msg; do
  test -f "$message" || continue
  wanted=$(sed -n 's/^| lint.txt must say //p' "$message")
  if test -n "$wanted" && ! grep -qs "$wanted" lint.txt; then
    echo "$wanted" >lint.txt; git add lint.txt; git commit -qm 'Mend the check'; git push -q
  fi
  if grep -q 'fm-pr-sweep begin' "$message"; then
    sweep begin
    if grep -q 'Please say hello' ~/out; then
      grep '^  {"ledger"' ~/out | sed 's|path/to/fix|feature.txt|' | sweep record --guard "$(guard)" --plan -
      echo hello >feature.txt
    fi
    sweep finish --guard "$(guard)" -m 'Say hello' --check 'grep -q hello feature.txt'
  fi
  if grep -qx -- '- tracked.txt' "$message"; then
    sh -c "$(sed -n 's/^Run .\(git rebase [^,]*\).,.*/\1/p' "$message")" || true
    printf 'ours\ntheirs\n' >tracked.txt; git add tracked.txt; GIT_EDITOR=true git rebase --continue
    git push -q --force-with-lease --force-if-includes
  fi
  mv "$message" "$FM_TASK_INBOX/handled/"
done
echo 'done: it is pushed' >>"$(dirname "$FM_TASK_INBOX")/$FM_TASK_ID.status"
`;
const FIRST_WORK = `echo ours >tracked.txt; echo hi >feature.txt; git add .; git commit -qm Feature; git push -qu origin HEAD; sh ~/worker.sh`;

export function testFollowing(agent) {
  for (const isKilled of [false, true]) {
    const how = isKilled ? ', though it is killed between its reply and the resolution' : '';
    test(`a followed ${agent} ends rebased, answered once and green${how}`, async (t) => {
      const crew = await assemble(t, [agent]);
      const { github, git } = await publishProject(t, crew);
      crew.model.before = ({ text, isTurn }) => {
        const isPrompted = /instruction waiting|Instructions are waiting|Read the note at/i.test(text);
        if (isTurn && isPrompted)
          crew.model.calls.push({ name: 'bash', input: { command: 'sh ~/worker.sh >>~/worker.log 2>&1' } });
      };
      await crew.spawn(agent, `run: ${FIRST_WORK}`, '--follow');
      await crew.until(() => crew.read(crew.state('status')).includes('done:'));
      const firstWorker = crew.pid;
      if (isKilled)
        github.intercept(/mutation Resolve/, () => {
          for (const pid of [firstWorker, Number(crew.read(join(crew.env.HOME, 'sweep.pid')))])
            process.kill(pid, 'SIGKILL');
        });

      const thread = github.addThread('Please say hello.', { path: 'feature.txt' });
      await crew.sh(
        'echo theirs >tracked.txt; git commit -qam Theirs; git push -q origin main',
        crew.project,
      );
      crew.watch();
      const following = () => JSON.parse(crew.read(crew.state('recovery/following.json')) || '{}');
      await crew
        .until(
          () =>
            thread.isResolved && following().sent === 0 && /waits for a review/.test(following().summary.why),
        )
        .catch((error) =>
          assert.fail(
            [error.message, JSON.stringify(following()), crew.read(join(crew.env.HOME, 'worker.log'))].join(
              '\n',
            ),
          ),
        );

      const branch = `fm/${ID}`;
      assert.equal(git('merge-base', 'main', branch).stdout, git('rev-parse', 'main').stdout);
      assert.equal(
        git('rev-parse', branch).stdout,
        await crew.sh('git rev-parse HEAD; git status --porcelain'),
      );
      assert.equal(await crew.sh('cat tracked.txt feature.txt lint.txt | xargs'), 'ours theirs hello tidy');
      assert.deepEqual(
        github.mutations.map(({ name }) => name),
        ['reply', 'resolve'],
      );
      assert.equal(git('show', `${thread.comments[1].body}:feature.txt`).stdout, 'hello');
      assert.equal(readdirSync(crew.state('inbox/handled')).length, 2);
      assert.equal(crew.pid !== firstWorker, isKilled);

      github.pull.state = 'MERGED';
      git('update-ref', 'refs/heads/main', branch);
      await crew.until(async () =>
        /ready to retire/.test((await crew.run('fm-custody', ['status'], { reject: false })).stdout),
      );
      await crew.run('fm-custody', ['retire', ID]);
    });
  }
}

/** Gives the project a GitHub whose check and whose word on conflicts follow the branch. */
async function publishProject(t, crew) {
  const bare = join(crew.root, 'remote.git');
  const github = await startGitHub(t, bare, { branch: `fm/${ID}` });
  const { PATH, ...env } = github.env;
  symlinkSync(realpathSync(join(PATH.split(':')[0], 'gh')), join(crew.root, 'bin/gh'));
  Object.assign(crew.env, env, { FM_FOLLOW_SECS: '1' });
  crew.write(join(crew.env.HOME, 'worker.sh'), WORKER);
  await crew.sh(
    `git init -q --bare -b main ${bare}; git remote add origin ${github.remoteUrl}; git push -qu origin main
    git config fm-base-sync.gate 'test -s tracked.txt'; git config fm-base-sync.push true`,
    crew.project,
  );
  const git = (...args) =>
    execaSync('git', ['-C', bare, ...args], { env: crew.env, extendEnv: false, reject: false });
  github.pull.mergeable = () =>
    git('merge-tree', '--write-tree', 'main', `fm/${ID}`).failed ? 'CONFLICTING' : 'MERGEABLE';
  github.checksOf = (commit) => {
    const conclusion = git('show', `${commit}:lint.txt`).stdout === 'tidy' ? 'SUCCESS' : 'FAILURE';
    return [{ name: 'lint', conclusion, log: 'lint.txt must say tidy\n##[error]It failed.\n' }];
  };
  return { github, git };
}
