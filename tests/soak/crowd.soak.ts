// A whole crew is killed at once, and has to come back without taking the machine down.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { withCrew } from '../bench/crew.ts';

const WORKERS = Number(process.env.WORKERS ?? 200);
const LIMIT_MB = 500;

/** Resident memory, in MB, of the watcher and of every command that runs in this home. */
function ourMemory(home) {
  const read = (pid, name) => {
    try {
      return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
    } catch {
      return '';
    }
  };
  const ours = fs
    .readdirSync('/proc')
    .filter(
      (pid) =>
        /\/fm-(watch|control|custody)\0/.test(read(pid, 'cmdline')) &&
        read(pid, 'environ').includes(`FM_HOME=${home}\0`),
    );
  return (
    ours.reduce((sum, pid) => sum + Number(/VmRSS:\s+(\d+)/.exec(read(pid, 'status'))?.[1] ?? 0), 0) / 1024
  );
}

test(`${WORKERS} workers that are killed at once all come back, in under ${LIMIT_MB} MB`, (t) =>
  withCrew('ours', async (crew) => {
    const ids = Array.from({ length: WORKERS }, (_, index) => `w${index}`);
    for (const id of ids) await crew.spawn(id);
    for (const id of ids) fs.writeFileSync(crew.path(`${id}.rest`), 'run: echo more >more.txt\n');
    crew.start('fm-watch', ['--follow'], { FM_NUDGE_SECS: '3600' });
    const began = Date.now();
    for (const id of ids) process.kill(crew.workerPids(id)[0], 'SIGKILL');

    const isBack = (id) => crew.read(`home/state/${id}.recovery/standing.json`).includes('"recovered"');
    let peakMb = 0;
    for (let left = ids; left.length > 0; left = left.filter((id) => !isBack(id))) {
      assert.ok(Date.now() - began < 30 * 60_000, `${left} did not come back`);
      peakMb = Math.max(peakMb, ourMemory(crew.path('home')));
      await sleep(500);
    }
    t.diagnostic(
      `all back in ${Math.round((Date.now() - began) / 1000)} s, at most ${Math.round(peakMb)} MB`,
    );
    assert.deepEqual(
      ids.filter((id) => crew.workerPids(id).length !== 2),
      [],
    );
    assert.ok(peakMb > 0 && peakMb < LIMIT_MB);
  }));
