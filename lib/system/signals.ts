const REQUESTS_TO_END = ['SIGHUP', 'SIGINT', 'SIGTERM'] as const;

let isHolding = false;
let held: NodeJS.Signals | undefined;

/** For an effect and the note of its result: one request to end waits for both. A second ends us at once. */
export async function uninterrupted<T>(work: () => Promise<T>): Promise<T> {
  // The listener stays afterwards, since Node drops a signal that has arrived if its listener goes before it is heard.
  for (const signal of REQUESTS_TO_END)
    if (!process.listeners(signal).includes(hear)) process.on(signal, hear);
  isHolding = true;
  try {
    return await work();
  } finally {
    isHolding = false;
    if (held) obey(held);
  }
}

function hear(signal: NodeJS.Signals): void {
  if (isHolding && held === undefined) held = signal;
  else obey(signal);
}

function obey(signal: NodeJS.Signals): void {
  held = undefined;
  for (const each of REQUESTS_TO_END) process.off(each, hear);
  process.kill(process.pid, signal);
}
