// A user's extension for pi and OMP. It wedges the one process for which the file ~/wedge.<pid> names a way.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';

const order = `${process.env.HOME}/wedge.${process.pid}`;
const isOrdered = (way) => existsSync(order) && readFileSync(order, 'utf8') === way;

export default function (agent) {
  agent.on('input', () => (isOrdered('swallow') ? { action: 'handled', handled: true } : undefined));
  setInterval(() => {
    if (!isOrdered('block')) return;
    writeFileSync(`${order}.blocked`, '');
    while (isOrdered('block')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }, 50).unref();
}
