import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { launch } from '../../lib/lifecycle/spawn/launch.ts';
import { doorbellLock } from '../../lib/task/locks.ts';
import { metaValue } from '../../lib/task/meta.ts';
import { handleFile, locatePanes, openPane } from '../../lib/task/pane.ts';
import { isLocalWorker, loadTask } from '../../lib/task/task.ts';
import { TERMINALS } from '../../lib/terminal/table.ts';
import { scratchTask } from '../support/custody.ts';

const HANDLE = { terminal: 'zellij', server: '/socket', pane: 'w1:p2', proof: 'first' };

/** Adds a terminal that names a pane only once it is open, and finds one only by its handle. */
function setUp(t, answer = async ({ handle }) => ({ panes: handle ? [{ handle }] : [] })) {
  const { context, record } = scratchTask(t);
  TERMINALS.set('zellij', {
    placeProblem: () => undefined,
    variables: [],
    async open(_, _place, { argv }) {
      if (argv) context.disk.symlink('1', argv[1].replace(/keeper$/, 'token'));
      return { pane: { handle: HANDLE }, lines: { window: 'default:w1:p2', zellij_pane_id: 'w1:p2' } };
    },
    locate: (_, places) => places.map(answer),
  });
  t.after(() => TERMINALS.delete('zellij'));
  const task = record({ backend: 'zellij', window: 'default:new', harness: 'true', spawn_gen: 's1' });
  const panesOf = async (one) => (await locatePanes(context, [one]))(one).panes;
  return { context, record, task, panesOf };
}

test('a terminal in the table is launched in, named in the record, and found by its handle', async (t) => {
  const { context, task, panesOf } = setUp(t);
  assert.equal(isLocalWorker(task), true);
  const profile = {
    harness: 'true',
    model: 'default',
    effort: 'default',
    executable: '/bin/sh',
    command: 'true',
    inherited: {},
    withheld: {},
  };
  await context.locks.with(doorbellLock(context.home, task.id, 0), () =>
    launch(context, task, { id: 's1', busy: null, profile }),
  );
  const moved = loadTask(context, task.id);
  assert.deepEqual([moved.window, metaValue(moved.meta, 'zellij_pane_id')], ['default:w1:p2', 'w1:p2']);
  assert.deepEqual(await panesOf(moved), [{ handle: HANDLE, isOurs: true }]);
});

test("the name is tried only beside an earlier generation's handle, or in place of a damaged one", async (t) => {
  const { context, task, panesOf } = setUp(t, async ({ handle }) => ({ panes: [{ pid: handle ? 1 : 2 }] }));
  const pidsOf = async (one) => (await panesOf(one)).map(({ pid }) => pid);
  context.disk.makeDirectory(dirname(handleFile(context, task.id).path));
  await openPane(context, task, {});
  assert.deepEqual([await pidsOf(task), await pidsOf({ ...task, generation: 's2' })], [[1], [1, 2]]);
  context.disk.replace(handleFile(context, task.id).path, '{');
  assert.deepEqual(await pidsOf(task), [2]);
});

test('a terminal that fails hides only its own tasks', async (t) => {
  const { context, record, task } = setUp(t, async () => assert.fail('no answer'));
  const other = record({}, 'other');
  const locationOf = await locatePanes(context, [task, other]);
  assert.throws(() => locationOf(task), /no answer/);
  assert.deepEqual(locationOf(other).panes, []);
});
