import { resolve } from 'node:path';
import { importRun } from '../base-sync/import/import.ts';
import { abandon as abandonOperation, grantRepair, recoverBase, resumeAsOwner } from '../base-sync/owner.ts';
import { describeRun, historyOf, reportOn } from '../base-sync/report.ts';
import { type Run, type SyncReport, syncReportSchema } from '../base-sync/run.schema.ts';
import { runSync } from '../base-sync/run.ts';
import { currentStop } from '../base-sync/state/run.ts';
import { readLatestRun, requireRun } from '../base-sync/store.ts';
import type { Workplace } from '../branch/workplace.ts';
import { Refusal } from '../system/errors.ts';
import { resolveCommit } from '../system/git.ts';
import { parsePullRequestUrl } from '../system/github-pulls.ts';
import { EXIT_CODES } from '../system/reasons.ts';
import { oneLine } from '../system/text.ts';
import { renderSyncPage } from '../views/report-html.ts';
import { badUsage, readInput, required } from './input.ts';
import { diagnose, print, printJson, showProgress } from './output.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from './target.ts';
import { defineVerb, type Program } from './verb.ts';

const HEAD_OPTION = {
  type: 'text',
  describe: 'The commit that you inspected; it must be HEAD',
} as const;

function wholeNumber(name: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw badUsage(`--${name} takes a whole number, not ${JSON.stringify(text)}`);
}

/** A name such as HEAD would pin nothing, so only a commit id will do. */
async function pinnedHead(place: Workplace, text: string | undefined): Promise<string> {
  const id = required('--head', text).trim().toLowerCase();
  if (!/^[0-9a-f]{7,64}$/.test(id)) throw badUsage(`--head takes a commit id, not ${JSON.stringify(text)}`);
  return (await resolveCommit(place, id)) ?? id;
}

const run = defineVerb({
  name: 'run',
  summary: 'Rebase the branch onto its base, verify it, and push it if so configured.',
  options: {
    ...WORKPLACE_OPTIONS,
    base: {
      type: 'text',
      describe:
        "The branch to follow (default: as last time, else the pull request's, the upstream or the remote's default)",
    },
    remote: {
      type: 'text',
      describe:
        "The base's remote (default: as last time, else the pull request's, the upstream's or origin)",
    },
    pr: { type: 'text', describe: "The URL of the branch's pull request" },
    'instruction-file': {
      type: 'text',
      describe:
        "A file that tells the fixer what the branch is for (default: as last time, else the task's brief)",
    },
    new: { type: 'flag', describe: 'Replace an unfinished run that is for another branch or task' },
    'allow-unverified': { type: 'flag', describe: 'If no gate is configured, only rebase, and push nothing' },
    resume: { type: 'text', describe: 'Continue the run with this id, within the budget that it has' },
    'recover-base': { type: 'flag', describe: 'As the owner, approve four more rebases of an exhausted run' },
    'no-drive': {
      type: 'flag',
      describe: 'With --recover-base: record the approval, and rebase nothing yet',
    },
  },
  examples: [
    ["git config fm-base-sync.gate 'make test'", 'Say how to verify, once'],
    ['fm-base-sync run', 'Follow the base'],
    ['fm-base-sync run --recover-base', 'Go on after exhaustion'],
  ],
  async run({ options }, system) {
    const { resume, base, remote, pr, json, new: replace, 'instruction-file': file } = options;
    const isAimed = [base, remote, pr, file].some((value) => value !== undefined);
    const allowUnverified = options['allow-unverified'];
    if ((resume !== undefined || options['recover-base']) && (isAimed || replace))
      throw badUsage(
        '--resume and --recover-base drive a run as it is, without --base, --remote, --pr, --instruction-file or --new',
      );
    if (options['no-drive'] && !options['recover-base']) throw badUsage('--no-drive needs --recover-base');
    if (pr !== undefined && !parsePullRequestUrl(pr))
      throw badUsage(`--pr takes the URL of a pull request, not ${JSON.stringify(pr)}`);

    const place = await workplaceFrom(system, options);
    showProgress(() => `synchronizing ${place.repository.topLevel}`);
    return reportingRefusals(place, json, async () => {
      if (options['recover-base']) {
        const approved = await recoverBase(place, resume, !options['no-drive'], allowUnverified);
        return options['no-drive'] ? void printRun(approved, json) : printEnding(approved, json);
      }
      const instructionFile = file && resolve(system.cwd, file);
      return printEnding(
        await runSync(place, { resume, base, remote, pr, instructionFile, replace, allowUnverified }),
        json,
      );
    });
  },
});

const status = defineVerb({
  name: 'status',
  words: '[run]',
  summary: 'Show a run as it was last saved, and what to do next. It takes no lock and uses no network.',
  options: { ...WORKPLACE_OPTIONS, html: { type: 'flag', describe: 'Print it as a web page' } },
  async run({ words: [id], options }, system) {
    if (options.html && options.json) throw badUsage('give --html or --json, not both');
    const run = requireRun(await workplaceFrom(system, options), id);
    if (options.html) print(renderSyncPage(run));
    else printRun(run, options.json, { history: historyOf(run) });
  },
});

const ownerResume = defineVerb({
  name: 'owner-resume',
  words: '[run]',
  summary: 'As the owner, let the next run have four more rebases after an outage or exhaustion.',
  options: WORKPLACE_OPTIONS,
  async run({ words: [id], options }, system) {
    const place = await workplaceFrom(system, options);
    return reportOutcome(place, options.json, () => resumeAsOwner(place, id));
  },
});

const grant = defineVerb({
  name: 'grant-repair',
  words: '[run]',
  summary: 'As the owner, add rounds to the repair budget that stopped the run.',
  options: {
    ...WORKPLACE_OPTIONS,
    kind: {
      type: 'text',
      describe: 'The budget (default: the one that stopped the run)',
      choices: ['gate', 'review', 'base-conflict'],
    },
    rounds: { type: 'text', describe: 'How many to add (default: 1)', choices: ['1', '2', '3'] },
    head: HEAD_OPTION,
    'expect-pass': { type: 'text', describe: "Refuse unless this is the run's last pass" },
    request: {
      type: 'text',
      describe: 'An id of your choice; repeating it grants nothing more (default: one for this HEAD)',
    },
    reason: { type: 'text', describe: 'Why, for the record' },
  },
  async run({ words: [id], options }, system) {
    const place = await workplaceFrom(system, options);
    const head = await pinnedHead(place, options.head);
    const request = {
      kind: options.kind,
      rounds: wholeNumber('rounds', options.rounds),
      pass: wholeNumber('expect-pass', options['expect-pass']),
      request: required('--request', options.request ?? head),
      reason: options.reason,
      head,
    };
    return reportingRefusals(place, options.json, async () => {
      const run = await grantRepair(place, id, request);
      printRun(run, options.json, {
        receipt: run.repair_grants.find((each) => each.request === request.request),
      });
    });
  },
});

const abandon = defineVerb({
  name: 'abandon',
  words: '[run]',
  summary:
    'As the owner, give up a rebase that stopped as unknown. It stays counted, and its scratch worktree is kept.',
  options: { ...WORKPLACE_OPTIONS, head: HEAD_OPTION },
  async run({ words: [id], options }, system) {
    const place = await workplaceFrom(system, options);
    const head = await pinnedHead(place, options.head);
    return reportOutcome(place, options.json, () => abandonOperation(place, id, head));
  },
});

const importVerb = defineVerb({
  name: 'import',
  words: '<file>',
  summary: "Adopt an unfinished run from magi's run.json, which is left as it is.",
  options: WORKPLACE_OPTIONS,
  async run({ words: [file = ''], options }, system) {
    const path = resolve(system.cwd, file);
    const text = await readInput(system, path, 'run record', 64 * 2 ** 20);
    const place = await workplaceFrom(system, options);
    return reportOutcome(place, options.json, () => importRun(place, path, text));
  },
});

function printRun(run: Run, json: boolean, extra: Partial<SyncReport> = {}): void {
  const report = { ...reportOn(run), ...extra };
  const facts = describeRun(run).map(([label, value]) => `${label.padEnd(7)}${oneLine(value)}`);
  if (json) printJson(syncReportSchema, report);
  else print([report.summary, ...facts, report.next_action].join('\n'));
}

/** Prints a run that a pass has just left, and gives the exit code for where it was left. */
function printEnding(run: Run, json: boolean): number {
  const [stop, outage] = [currentStop(run), run.resource_block];
  if (outage) printRun(run, json, { error: { code: outage.cause, message: outage.detail } });
  else printRun(run, json, stop ? { error: { code: stop.kind, message: stop.detail } } : {});
  return outage ? EXIT_CODES.later : stop ? EXIT_CODES.person : 0;
}

function reportOutcome(
  place: Workplace,
  json: boolean,
  work: () => Promise<Run>,
): Promise<number | undefined> {
  return reportingRefusals(place, json, async () => printRun(await work(), json));
}

/** With --json, a refusal comes with the state of the latest run, if there is one to show. */
async function reportingRefusals(
  place: Workplace,
  json: boolean,
  work: () => Promise<number | undefined> | Promise<void>,
): Promise<number | undefined> {
  try {
    return (await work()) ?? undefined;
  } catch (error) {
    if (!json || !(error instanceof Refusal)) throw error;
    const run = readLatestRun(place);
    if (run === undefined) throw error;
    diagnose('error', error.message);
    printRun(run, json, { error: { code: error.code, message: error.message } });
    return EXIT_CODES[error.kind];
  }
}

export const BASE_SYNC: Program = {
  name: 'fm-base-sync',
  summary: 'Keep a branch rebased on a moving base and verified, within a budget. It never merges.',
  verbs: [run, status, ownerResume, grant, abandon, importVerb],
};
