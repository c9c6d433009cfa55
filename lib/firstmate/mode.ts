// Whose watcher, spawn and control run in a checkout. We replace only scripts that we know, byte for byte.

import { dirname, join } from 'node:path';
import { RecordFile } from '../custody/record.ts';
import type { System } from '../system/system.ts';
import { sha256 } from '../system/text.ts';
import { SHIM_PATH } from '../task/home.ts';
import { BESIDE_PATH, LINE_MARK } from './install/shim.ts';
import { type Accepted, acceptedSchema, besideSchema } from './mode.schema.ts';

export interface Mode {
  readonly name: 'beside' | 'replacing';
  readonly reason: string;
  /** Set while it has yet to be stored. */
  readonly accepted?: Accepted;
}

export const ACCEPTED_PATH = `${dirname(SHIM_PATH)}/accepted.json`;

export const ACCEPTED_REASON = 'its scripts were accepted with install --replace';

/** In bin/: the scripts that we replace, and the libraries whose formats we write. */
const COMPARED = [
  'fm-watch.sh',
  'fm-spawn.sh',
  'fm-control.sh',
  'fm-stall-recovery.sh',
  'fm-backend.sh',
  'backends/tmux.sh',
  ...['busy', 'check', 'classify', 'control', 'pr', 'push-transition', 'task-inbox', 'wake'].map(
    (name) => `fm-${name}-lib.sh`,
  ),
];

/** The revisions on which `make test-parity` has passed. It prints the digest to add. */
const VERIFIED: Readonly<Record<string, string>> = {
  c7f091c5d147060485a2647e859e9a92f9175e4917a277130d8e77b4e9113938: 'kunchenguid/firstmate 3f035336',
};

/** Once their scripts are in charge they stay so until the next install, so that no crew sees us come and go. */
export function readMode(system: System, checkout: string, config: string): Mode {
  const stored = new RecordFile(system.disk, join(checkout, BESIDE_PATH), besideSchema).inspect();
  if (stored === undefined) return judgeContent(system, checkout, config);
  return { name: 'beside', reason: stored.value?.reason ?? `${BESIDE_PATH} is damaged` };
}

export function judgeContent(system: System, checkout: string, config: string): Mode {
  const { disk } = system;
  const digest = digestOf(system, checkout);
  if (VERIFIED[digest]) return { name: 'replacing', reason: `its scripts are those of ${VERIFIED[digest]}` };
  const accepted = new RecordFile(disk, join(checkout, ACCEPTED_PATH), acceptedSchema).readIfSound();
  if (accepted?.digest !== digest) {
    const problem = accepted
      ? 'have changed since install --replace'
      : 'are no revision that we are tested against';
    return { name: 'beside', reason: `its scripts ${problem}` };
  }
  const unread = accepted.config.find((name) => disk.stat(join(config, name)));
  return unread
    ? { name: 'beside', reason: `only its own scripts read config/${unread}` }
    : { name: 'replacing', reason: ACCEPTED_REASON };
}

export function digestOf({ disk }: System, checkout: string): string {
  const digests = COMPARED.map((name) => {
    const bytes = disk.read(join(checkout, 'bin', name));
    return bytes ? sha256(withoutOurLine(bytes)) : 'absent';
  });
  return sha256(digests.join('\n'));
}

/** As `withoutShimLine`, at a cost that every start can bear. */
function withoutOurLine(script: Buffer): Buffer {
  const mark = script.indexOf(` ${LINE_MARK}\n`);
  if (mark < 0) return script;
  const [start, end] = [script.lastIndexOf('\n', mark) + 1, script.indexOf('\n', mark) + 1];
  return Buffer.concat([script.subarray(0, start), script.subarray(end)]);
}

export function describeMode({ name, reason }: Mode): string {
  return name === 'beside'
    ? `mode: beside (${reason}), so its own watcher, spawn and control run, and we add recovery`
    : `mode: replacing (${reason}), so our watcher, spawn and control run`;
}
