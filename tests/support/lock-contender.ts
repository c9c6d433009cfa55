// Takes the lock at argv[2] when a line arrives on stdin, says how that went, and releases it on the next.
import { createInterface } from 'node:readline';
import { Locks } from '../../lib/custody/locks.ts';
import { createSystem } from '../../lib/system/system.ts';

const locks = new Locks(createSystem(process.env, '/', ''));
let lock;
console.log('ready');
createInterface({ input: process.stdin }).on('line', async (line) => {
  if (line === 'release') lock?.release();
  else lock = await locks.tryAcquire({ rank: 'control', path: process.argv[2], waitMs: 0 });
  console.log(
    line === 'release' ? 'released' : `${lock ? 'won' : 'lost'}${lock?.reclaimed ? ' reclaimed' : ''}`,
  );
});
