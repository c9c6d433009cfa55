import assert from 'node:assert/strict';
import { test } from 'node:test';
import { execa } from 'execa';

const SIGNALS = new URL('../../lib/system/signals.ts', import.meta.url);

for (const [when, work, printed] of [
  ['during the work waits for its end', 'end(); await sleep(50); console.log("done")', 'done'],
  ['just as the work ends is not lost', 'end(); console.log("done")', 'done'],
  ['twice ends it at once', 'end(); await sleep(50); end(); await sleep(30_000); console.log("done")', ''],
]) {
  test(`a request to end that comes ${when}`, async () => {
    const script = `import { setTimeout as sleep } from 'node:timers/promises';
      const { uninterrupted } = await import('${SIGNALS}');
      const end = () => process.kill(process.pid, 'SIGTERM');
      await uninterrupted(async () => { ${work} });
      await sleep(3000);`;
    const args = ['--import', 'tsx', '--input-type=module', '--eval', script];
    const { signal, stdout } = await execa(process.execPath, args, { reject: false });
    assert.deepEqual([signal, stdout], ['SIGTERM', printed]);
  });
}
