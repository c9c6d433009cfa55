// A System that can die inside the test's own process, as if by SIGKILL: from then on it changes nothing.
const WRITES = ['replace', 'create', 'append', 'touch', 'symlink', 'rename', 'makeDirectory', 'remove'];
// Above every real pid.
let nextPid = 5_000_000;

export class Death extends Error {}

/**
 * `watch` hears of each write and each program as `disk.replace <path>` or `git <arguments>`, just before
 * it happens, and kills the system there by returning true.
 */
export function mortal(system, watch) {
  const pid = nextPid++;
  let isDead = false;
  const guard =
    (describe, call) =>
    (...args) => {
      isDead ||= watch(describe(...args)) === true;
      if (isDead) throw new Death();
      return call(...args);
    };
  const { disk, git, programs, processes } = system;
  const writes = WRITES.map((name) => [
    name,
    guard((first, second) => `disk.${name} ${name === 'symlink' ? second : first}`, disk[name]),
  ]);
  const describeGit = (_, args) => `git ${args.join(' ').replace(/-c \S+ /g, '')}`;
  return {
    ...system,
    disk: { ...disk, ...Object.fromEntries(writes) },
    git: { ...git, run: guard(describeGit, git.run) },
    programs: { ...programs, runShell: guard((text) => `sh ${text}`, programs.runShell) },
    processes: {
      ...processes,
      self: pid,
      get: (asked) => (asked === pid ? { ...processes.get(process.pid), pid } : processes.get(asked)),
    },
  };
}

/** Dies just before the first step that matches, or at the one after it. */
export function dying(system, pattern, when = 'before') {
  let isDue = false;
  return mortal(system, (step) => {
    if (isDue) return true;
    isDue = pattern.test(step);
    return isDue && when === 'before';
  });
}

/** Waits pass at once, so that a deadline of half a minute costs nothing. */
export function hurried(system) {
  let skipped = 0;
  const clock = {
    ...system.clock,
    mark: () => ({ ...system.clock.mark(), awake: skipped }),
    since: ({ awake }) => skipped - awake,
    async sleep(milliseconds) {
      skipped += Math.max(milliseconds, 1000);
    },
  };
  return { ...system, clock };
}
