// Every verb on a small input and on several large ones, to find the worst gap.
// Usage: npx tsx tests/bench/wide.ts [PATTERN], where the pattern selects inputs by name.
import fs from 'node:fs';
import { messageOf } from '../../lib/system/errors.ts';
import { type Crew, SIDES, until, withCrew } from './crew.ts';
import { childrenCpuMs, ms, printTable } from './figures.ts';
import { INPUTS, type Input } from './inputs.ts';

const ID = `bench${process.pid}`;

const wanted = Object.keys(INPUTS).filter((name) => new RegExp(process.argv[2] ?? '').test(name));
for (const side of SIDES.filter((each) => each !== 'bash')) {
  const columns: Map<string, string>[] = [];
  for (const name of wanted) columns.push(await withCrew(side, (crew) => timeVerbs(crew, INPUTS[name])));
  printTable(
    `Large inputs${side === 'shims' ? ', through the shims' : ''}: wall time of one run (and its CPU)`,
    ['Command', ...wanted],
    [...columns[0].keys()].map((verb) => [`\`${verb}\``, ...columns.map((column) => column.get(verb))]),
  );
}

/** One task's life. A command that fails spoils its own cell and the exit code, and the rest carry on. */
async function timeVerbs(crew: Crew, input: Input) {
  const cells = new Map<string, string>();
  const note = async (row, run: () => Promise<number>) => {
    const before = childrenCpuMs();
    try {
      cells.set(row, `${ms(await run())} (${ms(childrenCpuMs() - before)})`);
    } catch (error) {
      console.error(messageOf(error));
      cells.set(row, 'failed');
      process.exitCode = 1;
    }
  };
  const values = { id: ID, seq: '' };
  const time = (command, { env = {}, accepted = [0] } = {}) => {
    const [name, ...args] = command.replace(/<(\w+)>/g, (_, key) => values[key]).split(' ');
    return note(command.replace(/ <\w+>/g, ''), () => crew.start(name, args, env, accepted).done);
  };

  input.before?.(crew);
  await note('fm-spawn', () => crew.spawn(ID));
  input.after?.(crew, ID, /^worktree=(.*)$/m.exec(crew.read(`home/state/${ID}.meta`))![1]);

  await time('fm-task-inbox send <id> --no-ring --delivery-id new hello');
  values.seq = fs.readdirSync(`${crew.state}/${ID}.inbox`).find((name) => name.endsWith('.msg'))!;
  for (const verb of ['list <id>', 'list <id> --all', 'show <id> <seq>', 'ring <id>'])
    await time(`fm-task-inbox ${verb}`);
  await until(() => fs.existsSync(`${crew.state}/${ID}.inbox/handled/${values.seq}`));
  await crew.idle(ID);
  for (const verb of ['wait', 'ack']) await time(`fm-task-inbox ${verb} <id> <seq>`);

  await time('fm-watch --once');
  await timeOperator(crew, time);
  for (const verb of ['status', 'interrupt', 'stall-hook <seq>', 'relaunch --note again'])
    await time(`fm-control <id> ${verb}`);
  await crew.idle(ID);

  process.kill(crew.workerPids(ID).at(-1)!, 'SIGKILL');
  await time('fm-task-inbox send <id> hello');
  await time('fm-control <id> recover', { env: { FM_TASK_INBOX_GRACE_SECS: '0' } });
  await until(() => crew.workerPids(ID).length === 3);
  await crew.idle(ID);
  await time('fm-control <id> exit');
  // It refuses a worktree that has untracked files.
  await time('fm-custody retire <id> --keep-unlanded', { accepted: [0, 3] });
  return cells;
}

async function timeOperator(crew: Crew, time) {
  fs.mkdirSync(crew.path('home/config'), { recursive: true });
  fs.writeFileSync(crew.path('home/config/notify'), 'cat >/dev/null\n');
  const reading = ['status', 'log <id>', 'report', 'report --html', 'doctor', 'wakes', 'meta get <id> kind'];
  for (const verb of reading) await time(`fm-custody ${verb}`, { accepted: [0, 4] });
  const writing = ['init', 'wakes ack', 'meta set <id> owner=me', 'hold <id> -- true', 'notify test'];
  for (const verb of [...writing, 'service cron', 'completion bash']) await time(`fm-custody ${verb}`);
}
