import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { LIMITS, RESTRICTIONS } from '../../lib/firstmate/limits.ts';
import { parseMeta } from '../../lib/task/meta.ts';
import { taskFrom } from '../../lib/task/task.ts';
import { scratchCheckout } from '../support/checkout.ts';

const task = (text = '') => taskFrom('a', parseMeta(Buffer.from(text)));

test('each restriction refuses the agents that it concerns, however its file was saved', (t) => {
  const context = scratchCheckout(t, 'upstream');
  const { disk, home } = context;
  disk.makeDirectory(home.config);
  const refused = () =>
    ['claude', 'codex', 'pi-signed', 'omp', '/opt/bin/claude --raw'].filter((harness) => {
      try {
        return LIMITS.vetAgent(context, harness);
      } catch (error) {
        return error.code === 'setting-unsupported';
      }
    }).length;
  const counts = Object.keys(RESTRICTIONS).map((name) => {
    disk.replace(join(home.config, name), '');
    const count = refused();
    disk.remove(join(home.config, name));
    return count;
  });
  assert.deepEqual(counts, [2, 2, 2, 1, 1, 1, 5, 5]);
  disk.replace(join(home.config, 'claude-permission-mode'), '\ufeffbypass \r\n');
  assert.equal(refused(), 0);
});

test('a captain hold, a hold that cannot be asked about, and a pinned account each refuse a relaunch', async (t) => {
  const answering = (code) =>
    scratchCheckout(t, 'upstream', { 'fm-captain-hold.sh': `case $1 in\n  open) exit ${code} ;;\nesac` });
  await LIMITS.vetRelaunch(answering(1), task());
  await LIMITS.vetRelaunch(scratchCheckout(t, 'upstream', { 'fm-captain-hold.sh': 'exit 2' }), task());
  for (const code of [0, 2])
    await assert.rejects(LIMITS.vetRelaunch(answering(code), task()), { code: 'captain-held' });
  await assert.rejects(LIMITS.vetRelaunch(answering(1), task('account=2')), { code: 'setting-unsupported' });
});
