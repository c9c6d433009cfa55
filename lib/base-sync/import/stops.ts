// magi's older records say why they stopped only in a sentence.
import type { Run, Stop } from '../run.schema.ts';
import { SLOTS_PER_EPISODE } from '../state/run.ts';
import type { MagiStop } from './magi.schema.ts';

const TYPED = ['exhausted', 'conflict', 'divergence', 'publication', 'closing_integrated_pr'] as const;

export function convertStop(run: Run, stop: MagiStop, seq: number): Stop {
  const detail = stop.detail ?? '';
  const kind = stop.kind ? TYPED.find((each) => each === stop.kind) : classifyStop(run, detail);
  return {
    kind: kind ?? 'unknown',
    head: stop.head,
    tip: stop.tip ?? null,
    attempts: stop.attempts ?? run.base_sync.attempts,
    detail,
    at: stop.at ?? '',
    seq,
    unverified_sync: stop.unverified_sync ?? false,
    check: null,
    rejection: null,
  };
}

/** Exhaustion is the one stop that an approval can pass, so only its exact words count. */
export function classifyStop({ remote, base, branch, base_sync }: Run, text: string): Stop['kind'] {
  const moved = `${base} moved ${base_sync.behind} commit(s) ahead of ${branch} after 4`;
  const exhaustion = [
    `${moved} rebase(s); rebasing again would only race it`,
    `${moved} synchronization(s); synchronizing again would only race it`,
  ];
  const closing = `${branch} is already in ${remote}/${base}, but its pull request could not be closed (`;
  if (base_sync.attempts >= SLOTS_PER_EPISODE && exhaustion.includes(text)) return 'exhausted';
  if (text.startsWith(closing) && text.endsWith('); resume to retry')) return 'closing_integrated_pr';
  if (text.includes('not rebasing over')) return 'divergence';
  if (/refused the push|could not push|could not be pushed/.test(text)) return 'publication';
  return text.includes('conflicts with') && text.includes('did not rebase') ? 'conflict' : 'unknown';
}
