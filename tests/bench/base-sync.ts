// What one synchronization of a 10-commit branch costs, against the same work done with plain Git.
// Usage: npx tsx tests/bench/base-sync.ts [FILES...]
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { BIN, scratchEnvironment } from '../support/scratch.ts';
import { median, ms, printTable, roundsOr } from './figures.ts';

const rounds = roundsOr(5);
const sizes = process.argv.slice(2).map(Number);

const CONTENDERS = {
  'plain git': `git fetch -q origin main
    git worktree add -q -b scratch ../scratch HEAD
    git -C ../scratch rebase -q origin/main
    git worktree remove ../scratch
    git reset -q --keep scratch
    git branch -qD scratch`,
  'fm-base-sync': `'${process.execPath}' '${BIN}/fm-base-sync' run`,
};

const rows = (sizes.length > 0 ? sizes : [1000, 50_000]).map(measure);
const header = ['Files', 'Git, wall', 'Ours, wall', 'Ratio', 'Git, CPU', 'Ours, CPU', 'Ratio'];
printTable(`One synchronization (medians of ${rounds}, load ${loadavg()[0].toFixed(1)})`, header, rows);

function measure(files) {
  const directory = mkdtempSync(join(tmpdir(), 'fm-bench-'));
  const { FM_HOME: _, ...env } = scratchEnvironment(directory);
  const sh = (text, where) =>
    execFileSync('bash', ['-ec', text], { cwd: join(directory, where), env, encoding: 'utf8' });
  try {
    makeRepository(directory, files, sh);
    const samples = { 'plain git': [], 'fm-base-sync': [] };
    // They take turns, so that a change in the machine's load falls on both. The first round warms caches.
    for (let round = 0; round <= rounds; round++) {
      for (const [name, commands] of Object.entries(CONTENDERS)) {
        sh('echo more >> d0/f0; git commit -qam Move', 'origin');
        const timing = sh(`TIMEFORMAT='%R %U %S'; { time { ${commands}; } >/dev/null; } 2>&1`, 'work');
        sh('test "$(git rev-parse HEAD~10)" = "$(git -C ../origin rev-parse main)"', 'work');
        const [wall, user, system] = timing
          .trim()
          .split(' ')
          .map((seconds) => seconds * 1000);
        if (round > 0) samples[name].push({ wall, cpu: user + system });
      }
    }
    const columns = ['wall', 'cpu'].flatMap((kind) => {
      const [plain, ours] = Object.values(samples).map((taken) => median(taken.map((each) => each[kind])));
      return [ms(plain), ms(ours), `${(ours / plain).toFixed(2)}x`];
    });
    return [files, ...columns];
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** Files of about 2 KiB, a hundred to a directory. */
function makeRepository(directory, files, sh) {
  for (let index = 0; index < files; index++) {
    const folder = join(directory, 'origin', `d${Math.floor(index / 100)}`);
    mkdirSync(folder, { recursive: true });
    const line = `${createHash('sha256').update(`${index}`).digest('hex')}\n`;
    writeFileSync(join(folder, `f${index}`), line.repeat(32));
  }
  sh(
    'git config --global gc.auto 0; git init -q -b main; git add .; git commit -qm Start; git repack -adq',
    'origin',
  );
  sh('git clone -q origin work', '.');
  sh(
    'git switch -qc topic; for n in $(seq 10); do echo $n >> d0/f$n; git commit -qam "Change $n"; done',
    'work',
  );
  sh('git config fm-base-sync.gate true', 'work');
}
