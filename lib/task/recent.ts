// A watcher runs for months, and nothing tells its caches that a task or a generation has gone.

// Enough to look at every task of a full home. What is dropped too soon is only found out again.
const LOOKS_PER_ROUND = 100_000;

/** A map that drops an entry once a whole round of looks has passed it by. */
export class RecentMap<Value> {
  private current = new Map<string, Value>();
  private earlier = new Map<string, Value>();
  private looks = 0;

  get(key: string): Value | undefined {
    if (++this.looks % LOOKS_PER_ROUND === 0) [this.earlier, this.current] = [this.current, new Map()];
    const value = this.current.get(key) ?? this.earlier.get(key);
    if (value !== undefined) this.set(key, value);
    return value;
  }

  set(key: string, value: Value): void {
    this.current.set(key, value);
  }
}
