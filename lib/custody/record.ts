import { dirname } from 'node:path';
import type { Disk } from '../system/disk.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import type { RefusalKind } from '../system/reasons.ts';
import { checkValue, type Parsed, parseJson, type Schema } from './schema.ts';

export interface Versioned {
  readonly version: number;
}

export interface RecordOptions {
  /** 16 MiB unless given. A larger file is damaged, and a larger save fails and keeps the old file. */
  readonly maxBytes?: number;
  /** Turns what an earlier version stored into today's shape, before the schema sees it. */
  readonly upgrade?: (stored: unknown) => unknown;
  /** False for bookkeeping that announces no effect, and need not outlive a power cut. */
  readonly durable?: boolean;
}

/** A record that could not be read or saved. */
export class RecordRefusal extends Refusal {
  constructor(
    code: 'record-damaged' | 'record-too-large',
    message: string,
    kind: RefusalKind,
    readonly path: string,
  ) {
    super(code, message, kind);
  }
}

export function damagedRecord(path: string, problem: string, kind: RefusalKind = 'person'): RecordRefusal {
  const message = `${path} is damaged and was left as it is: ${problem}`;
  return new RecordRefusal('record-damaged', message, kind, path);
}

/** One private JSON file, checked against its schema on every read and write. It is never repaired. */
export class RecordFile<T extends Versioned> {
  constructor(
    private readonly disk: Disk,
    readonly path: string,
    private readonly schema: Schema<T>,
    private readonly options: RecordOptions = {},
  ) {}

  /** Undefined if there is no record, and a problem if it is damaged or unreadable. */
  inspect(): Parsed<T> | undefined {
    try {
      const found = this.disk.stat(this.path);
      if (found === undefined) return undefined;
      if (found.kind !== 'file') return { problem: 'it is not a regular file' };
      if (found.size > this.maxBytes) return { problem: `it is larger than ${this.maxBytes} bytes` };
      const bytes = this.disk.read(this.path);
      return bytes && parseJson(this.schema, bytes, this.options.upgrade);
    } catch (error) {
      return { problem: messageOf(error) };
    }
  }

  /** Undefined if there is no record. A damaged one is refused by name. */
  read(): T | undefined {
    const found = this.inspect();
    if (found?.problem === undefined) return found?.value;
    throw damagedRecord(this.path, found.problem);
  }

  /** For a record whose loss only delays something: damage reads as absence. */
  readIfSound(): T | undefined {
    return this.inspect()?.value;
  }

  write(value: T): void {
    this.disk.replace(this.path, this.prepare(value), { durable: this.options.durable ?? true });
  }

  /** Writes the record only if there is none. Of many racing creators one gets true. */
  create(value: T): boolean {
    return this.disk.create(this.path, this.prepare(value), { durable: this.options.durable ?? true });
  }

  remove(): void {
    this.disk.remove(this.path);
  }

  private get maxBytes(): number {
    return this.options.maxBytes ?? 16 * 1024 * 1024;
  }

  private prepare(value: T): string {
    const { problem } = checkValue(this.schema, value);
    if (problem !== undefined)
      throw new Error(`not a valid ${this.schema.name} for ${this.path}: ${problem}`);
    const text = `${JSON.stringify(value)}\n`;
    if (Buffer.byteLength(text) > this.maxBytes) {
      const message = `${this.path} would pass its limit of ${this.maxBytes} bytes, so it was not changed`;
      throw new RecordRefusal('record-too-large', message, 'refused', this.path);
    }
    this.disk.makeDirectory(dirname(this.path));
    return text;
  }
}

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
