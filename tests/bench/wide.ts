// Every verb on a small input and on several large ones, to find the worst gap.
import fs from 'node:fs';
import { type Crew, SIDES, until, withCrew } from './crew.ts';
import { ms, printTable } from './figures.ts';
import { addBusyTasks } from './fleet.ts';

const ID = `bench${process.pid}`;

/** `before` runs before the spawn, and `after` once the task exists. */
const INPUTS: Record<
  string,
  { before?(crew: Crew): unknown; after?(crew: Crew, worktree: string): unknown }
> = {
  small: {},
  '100,000 files': {
    before: (crew) =>
      crew.sh(`cd origin; for d in $(seq 100); do mkdir d$d; seq -f "$d %g" 1000 | split -l 1 -a 3 - d$d/f; done
        git add . && git -c gc.auto=0 commit -qm many && git -C ../project fetch -q`),
  },
  '1 GB untracked': {
    after: (crew, worktree) => crew.sh('head -c 1000M /dev/urandom | split -b 10M - blob', worktree),
  },
  '50 MB status log': {
    after: (crew) =>
      crew.sh(
        `yes 'working: one more step of a long task' | head -c 50M >home/state/${ID}.status; echo >>home/state/${ID}.status`,
      ),
  },
  '100,000 handled': {
    after(crew) {
      fs.mkdirSync(`${crew.state}/${ID}.inbox/handled`, { recursive: true });
      for (let seq = 1; seq <= 100_000; seq++) {
        const text = `schema=fm-task-inbox.v1\nat=2027-01-01T00:00:00Z\ndelivery_id=old-${seq}\n--\nhello`;
        fs.writeFileSync(`${crew.state}/${ID}.inbox/handled/${String(seq).padStart(3, '0')}.msg`, text);
      }
    },
  },
  '5,000 processes': {
    before: (crew) => crew.sh('for n in $(seq 5000); do sleep 3600 >/dev/null 2>&1 & done'),
  },
  '2,000 tasks': { before: (crew) => addBusyTasks(crew, 1999) },
};

const wanted = Object.entries(INPUTS).filter(([name]) => name.includes(process.argv[2] ?? ''));
for (const side of SIDES.filter((each) => each !== 'bash')) {
  const columns: Map<string, number>[] = [];
  for (const [, input] of wanted) columns.push(await withCrew(side, (crew) => timeVerbs(crew, input)));
  printTable(
    `Large inputs: wall time of one run${side === 'shims' ? ', through the shims' : ''}`,
    ['Command', ...wanted.map(([name]) => name)],
    [...columns[0].keys()].map((verb) => [`\`${verb}\``, ...columns.map((column) => ms(column.get(verb)))]),
  );
}

async function timeVerbs(crew: Crew, { before, after }: (typeof INPUTS)[string]) {
  const times = new Map<string, number>();
  const time = async (command, env = {}, accepted = [0]) => {
    const [name, ...args] = command.replace('<id>', ID).replace('<seq>', seq).split(' ');
    times.set(
      command.replace(/ ?<\w+>| --note \S+| hello| -- true/g, ''),
      await crew.start(name, args, env, accepted).done,
    );
  };
  let seq = '';
  before?.(crew);
  times.set('fm-spawn', await crew.spawn(ID));
  after?.(crew, /^worktree=(.*)$/m.exec(crew.read(`home/state/${ID}.meta`))![1]);

  await time('fm-task-inbox send <id> --no-ring --delivery-id new hello');
  seq = fs.readdirSync(`${crew.state}/${ID}.inbox`).find((name) => name.endsWith('.msg'))!;
  for (const verb of [
    'list <id>',
    'list <id> --all',
    'show <id> <seq>',
    'ring <id>',
    'wait <id> <seq>',
    'ack <id> <seq>',
  ]) {
    await time(`fm-task-inbox ${verb}`);
    if (verb.startsWith('ring')) await until(() => fs.existsSync(`${crew.state}/${ID}.inbox/handled/${seq}`));
    await crew.idle(ID);
  }
  await time('fm-watch --once');
  for (const verb of [
    'status',
    'log <id>',
    'report',
    'report --html',
    'doctor',
    'wakes',
    'meta get <id> kind',
    'hold <id> -- true',
  ]) {
    await time(`fm-custody ${verb}`, {}, [0, 4]);
  }
  for (const verb of ['status', 'interrupt', 'relaunch --note again']) await time(`fm-control <id> ${verb}`);
  await crew.idle(ID);

  process.kill(crew.workerPids(ID).at(-1)!, 'SIGKILL');
  await time('fm-task-inbox send <id> hello');
  await time('fm-control <id> recover', { FM_TASK_INBOX_GRACE_SECS: '0' });
  await crew.idle(ID);
  await time('fm-control <id> exit');
  await time('fm-custody retire <id>', {}, [0, 3, 4]);
  return times;
}
