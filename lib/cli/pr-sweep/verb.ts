// What all of fm-pr-sweep's verbs share: the worktree options, one report, and the next command last.

import { enter, perform, type SweepAnswer } from '../../pr-sweep/perform.ts';
import { sweepReportSchema } from '../../pr-sweep/report.schema.ts';
import type { Sweep, SweepPlace, VerbResult } from '../../pr-sweep/sweep.ts';
import type { System } from '../../system/system.ts';
import { required } from '../arguments.ts';
import { diagnose, print, printJson } from '../output.ts';
import { showProgress } from '../progress.ts';
import { type Arguments, defineVerb, EXIT_CODES, type Options, type Verb } from '../verb.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from '../workplace-options.ts';
import { renderReport } from './render.ts';

export interface SweepVerb extends Verb {
  /** Runs the verb and prints nothing. */
  answer(args: Arguments, system: System): Promise<SweepAnswer>;
}

interface Definition<O extends Options, Subject> extends Omit<Verb<O>, 'run'> {
  /** It takes no lock. */
  readonly isReadOnly?: boolean;
  /** Runs before the lock is taken, so that a slow pipe holds nobody up. */
  read?(args: Arguments<O>, system: System): Promise<string>;
  act(subject: Subject, args: Arguments<O>, input: string): VerbResult | Promise<VerbResult>;
}

export function defineSweepVerb<const O extends Options>(definition: Definition<O, SweepPlace>): SweepVerb {
  const { name, isReadOnly = false, read, act } = definition;
  const answer = async (args: Arguments, system: System): Promise<SweepAnswer> => {
    const { options } = args as Arguments<typeof WORKPLACE_OPTIONS>;
    const where = [
      ...(options.C ? ['-C', options.C] : []),
      ...(options.task ? ['--task', options.task] : []),
    ];
    const input = read?.(args as Arguments<O>, system) ?? '';
    // A failure to read is reported like any other, by the command.
    await Promise.allSettled([input]);
    showProgress(() => `fm-pr-sweep ${name}`);
    const run = async (place: SweepPlace): Promise<VerbResult> =>
      act(place, args as Arguments<O>, await input);
    return perform(await workplaceFrom(system, options), { verb: name, where, isReadOnly, run });
  };
  const verb = defineVerb<Options>({
    ...definition,
    options: { ...definition.options, ...WORKPLACE_OPTIONS },
    async run(args, system) {
      const { report, refusal } = await answer(args, system);
      if (refusal) diagnose('error', refusal.message);
      if (args.options.json) printJson(sweepReportSchema, report);
      else print(renderReport(report, name));
      return refusal && EXIT_CODES[refusal.kind];
    },
  });
  return { ...verb, answer };
}

/** A verb that works on the open sweep, for the holder of its guard. */
export function defineGuardedVerb<const O extends Options>(definition: Definition<O, Sweep>): SweepVerb {
  return defineSweepVerb<Options>({
    ...definition,
    options: {
      guard: { type: 'text', describe: 'The guard that the last command printed' },
      ...definition.options,
    },
    act(place, args, input) {
      const guard = required('--guard', args.options.guard as string | undefined);
      return definition.act(enter(place, guard), args as Arguments<O>, input);
    },
  });
}

/** After a failure that came before any worktree was opened. */
export function nextAfter(code: string, verb: Verb | undefined): string {
  if (code !== 'bad-usage' && code !== 'bad-option') return 'fm-pr-sweep route -C <worktree>';
  return verb ? `fm-pr-sweep ${verb.name} --help` : 'fm-pr-sweep --help';
}
