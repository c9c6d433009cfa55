// A raw command is shell text given in place of a harness's name. It gives no turn signal and takes no doorbell.
import { basename } from 'node:path';
import type { Environment } from '../system/system.ts';
import { shellQuoted } from '../system/text.ts';
import type { Profile } from '../worker/binding.schema.ts';

export function isRawCommand(harness: string): boolean {
  return /\S\s+\S/.test(harness);
}

/** The task record calls it by its program's name. */
export function rawProfile(choice: Pick<Profile, 'harness' | 'model' | 'effort'>, env: Environment): Profile {
  const words = choice.harness.trim().split(/\s+/);
  const program = words.find((word) => !/^[A-Za-z_]\w*=/.test(word)) ?? 'sh';
  return {
    ...choice,
    harness: basename(program).replace(/["']/g, ''),
    executable: '/bin/sh',
    command: choice.harness,
    inherited: env.PATH ? { PATH: env.PATH } : {},
  };
}

/** As in FirstMate, `__BRIEF__` and `__TURNEND__` stand for paths, which come quoted. */
export function rawArguments(command: string, brief: string, turnEnd: string): string[] {
  const filled = command.replace(/__(BRIEF|TURNEND)__/g, (_, name) =>
    shellQuoted(name === 'BRIEF' ? brief : turnEnd),
  );
  return ['-c', filled];
}
