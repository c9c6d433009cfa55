import type { Authority } from '../claims/authority.ts';
import type { Check } from '../custody/probe.ts';
import type { Grounds } from '../relaunch/transaction.schema.ts';
import type { Task } from '../task/task.ts';
import type { Agent } from '../worker/agent.ts';
import type { Conclusion } from './decide.ts';
import type { Account } from './ledger.ts';
import type { Incident, Standing } from './records.schema.ts';

/** What a pass plans from. */
export interface Situation {
  readonly task: Task;
  readonly agent: Agent;
  readonly authority: Authority;
  readonly account: Account;
  readonly standing: Standing | undefined;
}

export interface Finding extends Conclusion {
  readonly incident: Incident;
  readonly attempt?: Standing['attempt'];
}

export type Move = { readonly checks?: readonly Check[] } & (
  | { readonly kind: 'rest' }
  /** A transaction is open. */
  | { readonly kind: 'resume' }
  /** A conclusion is stored, and a crash kept it from being applied. */
  | { readonly kind: 'apply'; readonly standing: Standing }
  | { readonly kind: 'conclude'; readonly finding: Finding }
  | {
      readonly kind: 'attempt';
      readonly incident: Incident;
      readonly grounds: Omit<Grounds, 'attempt' | 'snapshot'>;
    }
);
