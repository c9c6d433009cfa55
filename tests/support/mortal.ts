// A System that can die inside the test's own process, as if by SIGKILL: from then on it changes nothing.
import { createGit } from '../../lib/system/git.ts';

const WRITES = [
  'replace',
  'create',
  'append',
  'touch',
  'symlink',
  'link',
  'rename',
  'move',
  'copy',
  'removeIfEmpty',
  'makeDirectory',
  'remove',
];
// Above every real pid.
let nextPid = 5_000_000;

export class Death extends Error {}

/**
 * `watch` hears of each write and each program just before it happens, as `disk.replace <path>`,
 * `git <arguments>`, `sh <text>` or `gh <request>`, and kills the system there by returning true.
 * `watchEnd` does the same just after it.
 */
export function mortal(system, watch, watchEnd = (_step): unknown => false) {
  const pid = nextPid++;
  let isDead = false;
  const pass = (watcher, step, result?) => {
    isDead ||= watcher(step) === true;
    if (isDead) throw new Death();
    return result;
  };
  const guard =
    (describe, call) =>
    (...args) => {
      const step = describe(...args);
      pass(watch, step);
      const result = call(...args);
      const end = (value) => pass(watchEnd, step, value);
      return result instanceof Promise ? result.then(end) : end(result);
    };
  const { disk, processes } = system;
  const writes = WRITES.map((name) => [
    name,
    guard((first, second) => `disk.${name} ${name === 'symlink' ? second : first}`, disk[name]),
  ]);
  const programs = {
    ...system.programs,
    run: guard(describeProgram, system.programs.run),
    runShell: guard((text) => `sh ${text}`, system.programs.runShell),
  };
  return {
    ...system,
    disk: { ...disk, ...Object.fromEntries(writes) },
    programs,
    git: createGit(programs),
    processes: {
      ...processes,
      self: pid,
      get: (asked) => (asked === pid ? { ...processes.get(process.pid), pid } : processes.get(asked)),
    },
  };
}

function describeProgram(program, args, { input }) {
  if (program === 'git')
    return `git ${args
      .slice(2)
      .join(' ')
      .replace(/-c \S+ /g, '')}`;
  return `${program} ${program === 'gh' ? input : args.join(' ')}`;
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
