// Simulated time and chance. Everything that happens in a schedule follows from its seed.

export function createChance(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (limit) => Math.floor(next() * limit);
  return { next, below, pick: (choices) => choices[below(choices.length)] };
}

export class Time {
  awake = 1000;
  /** What the wall clock is ahead of `awake`. A jump or a sleep of the machine changes it. */
  wallOffset = 1_800_000_000_000;
  #timers = [];

  now() {
    return this.awake + this.wallOffset;
  }

  after(milliseconds, action) {
    const at = this.awake + Math.ceil(milliseconds);
    this.#timers.splice(this.#timers.findLastIndex((timer) => timer.at > at) + 1, 0, { at, action });
  }

  /** Fires timers in order until there is none. Every promise that one settles runs before the next fires. */
  async run() {
    // From a promise job, a tick comes only once every other promise job has run.
    await null;
    for (let fired = 0; this.#timers.length > 0; fired++) {
      if (fired > 200_000) throw new Error('the schedule never came to rest');
      const { at, action } = this.#timers.pop();
      this.awake = at;
      action();
      await new Promise(process.nextTick);
    }
  }
}
