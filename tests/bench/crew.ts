// A scratch home on a private tmux server, driven by our executables, by our shims, or by FirstMate's bash.
import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIN, scratchEnvironment } from '../support/scratch.ts';

export type Side = 'ours' | 'shims' | 'bash' | 'beside';

export const { FIRSTMATE } = process.env;
export const SIDES: Side[] = FIRSTMATE ? ['ours', 'shims', 'bash'] : ['ours'];

// The least that a checkout needs of treehouse, so that none of its time is a stand-in's.
const TREEHOUSE = `#!/bin/sh
slot="$HOME/slots/$$"
git worktree add -q --detach --lock --reason "\${4:-pane}" "$slot" && cd "$slot" || exit
[ "$2" = --lease ] && pwd || exec bash --noprofile --norc
`;

// The bash knows an agent by its process's name, and does not tell it its task.
const CLAUDE = `#!/bin/bash
folder=\${GOTMPDIR%/gotmp}
export FM_TASK_ID=\${FM_TASK_ID:-\${folder#/tmp/fm-}}
exec -a claude node '${BIN}/fm-stand-in' "$@"
`;

const LOOKALIKE = join(import.meta.dirname, '../support/lookalike.mjs');

export class Crew {
  readonly directory = fs.realpathSync(fs.mkdtempSync('/tmp/fm-bench-'));
  readonly project = this.path('project');
  readonly state = this.path('home/state');
  readonly env;

  constructor(
    readonly side: Side,
    readonly bin = BIN,
  ) {
    this.env = scratchEnvironment(this.directory, {
      PATH: `${this.path('bin')}:/usr/bin:/bin`,
      SHELL: '/bin/bash',
      LANG: 'C.UTF-8',
      FM_STAND_IN_DIR: this.directory,
    });
    fs.mkdirSync(this.path('bin'));
    fs.symlinkSync(process.execPath, this.path('bin/node'));
    fs.writeFileSync(this.path('bin/claude'), CLAUDE, { mode: 0o755 });
    fs.writeFileSync(this.path('user/.tmux.conf'), 'set -g default-command "exec bash --noprofile --norc"\n');
    this.sh(`git init -q -b main origin && cd origin && echo one >file && git add . && git commit -qm first
      cd .. && git clone -q origin project && tmux new-session -d -s firstmate -x 200 -y 50`);
    if (side !== 'ours') fs.cpSync(FIRSTMATE!, this.path('checkout'), { recursive: true });
    // We run beside any scripts that we do not know byte for byte.
    if (side === 'beside') this.sh("echo '# changed' >>checkout/bin/fm-control.sh");
    if (side === 'shims' || side === 'beside') this.sh(`'${BIN}/fm-custody' install checkout`);
    if (side !== 'ours') fs.writeFileSync(this.path('bin/treehouse'), TREEHOUSE, { mode: 0o755 });
  }

  path(...inside) {
    return join(this.directory, ...inside);
  }

  sh(text, cwd = this.directory) {
    return execFileSync('bash', ['-ec', text], { cwd, env: this.env, encoding: 'utf8', stdio: 'pipe' });
  }

  /** A running command. `done` gives its wall time in ms, and rejects unless it exits with an accepted code. */
  start(name, args: string[] = [], env = {}, accepted = [0]) {
    const shim = this.path('checkout/bin', `${name}.sh`);
    const program = name.startsWith('/') ? name : fs.existsSync(shim) ? shim : join(this.bin, name);
    const began = performance.now();
    const child = spawn(program, args, {
      cwd: this.directory,
      env: { ...this.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (data) => {
        output = (output + data).slice(-65_536);
      });
    const done = new Promise<number>((resolve, reject) => {
      child.on('close', (code, signal) => {
        if (signal || accepted.includes(code!)) resolve(performance.now() - began);
        else reject(new Error(`${name} ${args.join(' ')} exited ${code}: ${output}`));
      });
    });
    return { child, done, output: () => output };
  }

  time(name, ...args) {
    return this.start(name, args).done;
  }

  launch(id, agent = 'claude') {
    fs.mkdirSync(this.path('home/data', id), { recursive: true });
    fs.writeFileSync(this.path('home/data', id, 'brief.md'), 'Wait for instructions.\n');
    return this.time('fm-spawn', id, this.project, agent, '--mode', 'local-only', '--yolo', 'off');
  }

  /** Has a lookalike of kimi or muse answer to that name. */
  addLookalike(agent) {
    const script = `#!/bin/bash\n[ "$1" = --version ] || exec -a ${agent} node '${LOOKALIKE}' ${agent} "$@"\n`;
    fs.writeFileSync(this.path('bin', agent), script, { mode: 0o755 });
    this.sh(
      'mkdir -p ~/.config/muse ~/.kimi-code && echo {} >~/.config/muse/auth.json && : >~/.kimi-code/config.toml',
    );
  }

  /** Returns the time that fm-spawn took, once the worker's first turn has ended. */
  async spawn(id) {
    const took = await this.launch(id);
    await this.idle(id);
    return took;
  }

  send(id, text) {
    return this.side === 'bash'
      ? this.time('fm-send', id, text)
      : this.time('fm-task-inbox', 'send', id, text);
  }

  idle(id) {
    return until(() => /state=idle .* event=stop /.test(this.read(`home/state/${id}.busy-state`)));
  }

  read(path) {
    return fs.existsSync(this.path(path)) ? fs.readFileSync(this.path(path), 'utf8') : '';
  }

  mood(id, moods) {
    fs.writeFileSync(this.path(`${id}.mood`), moods);
  }

  workerPids(id) {
    return [...this.read(`${id}.log`).matchAll(/^start (\d+)/gm)].map((match) => Number(match[1]));
  }

  /** Ends every process that has this crew's own directory in its environment. */
  async close() {
    const mark = `FM_STAND_IN_DIR=${this.directory}\0`;
    await until(() => {
      const pids = fs
        .readdirSync('/proc')
        .filter(
          (pid) => /^\d+$/.test(pid) && attempt(() => fs.readFileSync(`/proc/${pid}/environ`).includes(mark)),
        );
      for (const pid of pids) attempt(() => process.kill(Number(pid), 'SIGKILL'));
      return pids.length === 0;
    });
    for (const record of fs.readdirSync(this.state).filter((name) => name.endsWith('.meta'))) {
      const temporary = /^tasktmp=(\/tmp\/fm-bench\S+)$/m.exec(this.read(`home/state/${record}`))?.[1];
      if (temporary) fs.rmSync(temporary, { recursive: true, force: true });
    }
    // Node's own removal is slow on 100,000 files.
    execFileSync('rm', ['-rf', this.directory]);
  }
}

export async function withCrew<T>(side: Side, work: (crew: Crew) => Promise<T>): Promise<T> {
  const crew = new Crew(side);
  try {
    return await work(crew);
  } finally {
    await crew.close();
  }
}

export async function until(isSo, everyMs = 5, limitMs = 300_000) {
  const deadline = performance.now() + limitMs;
  while (!isSo()) {
    if (performance.now() > deadline) throw new Error(`never happened: ${isSo}`);
    await sleep(everyMs);
  }
}

function attempt(call) {
  try {
    return call();
  } catch {
    return undefined;
  }
}
