import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { metaLines } from '../../lib/task/meta.ts';
import { taskFrom } from '../../lib/task/task.ts';

export function put(path, content = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o755 });
  return path;
}

export const taskOn = (harness, lines = {}) => taskFrom('a', metaLines({ harness, ...lines }));
