// Real SIGKILLs at random moments of `install` and `uninstall`, each followed by one of the two.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { unless } from '../../lib/system/errors.ts';
import { sha256 } from '../../lib/system/text.ts';
import { until } from '../support/processes.ts';
import { BIN, scratchDirectory, scratchEnvironment } from '../support/scratch.ts';

const KILLS = Number(process.env.KILLS ?? 500);
const SCRIPTS = ['fm-watch.sh', 'fm-spawn.sh', 'fm-control.sh'];
const OPPOSITE = { install: 'uninstall', uninstall: 'install' };

test(`${KILLS} kills leave working scripts, and either command then finishes to the byte`, async (t) => {
  const tally = { kills: 0, halfway: 0, violations: [] };
  let checkout = makeCheckout(t);
  // Follows how long each command takes here, so that about one in ten ends before its kill.
  const spansMs = { install: 300, uninstall: 300 };
  for (let round = 0; tally.kills < KILLS && tally.violations.length < 10; round++) {
    const verb = round % 2 ? 'install' : 'uninstall';
    try {
      checkout.finish(OPPOSITE[verb]);
      const wasKilled = await checkout.kill(verb, spansMs[verb] * (0.3 + 0.7 * Math.random()));
      spansMs[verb] *= wasKilled ? 1.01 : 0.91;
      if (!wasKilled) continue;
      tally.kills++;
      if (checkout.isHalfway()) tally.halfway++;
      checkout.requireWorkingScripts();
      checkout.finish(Math.random() < 0.5 ? verb : OPPOSITE[verb]);
    } catch (error) {
      tally.violations.push(`${verb}: ${error.message}`);
      checkout = makeCheckout(t);
    }
  }
  t.diagnostic(`${tally.kills} kills, of which ${tally.halfway} left the work half done`);
  assert.deepEqual(tally.violations, []);
});

function makeCheckout(t) {
  const directory = scratchDirectory(t);
  const [cwd, env] = [join(directory, 'checkout'), scratchEnvironment(directory)];
  const run = (program, ...args) =>
    execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  const command = (verb) => [join(BIN, 'fm-custody'), verb, '.'];
  fs.mkdirSync(join(cwd, 'bin'), { recursive: true });
  for (const name of SCRIPTS)
    fs.writeFileSync(join(cwd, 'bin', name), '#!/bin/bash\n# Usage.\necho bash\n', { mode: 0o755 });
  run('sh', '-c', 'git init -q && git add . && git commit -qm first && echo mine >staged && git add staged');

  const expected = { uninstall: describe(cwd), install: [] };
  run(process.execPath, ...command('install'));
  expected.install = describe(cwd);
  return {
    finish(verb) {
      run(process.execPath, ...command(verb));
      assert.deepEqual(describe(cwd), expected[verb]);
      assert.equal(run('git', '--no-optional-locks', 'status', '--porcelain'), 'A  staged\n');
    },
    /** Half of the kills take git with it. The rest leave that to finish. */
    async kill(verb, afterMs) {
      const child = spawn(process.execPath, command(verb), { cwd, env, stdio: 'ignore', detached: true });
      const ended = once(child, 'exit');
      if (!(await Promise.race([ended, setTimeout(afterMs)])))
        unless(['ESRCH'], () => process.kill(Math.random() < 0.5 ? -child.pid : child.pid, 'SIGKILL'));
      const [code, signal] = await ended;
      assert.ok(signal || code === 0, `it exited ${code}`);
      await until(() => !run('ps', '-eo', 'pgid=,stat=').match(new RegExp(`^ *${child.pid} [^Z]`, 'm')));
      return signal !== null;
    },
    isHalfway: () => Object.values(expected).every((whole) => `${whole}` !== `${describe(cwd)}`),
    requireWorkingScripts() {
      for (const name of SCRIPTS) assert.match(run(`bin/${name}`, '--help'), /^(bash\n$|fm-\w+ [<[])/);
    },
  };
}

/** Every name, mode and byte, in .git too. Only the index's cached times may differ. */
function describe(checkout) {
  const names = fs.readdirSync(checkout, { recursive: true }).sort();
  return names.map((name) => {
    const found = fs.lstatSync(join(checkout, name));
    const content =
      found.isFile() && name !== '.git/index' ? sha256(fs.readFileSync(join(checkout, name))) : '';
    return `${name} ${found.mode.toString(8)} ${content.slice(0, 12)}`;
  });
}
