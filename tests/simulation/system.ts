// The `System` of one simulated process. Each call is a moment at which the world may change, and each
// effect one at which the process may be killed. After that every call throws, so no `finally` has an effect.
import { Refusal } from '../../lib/system/errors.ts';
import { descendantsOf } from '../../lib/system/processes.ts';
import { systemError } from './disk.ts';
import { describeProcess } from './kernel.ts';
import { HOME, PROJECT, WORKTREE } from './places.ts';

export const KILLED = new Error('the process was killed');

const ENVIRONMENT = {
  PATH: '/bin',
  FM_HOME: HOME,
  FM_TASK_INBOX_GRACE_SECS: '4',
  FM_TASK_INBOX_RING_MAX: '1',
  FM_RECOVERY_VERIFY_SECS: '30',
  FM_BUSY_TURN_MAX_SECS: '60',
  FM_NUDGE_SECS: '12',
  FM_PROVIDER_RETRY_SECS: '6',
};
const READS = ['read', 'readRange', 'list', 'stat', 'realPath', 'readLink'];
const WRITES = ['replace', 'create', 'append', 'touch', 'symlink', 'rename', 'makeDirectory', 'remove'];

export function simulatedSystem(world, self) {
  const { kernel, time, chance } = world;
  const requireLife = () => {
    if (!kernel.lives(self)) throw KILLED;
  };
  const look = () => {
    requireLife();
    world.beforeCall(self);
    requireLife();
  };
  const act = (what, effect) => {
    look();
    const moment = world.beforeEffect(self, what);
    const result = moment === 'before' ? undefined : effect();
    if (moment !== undefined) kernel.end(self);
    requireLife();
    return result;
  };
  const pause = (milliseconds) => new Promise((resume) => kernel.later(self, milliseconds, resume));
  // Another program answers from the middle of its run, so the answer is a little old when it comes.
  const ask = async (answer) => {
    look();
    await pause(1 + chance.below(10));
    const result = answer();
    await pause(1 + chance.below(10));
    return result;
  };
  const gate = { look, act, ask };
  return {
    env: ENVIRONMENT,
    cwd: '/',
    disk: diskOf(world, self, gate),
    processes: processesOf(world, self, gate),
    terminals: new Map([['tmux', terminalOf(world, gate)]]),
    git: gitOf(world, gate),
    clock: {
      now: () => time.now(),
      mark: () => ({ at: '', boot: kernel.boot, awake: time.awake }),
      since: ({ boot, awake }) => time.awake - (boot === kernel.boot ? awake : world.bootedAt),
      // A sleep may always last longer than was asked.
      sleep: (milliseconds) => pause(milliseconds * 2 + chance.below(100)),
    },
    programs: {
      find: async (name) => (name === 'claude' ? '/bin/claude' : undefined),
      async openPipe(path) {
        const pipe = act('open a pipe', () => world.pipes.set(path, { holder: self }).get(path));
        return {
          write: () => act('write to the pipe', () => Object.assign(pipe, { isWritten: true })),
          close: () => world.pipes.delete(path),
        };
      },
      detach: async (_, args) =>
        act('detach', () => (args.includes('notify') ? world.deliverAlerts() : world.recover().pid)),
    },
    ownCommand: (name) => ['node', `/bin/${name}`],
    random: chance.next,
  };
}

function diskOf({ disk, oracle, time }, self, { look, act }) {
  const own = {
    async tryDirectoryLock(path, staleMs) {
      if (Math.abs(time.now() - own.stat(path)?.modifiedMs) > staleMs) own.remove(path);
      return own.makeDirectory(path) ? () => own.remove(path) : undefined;
    },
  };
  for (const name of READS) {
    own[name] = (path, start, end) => {
      look();
      return disk[name](path, start, end);
    };
  }
  for (const name of WRITES) {
    own[name] = (first, second, options) =>
      act(`${name} ${first}`, () => {
        const result = disk[name](first, second, options);
        oracle.wrote(name === 'symlink' ? second : first, name, options, self);
        return result;
      });
  }
  return own;
}

function processesOf(world, self, { look, act }) {
  const { kernel, oracle } = world;
  const entryOf = (pid) => {
    look();
    return kernel.table.get(pid);
  };
  return {
    self: self.pid,
    boot: () => kernel.boot,
    get(pid) {
      const entry = entryOf(pid);
      return entry && describeProcess(entry);
    },
    list() {
      look();
      if (world.isScanBroken) throw systemError('EIO', '/proc');
      return [...kernel.table.values()].map(describeProcess);
    },
    descendants(pid) {
      return descendantsOf(this.list(), [pid]);
    },
    arguments: (pid) => entryOf(pid)?.argv ?? [],
    inspect(pids, ...under) {
      look();
      const isWanted = ({ path }) => under.some((place) => path.startsWith(place));
      const entries = pids.flatMap((pid) => kernel.table.get(pid) ?? []);
      return new Map(
        entries.map(({ pid, env, cwd, files }) => [
          pid,
          { environment: env, directory: cwd, files: files.filter(isWanted) },
        ]),
      );
    },
    effort: (pids) => ({
      cpuMs: pids.some((pid) => entryOf(pid)?.computes) ? world.time.awake : 0,
      bytes: 0,
    }),
    lockIdentity: (pid) => entryOf(pid) && `${kernel.boot} ${kernel.table.get(pid).start}`,
    signal(pid, signal) {
      const entry = kernel.table.get(pid);
      act(`${signal} ${pid} (${entry?.name})`, () => {
        if (!kernel.lives(entry)) return;
        oracle.signals(self, entry, signal);
        kernel.signal(entry, signal);
      });
    },
  };
}

function terminalOf(world, { act, ask }) {
  // A command can take effect and still be reported as timed out.
  const call = (answer) =>
    ask(() => {
      const result = world.isTmuxBroken && world.chance.below(2) ? undefined : answer();
      if (world.isTmuxBroken) throw new Refusal('tmux-failed', 'tmux did not answer in time', 'fault');
      return result;
    });
  const inPane = (listing, what, effect) =>
    call(() =>
      act(what, () => {
        if (world.pane?.handle !== listing.handle)
          throw new Refusal('tmux-failed', "can't find pane", 'fault');
        effect(world.pane);
      }),
    );
  return {
    open: (_, _place, { argv: [, keeper], vacant }) =>
      call(() =>
        act('open a pane', () => {
          if (vacant && world.pane?.handle === vacant.handle) world.pane.start(keeper);
          else world.openPane(keeper);
          return { pane: world.pane.listing };
        }),
      ),
    locate: (_, places) => places.map(() => call(() => ({ panes: world.pane ? [world.pane.listing] : [] }))),
    async type(_, listing, { kind, key, text }) {
      if (kind === 'discard') return act('discard input', () => world.pane?.unread.splice(0));
      if (kind === 'key')
        return inPane(listing, `press ${key}`, (pane) =>
          key === 'Escape' ? pane.agent?.press() : pane.unread.splice(0),
        );
      return inPane(listing, 'submit', (pane) => pane.type(text));
    },
    read: (_, [pane]) => call(() => new Map(world.pane && [[pane, world.pane.screen()]])),
  };
}

function gitOf(world, { ask }) {
  const { work, oracle } = world;
  const run = (_directory, args) =>
    ask(() => {
      oracle.runsGit(args);
      return { end: 'exited', exitCode: args[0] === 'config' ? 1 : 0, stdout: '', stderr: '' };
    });
  const commonDirectory = `${PROJECT}/.git`;
  return {
    run,
    output: async (...call) => (await run(...call)).stdout,
    locate: (topLevel) =>
      ask(() => {
        const gitDirectory = topLevel === WORKTREE ? `${commonDirectory}/worktrees/a` : commonDirectory;
        return { topLevel, commonDirectory, gitDirectory };
      }),
    fingerprint: () =>
      ask(() => {
        const content = JSON.stringify([...work]);
        const counts = { staged: 0, modified: 0, untracked: world.isCommitted ? 0 : work.size };
        return { branch: 'fm/a', head: 'c0ffee', tree: 'decade', ...counts, content, digest: content };
      }),
  };
}
