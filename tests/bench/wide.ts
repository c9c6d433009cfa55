// Every verb on a small input and on several large ones, to find the worst gap. The sweep has its own benchmark.
// Usage: npx tsx tests/bench/wide.ts [PATTERN], where the pattern selects inputs by name.
import fs from 'node:fs';
import { messageOf } from '../../lib/system/errors.ts';
import { type Crew, SIDES, until, withCrew } from './crew.ts';
import { childrenCpuMs, ms, printTable, selected } from './figures.ts';
import { INPUTS, type Input } from './inputs.ts';

const ID = `bench${process.pid}`;
/** Refused, or needs a person. */
const ANY_VERDICT = { accepted: [0, 3, 4] };

/** A column of the table. A command that fails spoils its own cell and our exit code, and the rest carry on. */
class Column {
  readonly cells = new Map<string, string>();
  /** What `<name>` stands for in a command. The row's label leaves it out. */
  readonly words = { id: ID, seq: '', head: '' };

  constructor(readonly crew: Crew) {}

  async note(row, run: () => Promise<string>) {
    const before = childrenCpuMs();
    try {
      this.cells.set(row, `${await run()} (${ms(childrenCpuMs() - before)})`);
    } catch (error) {
      console.error(messageOf(error));
      this.cells.set(row, 'failed');
      process.exitCode = 1;
    }
  }

  async time(program, verbs: string[], { env = {}, accepted = [0] } = {}) {
    for (const verb of verbs) {
      const args = verb.replace(/<(\w+)>/g, (_, name) => this.words[name]).split(' ');
      await this.note(`${program} ${verb}`.replace(/ --(task|head) .*| <\w+>/g, ''), async () => {
        const { child, done } = this.crew.start(program, args, env, accepted);
        const took = ms(await done);
        return child.exitCode === 0 ? took : `exit ${child.exitCode}, ${took}`;
      });
    }
  }
}

const wanted = selected(INPUTS).map(([name]) => name);
for (const side of SIDES.filter((each) => each !== 'bash')) {
  const columns: Map<string, string>[] = [];
  for (const name of wanted) columns.push(await withCrew(side, (crew) => timeOneTask(crew, INPUTS[name])));
  printTable(
    `Large inputs${side === 'shims' ? ', through the shims' : ''}: wall time of one run (and its CPU)`,
    ['Command', ...wanted],
    [...columns[0].keys()].map((row) => [`\`${row}\``, ...columns.map((cells) => cells.get(row))]),
  );
}

async function timeOneTask(crew: Crew, input: Input) {
  const column = new Column(crew);
  input.before?.(crew);
  await column.note('fm-spawn', async () => ms(await crew.spawn(ID)));
  input.after?.(crew, ID, /^worktree=(.*)$/m.exec(crew.read(`home/state/${ID}.meta`))![1]);

  await timeInbox(column);
  await column.time('fm-watch', ['--once']);
  await timeControl(column);
  if (crew.side === 'shims') {
    await column.time('fm-custody', ['uninstall checkout', 'install checkout']);
  } else {
    await timeBaseSync(column);
    await timeOperator(column);
    await timeImport(column);
  }
  if (input === INPUTS.small && crew.side === 'ours') await column.time('fm-custody', ['demo']);
  return column.cells;
}

async function timeInbox(column: Column) {
  const { crew, words } = column;
  await column.time('fm-task-inbox', ['send <id> --no-ring --delivery-id new hello']);
  words.seq = fs.readdirSync(`${crew.state}/${ID}.inbox`).find((name) => name.endsWith('.msg'))!;
  await column.time('fm-task-inbox', ['list <id>', 'list <id> --all', 'show <id> <seq>', 'ring <id>']);
  await until(() => fs.existsSync(`${crew.state}/${ID}.inbox/handled/${words.seq}`));
  await crew.idle(ID);
  await column.time('fm-task-inbox', ['wait <id> <seq>', 'ack <id> <seq>']);
}

async function timeControl(column: Column) {
  const { crew } = column;
  await column.time('fm-control', ['<id> status', '<id> interrupt', '<id> relaunch --note again']);
  await crew.idle(ID);
  process.kill(crew.workerPids(ID).at(-1)!, 'SIGKILL');
  await column.time('fm-task-inbox', ['send <id> hello']);
  await column.time('fm-control', ['<id> recover'], { env: { FM_TASK_INBOX_GRACE_SECS: '0' } });
  await until(() => crew.workerPids(ID).length === 3);
  await crew.idle(ID);
  await column.time('fm-control', ['<id> stall-hook <seq>', '<id> exit']);
}

/** The base stands still: what a rebase costs is in base-sync.ts. With nothing stopped, an owner's verbs refuse. */
async function timeBaseSync(column: Column) {
  const { crew, words } = column;
  words.head = crew
    .sh(`cd home/worktrees/${ID}; git config fm-base-sync.gate true; git rev-parse HEAD`)
    .trim();
  const grant = 'grant-repair --head <head> --kind gate --rounds 1 --expect-pass 1 --request a --reason b';
  const verbs = ['run', 'status', 'status --html', 'owner-resume', 'abandon --head <head>', grant];
  await column.time(
    'fm-base-sync',
    verbs.map((verb) => `${verb} --task <id>`),
    ANY_VERDICT,
  );
}

async function timeOperator(column: Column) {
  column.crew.sh(`mkdir -p home/config; echo 'cat >/dev/null' >home/config/notify
    ln -s /bin/true bin/systemctl; ln -s /bin/true bin/loginctl
    git init -q --bare gate; git -C project remote add no-mistakes "$PWD/gate"`);
  await column.time('fm-custody', ['status', 'report', 'report --html', 'doctor'], ANY_VERDICT);
  await column.time('fm-custody', [
    'log <id>',
    'peek <id>',
    'diff <id>',
    'diff <id> --stat',
    'wakes',
    'wakes ack',
    'meta get <id> kind',
    'meta set <id> a=b',
  ]);
  await column.time('fm-custody', ['init', 'hold <id> -- true', 'notify test', 'follow']);
  await column.time('fm-custody', ['service systemd --install', 'service systemd --uninstall']);
  await column.time('fm-custody', ['gate-hook status project', 'completion bash']);
  column.crew.sh('git -C project remote remove no-mistakes');
  await column.time('fm-custody', ['resume']);
  await column.crew.idle(ID);
  // It refuses a worktree that has untracked files.
  await column.time('fm-custody', ['retire <id> --keep-unlanded'], ANY_VERDICT);
}

/** Not in the task's worktree, where an unfinished run would keep the task from being retired. */
async function timeImport(column: Column) {
  const { crew } = column;
  crew.sh('git -C project switch -qc topic');
  const record = {
    schema: 16,
    id: '20260102-030405-ab12',
    repo: crew.project,
    base_branch: 'main',
    status: 'blocked',
    instruction: 'Wait.',
    tally: { winner: 'A' },
    candidates: [{ label: 'A', branch: 'topic', worktree: crew.project }],
  };
  fs.writeFileSync(crew.path('run.json'), JSON.stringify(record));
  await column.time('fm-base-sync', ['import run.json -C project']);
}
