const REQUESTS_TO_END = ['SIGHUP', 'SIGINT', 'SIGTERM'] as const;

/** For an effect and the note of its result: one request to end waits for both. A second ends us at once. */
export async function uninterrupted<T>(work: () => Promise<T>): Promise<T> {
  let received: NodeJS.Signals | undefined;
  const release = (): void => {
    for (const signal of REQUESTS_TO_END) process.off(signal, hold);
    if (received) process.kill(process.pid, received);
  };
  const hold = (signal: NodeJS.Signals): void => {
    if (received) release();
    received = signal;
  };
  for (const signal of REQUESTS_TO_END) process.on(signal, hold);
  try {
    return await work();
  } finally {
    release();
  }
}
