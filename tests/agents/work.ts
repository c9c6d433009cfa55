// The work that a test's agent does before it is replaced, and the checks that it came through.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { isRunning } from './crew.ts';

const SCRIPT = `echo committed >committed.txt && git add . && git commit -qm unpushed
echo staged >staged.txt && git add staged.txt && echo 'and changed' >>staged.txt
echo modified >>tracked.txt
head -c 4096 /dev/urandom >untracked.bin
setsid -f sh -c 'trap "" TERM HUP; echo $$ >~/job.pid; while :; do echo tick >>ticks.log; sleep 0.1; done' </dev/null >/dev/null 2>&1
until test -s ticks.log; do sleep 0.1; done
`;
const DIGEST =
  'git rev-parse HEAD; git ls-files --stage; cksum committed.txt staged.txt tracked.txt untracked.bin';

/** The line of a brief that does the work. */
export function leaveWork(crew) {
  crew.write(join(crew.env.HOME, 'work.sh'), SCRIPT);
  return 'run: sh ~/work.sh';
}

export const digestOf = (crew) => crew.sh(DIGEST);

/** The agent's own shell tool leaves dirty work, and a detached job that ignores TERM and keeps writing. */
export async function spawnWithWork(crew, harness, ...flags) {
  await crew.spawn(harness, leaveWork(crew), ...flags);
  await crew.untilTurnEnds();
  // An agent says that it is idle a moment after its hook has.
  await crew.untilActivity(({ side_work }) => side_work !== 'turn');
  const job = Number(crew.read(join(crew.env.HOME, 'job.pid')));
  assert.ok(isRunning(job), await crew.screen());
  return { agent: crew.pid, job, digest: await digestOf(crew) };
}

export async function assertTakenOver(crew, { agent, job, digest }) {
  assert.deepEqual([agent, job, crew.pid].map(isRunning), [false, false, true]);
  assert.equal(await digestOf(crew), digest);
}

/** Sends a wedged agent an instruction, and leaves the rest to the watcher. */
export async function assertRecovers(crew, before) {
  const { ring } = await crew.send('--expect', 'file:seen.log', 'run: cp ticks.log seen.log');
  crew.watch();
  const { disposition, budget } = await crew.untilDisposition('recovered', 'escalated', 'settled');
  assert.deepEqual(
    [disposition, budget.used],
    ['recovered', 1],
    crew.read(crew.state('recovery/timeline.jsonl')),
  );
  await assertTakenOver(crew, before);
  await crew.sh('cmp ticks.log seen.log');
  return ring;
}
