import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { installHooks, requireHarness } from '../../lib/agents/table.ts';
import { metaLines } from '../../lib/task/meta.ts';
import { taskFrom } from '../../lib/task/task.ts';
import { scratchCheckout } from '../support/checkout.ts';

test("OMP's extension loads the fork's model switch, for this generation", async (t) => {
  const context = scratchCheckout(t, 'dnth');
  const { checkout, state } = context.home;
  mkdirSync(join(checkout, '.omp/extensions/lib'), { recursive: true });
  writeFileSync(
    join(checkout, '.omp/extensions/lib/fm-task-model-switch.ts'),
    'export function installTaskModelSwitch(agent, options) { agent.switched = options; }',
  );
  for (const directory of [checkout, state])
    writeFileSync(join(directory, 'package.json'), '{"type":"module"}');
  mkdirSync(join(state, 'a.launch'));
  const task = taskFrom('a', metaLines({ harness: 'omp', spawn_gen: 's1' }));
  const request = { task, env: {}, temporary: context.cwd, turnEndMarker: join(state, 'a.turn-ended.s1') };
  const { args } = installHooks(context, requireHarness(context, 'omp'), 'g1', request);

  const agent = { on: t.mock.fn() };
  (await import(args.at(-1))).default(agent);
  assert.deepEqual(agent.switched, {
    requestDir: join(state, 'a.omp-doorbell-ready.requests'),
    spawnGen: 's1',
  });
  assert.ok(agent.on.mock.calls.some((call) => call.arguments[0] === 'session_start'));
});
