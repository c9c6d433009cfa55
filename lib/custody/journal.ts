import type { RecordFile, Versioned } from './record.ts';

/**
 * A record that a workflow moves forward while it holds the record's lock. `state` never runs ahead of
 * the disk, so after a crash the record names every effect that may have happened.
 */
export class Journal<T extends Versioned> {
  private constructor(
    private readonly file: RecordFile<T>,
    private current: T,
  ) {}

  static begin<T extends Versioned>(file: RecordFile<T>, first: T): Journal<T> {
    file.write(first);
    return new Journal(file, first);
  }

  static resume<T extends Versioned>(file: RecordFile<T>): Journal<T> | undefined {
    const stored = file.read();
    return stored && new Journal(file, stored);
  }

  get state(): T {
    return this.current;
  }

  /** Applies a change in one durable save. */
  store(change: Partial<T>): T {
    const next = { ...this.current, ...change };
    this.file.write(next);
    this.current = next;
    return next;
  }

  /** Stores the intent, acts, and stores what came of it. A crash in between leaves the intent to be settled. */
  async attempt(intent: Partial<T>, act: () => Promise<Partial<T>>): Promise<T> {
    this.store(intent);
    return this.store(await act());
  }

  /**
   * Takes steps, storing the change that each returns, until one returns none. A step starts from the
   * record and the world alone, so a first run and a resumed run are the same code.
   */
  async drive(step: (state: T) => Promise<Partial<T> | undefined>, maxSteps = 1000): Promise<T> {
    for (let steps = 0; steps < maxSteps; steps++) {
      const change = await step(this.current);
      if (change === undefined) return this.current;
      this.store(change);
    }
    throw new Error(`${this.file.path} did not come to rest in ${maxSteps} steps`);
  }
}
