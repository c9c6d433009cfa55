// Takes the lock at argv[2] over and over, logging to argv[3], and now and then is killed while it holds it.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Locks } from '../../lib/custody/locks.ts';
import { createSystem } from '../../lib/system/system.ts';

const [path, log] = process.argv.slice(2);
const locks = new Locks(createSystem(process.env, '/', ''));
const note = (word) => appendFileSync(log, `${word} node ${process.pid}\n`);

async function race() {
  for (;;) {
    await locks.with({ rank: 'control', path, waitMs: 600_000 }, async () => {
      note('enter');
      await sleep(1);
      if (Math.random() < 0.04) process.kill(process.pid, 'SIGKILL');
      note('leave');
    });
    // The bash is far slower, and would hardly ever get a turn.
    await sleep(Math.random() * 200);
  }
}

void race();
