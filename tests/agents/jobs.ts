// Tasks that the scripted model carries out in steps, and the things that can befall one on its way.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { FAILURES } from './model.ts';

export const never = () => new Promise(() => {});

// OMP cuts off an answer that repeats itself.
async function* pieces(count, then) {
  for (let piece = 0; piece < count; piece++) yield await setTimeout(500, `${randomUUID()} `);
  await then?.();
}

export async function strike(job, action) {
  // An agent writes its transcript a moment after it has sent its request.
  await setTimeout(1500);
  await action(job.task);
  return never();
}

function failFor(job, ms, failure) {
  job.down = { untilMs: Date.now() + ms, failure };
  return failure;
}

/** Each answers one request of the model. `ms` is how long the trouble lasts, where it passes by itself. */
export const FAULTS = {
  crash: (job) => strike(job, (task) => task.signal('KILL')),
  stop: () => ({ text: 'Next I will look at the tests.' }),
  outage: (job, ms) => failFor(job, ms, 529),
  limit: (job, ms) => failFor(job, ms, FAILURES.usageLimit(Date.now() + ms)),
  stall: () => ({ pieces: pieces(2, never) }),
  hang: () => ({ run: 'sleep 100000' }),
  freeze: (job) => strike(job, (task) => task.signal('STOP')),
};

/** What only looks like a fault. */
export const DELAYS = {
  think: (_job, ms) => ({ pieces: pieces(ms / 500) }),
  build: (_job, ms) => ({ run: `for i in $(seq ${Math.ceil(ms / 1000)}); do echo $i; sleep 1; done` }),
  'retry-after': (_job, ms) => FAILURES.retryAfter(Math.ceil(ms / 1000)),
};

/**
 * The model first says a fact that is written nowhere else. Then `steps` answer its requests in turn, and at last it
 * commits the fact, if the conversation still has it, and reports that it is done.
 */
export class Job {
  fact = `fact-${randomUUID()}`;
  /** Each of our automatic prompts that reached the model, and when. */
  prompts = [];

  constructor(crew, id, steps) {
    this.task = crew.task(id);
    this.steps = this.#script(steps);
    const earlier = crew.model.before;
    crew.model.before = (request) => {
      const said = JSON.stringify(request.body);
      return request.isTurn && said.includes(`/data/${id}/brief.md`)
        ? this.#answer(request.text, said)
        : earlier(request);
    };
  }

  *#script(steps) {
    yield () => ({ run: `: ${this.fact}; echo begun >begun.txt` });
    yield* steps;
    const finish = () => ({
      run: `echo ${this.remembers ? this.fact : 'forgotten'} >result.txt; git add .; git commit -qm result; echo 'done: all of it' >>${this.task.state('status')}`,
    });
    while (!this.isDone) yield finish;
  }

  #answer(text, said) {
    if (text.includes('[automatic]') && this.prompts.at(-1)?.said !== said)
      this.prompts.push({ text, said, atMs: Date.now() });
    this.remembers = said.includes(this.fact);
    if (Date.now() < this.down?.untilMs) return this.down.failure;
    return this.steps.next().value?.(this) ?? { text: 'Finished.' };
  }

  get isDone() {
    return /^done:/m.test(this.task.read(this.task.state('status')));
  }

  get result() {
    return this.task.read(join(this.task.worktree, 'result.txt')).trim();
  }

  async log() {
    return (await this.task.run('fm-custody', ['log', this.task.id])).stdout;
  }

  /** What recovery has done to it, in order. */
  async remedies() {
    const { events } = JSON.parse(
      (await this.task.run('fm-custody', ['log', this.task.id, '--json'])).stdout,
    );
    return events.flatMap(({ kind, result }) =>
      kind === 'remedy' ? result : result === 'bound' ? 'relaunch' : [],
    );
  }
}
