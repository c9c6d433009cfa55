import { basename } from 'node:path';
import { proveAuthority, refuseGateAgent } from '../../claims/authority.ts';
import { listPending } from '../../inbox/records.ts';
import { recoverTask } from '../../recovery/recover.ts';
import { messageOf } from '../../system/errors.ts';
import type { System } from '../../system/system.ts';
import { oneLine } from '../../system/text.ts';
import { print } from '../output.ts';
import { printResult } from '../result.ts';
import { openTask } from '../task.ts';
import { defineVerb } from '../verb.ts';

type Verdict = readonly [verdict: 'recovered' | 'deferred' | 'escalate', detail: string];

const UNDER_WAY = ['verifying', 'deferred', 'retry-eligible'];

export const stallHook = defineVerb({
  name: 'stall-hook',
  words: '<id> <record> [trigger]',
  summary: "Recover, and answer as FirstMate's fm-stall-recovery.sh does. Its shim runs this.",
  options: {},
  async run({ words, options }, system): Promise<void> {
    const [verdict, detail] = await judge(system, words).catch(
      (error): Verdict => ['escalate', messageOf(error)],
    );
    if (options.json) printResult(true, verdict, words[0] ?? '', { detail });
    else print(`verdict=${verdict} detail=${oneLine(detail)}`);
  },
});

/** Any verdict but `escalate` silences the caller's wake, so only this record's own incident can give one. */
async function judge(system: System, words: readonly string[]): Promise<Verdict> {
  await refuseGateAgent(system);
  const { context, task } = openTask(system, words);
  const record = basename(words[1] ?? '');
  if (!listPending(context, task.id).some(({ name }) => name === record))
    return ['recovered', `${record} is no longer waiting`];
  const authority = await proveAuthority(context, undefined);
  const { incident, disposition, reason, detail } = await recoverTask(context, task.id, authority, false);
  const isUnderWay = incident?.record === record && UNDER_WAY.includes(disposition);
  return [isUnderWay ? 'deferred' : 'escalate', `${reason}: ${detail}`];
}
