import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { chooseHost } from '../../lib/cli/host.ts';
import { BESIDE_FIRSTMATE, FIRSTMATE, FIRSTMATE_WITHOUT_SHIMS } from '../../lib/firstmate/host.ts';
import { openHome, SHIM_PATH } from '../../lib/task/home.ts';
import { ALONE } from '../../lib/task/host.ts';
import { scratchCheckout } from '../support/checkout.ts';
import { scratchContext } from '../support/scratch.ts';

test('the host follows from the shim that started us, or from what the home is', async (t) => {
  assert.equal(await chooseHost(scratchCheckout(t, 'upstream')), FIRSTMATE);
  const context = scratchContext(t);
  const add = (name) => {
    const path = join(context.home.directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, '');
  };
  assert.equal(await chooseHost({ ...context, env: {} }), ALONE);
  assert.equal(await chooseHost(context), ALONE);
  add('bin/fm-teardown.sh');
  assert.equal(await chooseHost(context), FIRSTMATE_WITHOUT_SHIMS);
  add(SHIM_PATH);
  assert.equal(await chooseHost(context), BESIDE_FIRSTMATE);
});

test("a checkout's home cannot be opened without its rules", (t) => {
  assert.throws(() => openHome({ ...scratchCheckout(t, 'dnth'), host: undefined }), /without that host/);
});
