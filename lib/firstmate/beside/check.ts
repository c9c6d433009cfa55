// How we reach their watcher, and it reaches us: a registered check, and their own function for queueing a wake.

import { join } from 'node:path';
import { listPending } from '../../inbox/records.ts';
import { Refusal } from '../../system/errors.ts';
import { outputOf } from '../../system/programs.ts';
import { shellQuoted } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import type { HostWatcher } from '../../task/host.ts';
import { findTask, listTaskIds } from '../../task/task.ts';
import { cleanField, type Wake } from '../../task/wake-queue.ts';
import { CHECK_NAME, COMMAND_PATH, IS_WAITING, NEWS, UNFINISHED } from '../install/shim.ts';
import { callLibrary, checkoutOf, placesOf, runSibling } from '../scripts.ts';

const SUFFIXES = ['check.sh', 'check-trust'];

const QUEUE_ONCE = `grep -qsF -- "$3" "$FM_WAKE_QUEUE" || fm_wake_append "$@"`;

export const WATCHER: HostWatcher = {
  queue,
  // The next watcher tries again.
  summon: (context) => registerCheck(context).catch(() => {}),
};

async function queue(context: Context, { kind, key, payload }: Wake): Promise<void> {
  const line = cleanField(payload);
  const call = {
    libraries: ['fm-wake-lib.sh'],
    script: QUEUE_ONCE,
    args: [kind, key, line],
    timeoutMs: 60_000,
  };
  outputOf('fm_wake_append', await callLibrary(context, call));
  context.disk.append(join(context.home.state, NEWS), `${line}\n`);
}

export function noteUnfinished({ disk, home }: Context, isSo: boolean): void {
  const path = join(home.state, UNFINISHED);
  if (isSo) disk.touch(path);
  else disk.remove(path);
}

function checkScript(context: Context): string {
  const exported = Object.entries(placesOf(context.home)).map(
    ([name, path]) => `${name}=${shellQuoted(path)}`,
  );
  return `#!/usr/bin/env bash
# Written by fm-custody. It starts the recovery of a worker that leaves an instruction waiting.
export ${exported.join(' ')}
ours=${shellQuoted(join(checkoutOf(context, context.home), COMMAND_PATH))}
cd "$FM_STATE_OVERRIDE" || exit 0

[ -x "$ours" ] || exec rm -f ${ownNames().join(' ')}

# Not every watcher ends for a wake that somebody else has queued.
if [ -f ${NEWS} ] && mv ${NEWS} ${NEWS}.read; then
  while IFS= read -r line; do
    ! grep -qsF -- "$line" "\${FM_WAKE_QUEUE:-.wake-queue}" || printf '%s\\n' "\${line#check: }"
  done <${NEWS}.read
  rm -f ${NEWS}.read
fi

# Any check costs their watcher time, and keeps a newer one armed, so this one is there only while something waits.
if ! ${IS_WAITING}; then
  rm -f ${CHECK_NAME}.check.sh ${CHECK_NAME}.check-trust
  ${IS_WAITING} || exit 0
fi
problem=$("$ours" beside start 2>&1) || printf 'fm-custody cannot recover workers: %s\\n' "$problem"
`;
}

function isWaiting(context: Context): boolean {
  const hasMarker = [UNFINISHED, NEWS].some((name) => context.disk.stat(join(context.home.state, name)));
  return hasMarker || listTaskIds(context).some((id) => listPending(context, id).length > 0);
}

/** It is registered elsewhere and moved in last, since their watcher wakes for a check that it does not trust. */
export async function registerCheck(context: Context): Promise<void> {
  const { disk, home, processes } = context;
  const [script, name] = [checkScript(context), `${CHECK_NAME}.check.sh`];
  if (!isWaiting(context) || `${disk.read(join(home.state, name))}` === script) return;
  if (findTask(context, CHECK_NAME))
    throw new Refusal(
      'cannot-install',
      `a task has the id ${CHECK_NAME}, which our check needs; no worker is recovered`,
    );
  const staging = join(home.state, `.fm-custody-staging.${processes.self}`);
  try {
    disk.makeDirectory(staging);
    disk.replace(join(staging, name), script, { mode: 0o700 });
    const options = { env: { FM_STATE_OVERRIDE: staging }, timeoutMs: 30_000 };
    outputOf(
      'fm-check-register.sh',
      await runSibling(context, 'fm-check-register.sh', [CHECK_NAME], options),
    );
    disk.remove(join(home.state, name));
    for (const suffix of SUFFIXES.toReversed())
      disk.rename(join(staging, `${CHECK_NAME}.${suffix}`), join(home.state, `${CHECK_NAME}.${suffix}`));
  } finally {
    disk.remove(staging);
  }
}

/** What we keep in a home's state/ only for their watcher, the check first. */
export function ownNames(): string[] {
  return [...SUFFIXES.map((suffix) => `${CHECK_NAME}.${suffix}`), UNFINISHED, NEWS];
}
