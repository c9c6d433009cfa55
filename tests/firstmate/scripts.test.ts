import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callLibrary, isFork, runSibling } from '../../lib/firstmate/scripts.ts';
import { scratchCheckout } from '../support/checkout.ts';
import { scratchContext } from '../support/scratch.ts';

const timeoutMs = 60_000;

test('the lineage is read from the wake library', (t) => {
  assert.equal(isFork(scratchContext(t)), false);
  assert.equal(isFork(scratchCheckout(t, 'upstream')), false);
  assert.equal(isFork(scratchCheckout(t, 'dnth')), true);
  const both = {
    'fm-wake-lib.sh': 'fm_wake_signal_seen_current() { :; }\nfm_wake_status_seen_commit() { :; }',
  };
  assert.equal(isFork(scratchCheckout(t, 'upstream', both)), false);
});

test('a sibling runs in our home, even when the root is moved', async (t) => {
  const siblings = { 'fm-echo.sh': 'echo "$FM_STATE_OVERRIDE $1"' };
  const context = scratchCheckout(t, 'upstream', siblings, { FM_ROOT_OVERRIDE: '/nowhere' });
  const { stdout } = await runSibling(context, 'fm-echo.sh', ['a b'], { timeoutMs });
  assert.equal(stdout, `${context.home.state} a b\n`);
});

test('a library function gets its arguments as text', async (t) => {
  const context = scratchCheckout(t, 'dnth', { 'a.sh': 'first=1', 'b.sh': 'show() { echo "$first:$1"; }' });
  const call = { libraries: ['a.sh', 'b.sh'], script: 'show "$1"', args: ['$(date); *'], timeoutMs };
  assert.equal((await callLibrary(context, call)).stdout, '1:$(date); *\n');
});

test('an absent sibling is not started, and a slow one is ended', async (t) => {
  const context = scratchCheckout(t, 'upstream', { 'fm-slow.sh': 'sleep 600' });
  assert.equal((await runSibling(context, 'fm-none.sh', [], { timeoutMs })).end, 'not-started');
  assert.equal(
    (await callLibrary(context, { libraries: ['no.sh'], script: ':', timeoutMs })).end,
    'not-started',
  );
  assert.equal((await runSibling(context, 'fm-slow.sh', [], { timeoutMs: 50 })).end, 'timed-out');
});
