// The process table. Pids are few, so that they are soon used again.

const PIDS = 48;

export class Kernel {
  boot = 'boot-1';
  table = new Map();
  #time;
  #started = 0;

  constructor(time) {
    this.#time = time;
    this.table.set(1, { ...blank(), pid: 1, parent: 0, group: 1, start: '0', name: 'init' });
  }

  /** A child has its parent's group, terminal, environment and directory unless `traits` say otherwise. */
  spawn(parent, traits) {
    const { group, terminal, env, cwd, worker } = parent ?? this.table.get(1);
    const groups = new Set([...this.table.values()].map((entry) => entry.group));
    let pid = 2 + (++this.#started % PIDS);
    while (this.table.has(pid) || groups.has(pid)) pid++;
    const inherited = { parent: parent?.pid ?? 1, group, terminal, env, cwd, worker };
    const child = { ...blank(), ...inherited, pid, start: `${this.#started}`, ...traits };
    if (traits.leads || parent === undefined) child.group = pid;
    this.table.set(pid, child);
    return child;
  }

  lives(entry) {
    return entry !== undefined && this.table.get(entry.pid) === entry;
  }

  /** Runs the action later as that process: never if it has ended, and not while it is stopped. */
  later(entry, milliseconds, action) {
    const run = () => {
      if (!this.lives(entry)) return;
      if (entry.state === 'stopped') entry.deferred.push(run);
      else action();
    };
    this.#time.after(milliseconds, run);
  }

  signal(entry, signal) {
    if (signal === 'SIGSTOP') entry.state = 'stopped';
    if (signal === 'SIGTERM' && !entry.ignoresTerm) entry.isTerminated = true;
    if (signal === 'SIGCONT') {
      entry.state = 'running';
      for (const run of entry.deferred.splice(0)) this.#time.after(0, run);
    }
    if (signal === 'SIGKILL' ? !entry.unkillable : entry.isTerminated && entry.state === 'running')
      this.end(entry);
  }

  end(entry) {
    if (!this.lives(entry)) return;
    this.table.delete(entry.pid);
    for (const child of this.table.values()) if (child.parent === entry.pid) child.parent = 1;
    entry.onEnd?.();
  }

  reboot() {
    for (const pid of this.table.keys()) if (pid !== 1) this.table.delete(pid);
    this.boot = `${this.boot}+`;
    this.#started = 0;
  }

  find(test) {
    return [...this.table.values()].filter(test);
  }
}

export function describeProcess({ pid, parent, group, terminal, state, start, name }) {
  const foregroundGroup = terminal?.foreground ?? -1;
  return { pid, parent, group, terminal: terminal?.tty, foregroundGroup, state, start, name };
}

function blank() {
  return { state: 'running', argv: [], env: new Map(), cwd: '/', files: [], deferred: [] };
}
