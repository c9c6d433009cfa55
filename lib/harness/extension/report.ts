import { spawn } from 'node:child_process';

export type Report = (state: 'busy' | 'idle', event: string) => void;

/** Reports run one after another, so that they reach the record in order. The agent waits for none. */
export function createReport(reporter: string): Report {
  let last = Promise.resolve();
  const run = (args: string[]): Promise<void> =>
    new Promise((done) => {
      const child = spawn('/bin/sh', [reporter, ...args], { cwd: '/', stdio: 'ignore', timeout: 15_000 });
      child.on('error', () => done()).on('exit', () => done());
    });
  return (...args) => {
    last = last.then(() => run(args)).catch(() => {});
  };
}

/** A full disk or a removed home costs a signal, not the agent's turn. */
export function quietly(action: () => void): void {
  try {
    action();
  } catch {}
}
