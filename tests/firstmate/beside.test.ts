import assert from 'node:assert/strict';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { listAwaited } from '../../lib/inbox/records.ts';
import { withTaskLines } from '../../lib/lifecycle/relaunch/hosted.ts';
import { formatMeta, parseMeta } from '../../lib/task/meta.ts';
import { taskFrom } from '../../lib/task/task.ts';
import { readActivity } from '../../lib/worker/activity.ts';
import { scratchCheckout } from '../support/checkout.ts';

const meta = (words) => parseMeta(Buffer.from(words.replaceAll(' ', '\n')));
const merged = (before, after) =>
  `${formatMeta(withTaskLines(meta(before), meta(after)))}`.trim().replaceAll('\n', ' ');

function put({ disk }, path, text) {
  disk.makeDirectory(dirname(path));
  disk.append(path, text);
}

test("after their relaunch, the task's lines are back in order and no new key follows pr=", () => {
  assert.equal(
    merged(
      'window=a project=p spawn_gen=1 busy_gen=1 account=2 v=1 v=2 pr=u pr_head=h',
      'window=b project=p spawn_gen=2 pr=u control_relaunch_tx=t',
    ),
    'window=b project=p control_relaunch_tx=t spawn_gen=2 v=1 v=2 pr=u pr_head=h',
  );
  assert.equal(
    merged('project=p spawn_gen=1 v=1', 'project=p spawn_gen=1 v=1 control_relaunch_tx=t v=2 pr=u pr_head=h'),
    'project=p control_relaunch_tx=t v=1 v=2 pr=u pr_head=h',
    'a generation that was only carried over goes, and what was written meanwhile stays',
  );
});

test('a record that is fire-and-forget, or has been read, is not waited for', (t) => {
  const context = scratchCheckout(t, 'upstream');
  const inbox = join(context.home.state, 'a.inbox');
  put(context, join(inbox, '001.msg'), 'schema=fm-task-inbox.v1\ndelivery=fire-and-forget\n--\nnews');
  put(context, join(inbox, '002.msg'), 'schema=fm-task-inbox.v1\n--\nread');
  put(context, join(inbox, '.read/002.msg'), '');
  put(context, join(inbox, '003.msg'), 'schema=fm-task-inbox.v1\n--\ndelivery=fire-and-forget');
  assert.deepEqual(
    listAwaited(context, 'a').map(({ name }) => name),
    ['003.msg'],
  );
});

test('for an OMP that they launched, a run that their hooks report is a model call only if its log has a reply', async (t) => {
  const context = scratchCheckout(t, 'upstream');
  const { clock, disk, env, home } = context;
  const task = taskFrom('a', meta('harness=omp worktree=/work/app'));
  const run = (seq) =>
    disk.replace(
      join(home.state, 'a.busy-state'),
      `v1 gen=g seq=${seq} state=idle source=omp-ext event=agent-end ts=1\n`,
    );
  const log = (folder, record) =>
    put(context, join(env.HOME, '.omp/agent/sessions', folder, 's.jsonl'), `${JSON.stringify(record)}\n`);
  const say = (folder, role) => log(folder, { type: 'message', message: { role } });
  const changes = (act) => {
    const before = readActivity(context, task).mark;
    act();
    return readActivity(context, task).mark !== before;
  };
  disk.replace(join(home.state, 'a.busy-gen'), 'g\n');
  await clock.sleep(20);
  log('-other-app', { type: 'session', cwd: '/other/app' });
  say('-other-app', 'assistant');
  assert.ok(
    changes(() => run(1)),
    "another worktree's log is no witness",
  );
  log('--work-app--', { type: 'session', cwd: '/work/app' });
  say('--work-app--', 'assistant');
  assert.ok(!changes(() => [say('--work-app--', 'user'), run(2)]));
  assert.equal(readActivity(context, task).state, 'idle');
  assert.ok(changes(() => say('--work-app--', 'assistant')));
});
