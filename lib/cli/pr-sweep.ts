import { resolve as resolvePath } from 'node:path';
import { parseChecks, validate } from '../pr-sweep/checks.ts';
import { commit } from '../pr-sweep/commit.ts';
import { abandon, block } from '../pr-sweep/give-up.ts';
import { importRecord } from '../pr-sweep/import.ts';
import type { GoAhead } from '../pr-sweep/invocation.ts';
import { enter, perform, type SweepAnswer, status } from '../pr-sweep/perform.ts';
import { recordPlan, show } from '../pr-sweep/plan.ts';
import { publish } from '../pr-sweep/publish.ts';
import { finalize, refresh } from '../pr-sweep/refresh.ts';
import { sweepReportSchema } from '../pr-sweep/report.schema.ts';
import { resolve } from '../pr-sweep/resolve.ts';
import { resume } from '../pr-sweep/resume.ts';
import { route, start } from '../pr-sweep/route.ts';
import { adopt } from '../pr-sweep/scope.ts';
import { begin, finish } from '../pr-sweep/shortcuts.ts';
import { MAX_SWEEP_BYTES, type Sweep, type SweepPlace, type VerbResult } from '../pr-sweep/sweep.ts';
import { EXIT_CODES } from '../system/reasons.ts';
import type { System } from '../system/system.ts';
import { oneLine } from '../system/text.ts';
import { badUsage, readInput, required } from './input.ts';
import { diagnose, print, printJson, showProgress } from './output.ts';
import { renderReport } from './pr-sweep-text.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from './target.ts';
import {
  type Arguments,
  defineVerb,
  type Options,
  type Program,
  type Verb,
  type VerbSource,
} from './verb.ts';

const EXAMPLE_PLAN =
  '{"ledger": [{"id": "PRRT_1", "disposition": "addressed"}], "ownedPaths": ["src/app.ts"]}';

const ROUTE_OPTIONS = {
  pr: { type: 'text', describe: 'The URL of the pull request, if the branch has several' },
  new: { type: 'flag', describe: "Open a new invocation with fresh limits; this is a person's decision" },
  'confirm-safe-repeat': {
    type: 'flag',
    describe: 'With --new: checks that were cut short may run once more',
  },
} as const;
const MESSAGE_OPTION = {
  type: 'list',
  describe: 'The commit message; as in Git, each -m is a paragraph',
} as const;
const CHECK_OPTION = {
  type: 'list',
  describe: 'Shell text that changes nothing; the first list given is kept',
} as const;

/** The three of a usual sweep, the ways out, and then the single steps in their order. */
export const SWEEP_VERBS: readonly SweepVerb[] = [
  defineSweepVerb({
    name: 'begin',
    summary: 'Start a sweep or take over an open one, and print the feedback that needs a decision.',
    options: ROUTE_OPTIONS,
    usesShortcuts: true,
    act: (place, { options }) => begin(place, options.pr, goAheadFrom(options)),
  }),
  defineGuardedVerb({
    name: 'record',
    summary: 'Save your decisions, and the files that the fixes may change.',
    options: {
      plan: {
        type: 'text',
        isFile: true,
        describe: 'A JSON file outside the worktree, or - for standard input',
      },
    },
    examples: [[EXAMPLE_PLAN, 'A plan. A disposition is addressed, non-actionable or blocked.']],
    usesShortcuts: true,
    async read({ options }, system) {
      const file = required('--plan', options.plan);
      return readInput(system, file === '-' ? file : resolvePath(system.cwd, file), 'plan', MAX_SWEEP_BYTES);
    },
    act: (sweep, _args, plan) => recordPlan(sweep, plan),
  }),
  defineGuardedVerb({
    name: 'finish',
    summary: 'Commit, validate, push, reply, resolve and end the sweep, from wherever it stands.',
    options: { m: MESSAGE_OPTION, check: CHECK_OPTION },
    examples: [
      ["fm-pr-sweep finish --guard G -m 'Fix the bound' --check 'npm test'", 'Once the fixes are made.'],
    ],
    usesShortcuts: true,
    act: (sweep, { options }) => finish(sweep, options.m.join('\n\n'), parseChecks(options.check)),
  }),
  defineGuardedVerb({
    name: 'block',
    words: '<id..>',
    summary: 'Take back a decision, and leave those items to a person.',
    options: { note: { type: 'text', describe: 'Why; it is not posted' } },
    usesShortcuts: true,
    act: (sweep, { words, options }) => block(sweep, words, oneLine(options.note ?? '')),
  }),
  defineSweepVerb({
    name: 'abandon',
    summary: "Give up the open sweep, and keep its record; this is a person's decision.",
    usesShortcuts: true,
    act: abandon,
  }),
  defineSweepVerb({
    name: 'route',
    summary: 'Find the pull request, and say whether to start a sweep, resume one or stay idle.',
    options: ROUTE_OPTIONS,
    act: (place, { options }) => route(place, options.pr, goAheadFrom(options)),
  }),
  defineSweepVerb({
    name: 'start',
    summary: 'Freeze all feedback and begin a sweep.',
    options: { ticket: { type: 'text', describe: 'The ticket that route printed' } },
    act: (place, { options }) => start(place, required('--ticket', options.ticket)),
  }),
  defineSweepVerb({
    name: 'resume',
    summary: 'Take up an interrupted sweep with its saved plan, repeating nothing.',
    options: { ticket: { type: 'text', describe: 'The ticket that route printed' } },
    act: (place, { options }) => resume(place, required('--ticket', options.ticket)),
  }),
  defineSweepVerb({
    name: 'status',
    summary: 'Say where the sweep stands, with no lock and no network.',
    isReadOnly: true,
    act: status,
  }),
  defineSweepVerb({
    name: 'import',
    words: '<file>',
    summary: 'Copy in the state.json of a sweep that pi-pr began.',
    act: (place, { words: [file = ''] }) => importRecord(place, file),
  }),
  defineGuardedVerb({
    name: 'show',
    words: '[id..]',
    summary: 'Print the frozen feedback, or some items of it.',
    isReadOnly: true,
    act: (sweep, { words }) => show(sweep, words),
  }),
  defineGuardedVerb({
    name: 'adopt',
    words: '[path..]',
    summary: 'Take commits that resume found outside the plan into it, all or none.',
    options: {
      head: { type: 'text', describe: 'The full ID of the commit that you reviewed' },
      path: { type: 'list', describe: 'Each outside path that resume listed' },
    },
    act: (sweep, { options, words }) =>
      adopt(sweep, required('--head', options.head), [...options.path, ...words]),
  }),
  defineGuardedVerb({
    name: 'commit',
    summary: 'Commit the changes to the owned paths.',
    options: { m: MESSAGE_OPTION },
    act: (sweep, { options }) => commit(sweep, required('-m', options.m.join('\n\n'))),
  }),
  defineGuardedVerb({
    name: 'validate',
    summary: 'Run git diff --check and your checks on HEAD.',
    options: { check: CHECK_OPTION },
    examples: [
      ["fm-pr-sweep validate --guard G --check 'npm test'", 'Later, validate alone runs the same list.'],
    ],
    act: (sweep, { options }) => validate(sweep, parseChecks(options.check)),
  }),
  defineGuardedVerb({
    name: 'publish',
    summary: 'Push the validated HEAD, if there is anything to push.',
    act: publish,
  }),
  defineGuardedVerb({
    name: 'refresh',
    summary: 'Freeze the feedback again; what is new waits for the next sweep.',
    act: refresh,
  }),
  defineGuardedVerb({
    name: 'resolve',
    words: '[thread..]',
    summary: 'Reply to each decided thread and resolve it.',
    act: (sweep, { words }) => resolve(sweep, words),
  }),
  defineGuardedVerb({
    name: 'finalize',
    summary: 'Verify that GitHub is as planned, and end the sweep.',
    options: {
      check: { type: 'list', describe: 'Only for a sweep that pi-pr published: a check that it still owes' },
    },
    act: (sweep, { options }) => finalize(sweep, parseChecks(options.check)),
  }),
];

function goAheadFrom(options: Arguments<typeof ROUTE_OPTIONS>['options']): GoAhead {
  const { new: isNew, 'confirm-safe-repeat': safeRepeat } = options;
  if (safeRepeat && !isNew) throw badUsage('--confirm-safe-repeat needs --new');
  return { isNew, safeRepeat };
}

interface SweepVerb extends Verb {
  /** Runs the verb and prints nothing. */
  answer(args: Arguments, system: System): Promise<SweepAnswer>;
}

interface Definition<O extends Options, Subject> extends Omit<VerbSource<O>, 'run'> {
  /** It takes no lock. */
  readonly isReadOnly?: boolean;
  readonly usesShortcuts?: boolean;
  /** Runs before the lock is taken, so that a slow pipe holds nobody up. */
  read?(args: Arguments<O>, system: System): Promise<string>;
  act(subject: Subject, args: Arguments<O>, input: string): VerbResult | Promise<VerbResult>;
}

/** What every verb shares: the worktree options, one report, and the next command last. */
function defineSweepVerb<const O extends Options>(definition: Definition<O, SweepPlace>): SweepVerb {
  const { name, isReadOnly = false, usesShortcuts = false, read, act } = definition;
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
    return perform(await workplaceFrom(system, options), {
      verb: name,
      where,
      isReadOnly,
      usesShortcuts,
      run,
    });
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
function defineGuardedVerb<const O extends Options>(definition: Definition<O, Sweep>): SweepVerb {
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
function nextAfter(code: string, verb: Verb | undefined): string {
  if (code !== 'bad-usage' && code !== 'bad-option') return 'fm-pr-sweep route -C <worktree>';
  return verb ? `fm-pr-sweep ${verb.name} --help` : 'fm-pr-sweep --help';
}

export const PR_SWEEP: Program = {
  name: 'fm-pr-sweep',
  summary:
    "Work through a pull request's feedback, doing nothing twice. Start with begin; each command prints the next.",
  verbs: SWEEP_VERBS,
  nextAfter,
};
