import type { Workplace } from '../../branch/workplace.ts';
import { resolveCommit } from '../../system/git.ts';
import { badUsage, required } from '../arguments.ts';

export const HEAD_OPTION = {
  type: 'text',
  describe: 'The commit that you inspected; it must be HEAD',
} as const;

export function wholeNumber(name: string, text: string | undefined): number {
  if (/^\d{1,9}$/.test(required(`--${name}`, text))) return Number(text);
  throw badUsage(`--${name} takes a whole number, not ${JSON.stringify(text)}`);
}

/** A name such as HEAD would pin nothing, so only a commit id will do. */
export async function pinnedHead(place: Workplace, text: string | undefined): Promise<string> {
  const id = required('--head', text).trim().toLowerCase();
  if (!/^[0-9a-f]{7,64}$/.test(id)) throw badUsage(`--head takes a commit id, not ${JSON.stringify(text)}`);
  return (await resolveCommit(place, id)) ?? id;
}
