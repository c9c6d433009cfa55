// The large inputs. `before` runs before the task is spawned, and `after` once it exists.
import fs from 'node:fs';
import type { Crew } from './crew.ts';
import { addBusyTasks } from './fleet.ts';

export interface Input {
  before?(crew: Crew): unknown;
  after?(crew: Crew, id: string, worktree: string): unknown;
}

export const INPUTS: Record<string, Input> = {
  small: {},
  '100,000 files': { before: (crew) => commitFiles(crew, 100_000) },
  '1 GB untracked': {
    after: (crew, _id, worktree) => crew.sh('yes | head -c 1000M | split -b 10M - blob', worktree),
  },
  '20,000 untracked files': {
    after: (crew, _id, worktree) => crew.sh('seq 20000 | split -l 1 -a 4 - file', worktree),
  },
  '20,000 included files': {
    before: (crew) =>
      crew.sh(
        `echo local/ | tee .worktreeinclude >>.git/info/exclude; mkdir local; seq 20000 | split -l 1 -a 4 - local/file`,
        crew.project,
      ),
  },
  '50 MB status log': {
    after: (crew, id) =>
      crew.sh(
        `yes 'working: one more step of a long, long task' | head -n 1200000 >>home/state/${id}.status`,
      ),
  },
  '100,000 handled': { after: (crew, id) => addHandledRecords(crew, id, 100_000) },
  '5,000 processes': {
    before: (crew) => crew.sh('for n in $(seq 5000); do sleep 3600 >/dev/null 2>&1 & done'),
  },
  '2,000 tasks': { before: (crew) => addBusyTasks(crew, 1999) },
};

function commitFiles(crew: Crew, count) {
  const files = Array.from(
    { length: count },
    (_, n) => `M 644 inline d${Math.floor(n / 1000)}/f${n}\ndata <<END\n${n}\nEND\n`,
  );
  const commit =
    'commit refs/heads/main\ncommitter Test <test@example.invalid> 0 +0000\ndata 0\nfrom main^0\n';
  fs.writeFileSync(crew.path('files'), commit + files.join(''));
  crew.sh('git -C origin fast-import --quiet <files && git -C project fetch -q');
}

function addHandledRecords(crew: Crew, id, count) {
  fs.mkdirSync(`${crew.state}/${id}.inbox/handled`, { recursive: true });
  for (let seq = 1; seq <= count; seq++) {
    const text = `schema=fm-task-inbox.v1\nat=2027-01-01T00:00:00Z\ndelivery_id=old-${seq}\n--\nhello`;
    fs.writeFileSync(`${crew.state}/${id}.inbox/handled/${String(seq).padStart(3, '0')}.msg`, text);
  }
}
