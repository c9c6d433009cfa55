// config/harnesses/<name>.json, which a person writes.
import { join } from 'node:path';
import { RecordFile } from '../custody/record.ts';
import type { Disk } from '../system/disk.ts';
import { messageOf, Refusal } from '../system/errors.ts';
import { type HarnessRow, harnessSchema } from './harness.schema.ts';

/** The file may be a link, and its name may be in any letter case. */
export function readCustomRow(disk: Disk, directory: string, name: string): HarnessRow | undefined {
  const file = disk.list(directory).find((entry) => entry.toLowerCase() === `${name}.json`);
  if (file === undefined) return undefined;
  const path = join(directory, file);
  const row = new RecordFile(disk, disk.realPath(path) ?? path, harnessSchema).read();
  if (row) requirePatterns(path, row);
  return row;
}

/** A schema cannot check these, and a bad one would otherwise show only after the agent had been started. */
function requirePatterns(path: string, row: HarnessRow): void {
  const { processName, working, dialog, overlay, composer = {}, typedPrompt } = row;
  const { narrow: _narrow, ...ofComposer } = composer;
  for (const [field, pattern] of Object.entries({
    processName,
    working,
    dialog,
    overlay,
    ready: typedPrompt?.ready,
    taken: typedPrompt?.taken,
    ...ofComposer,
  })) {
    try {
      new RegExp(pattern ?? '', 'u');
    } catch (error) {
      throw new Refusal('bad-config', `correct "${field}" in ${path}: ${messageOf(error)}`, 'usage');
    }
  }
}
