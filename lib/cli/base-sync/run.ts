import { resolve } from 'node:path';
import { recoverBase } from '../../base-sync/owner.ts';
import { runSync } from '../../base-sync/run.ts';
import { parsePullRequestUrl } from '../../system/github-pulls.ts';
import { badUsage } from '../arguments.ts';
import { showProgress } from '../progress.ts';
import { defineVerb } from '../verb.ts';
import { WORKPLACE_OPTIONS, workplaceFrom } from '../workplace-options.ts';
import { printEnding, printRun, reportingRefusals } from './present.ts';

export const run = defineVerb({
  name: 'run',
  words: '',
  summary: 'Rebase the branch onto its base, verify it, and push it if so configured.',
  options: {
    ...WORKPLACE_OPTIONS,
    base: {
      type: 'text',
      describe: "The branch to follow (default: as last time, else the remote's default)",
    },
    remote: { type: 'text', describe: 'The remote of base and branch (default: as last time, else origin)' },
    pr: { type: 'text', describe: "The URL of the branch's pull request" },
    'instruction-file': {
      type: 'text',
      describe: "What the branch is meant to do (default: the task's brief)",
    },
    new: { type: 'flag', describe: 'Replace an unfinished run that is for another branch or task' },
    resume: { type: 'text', describe: 'Drive this run; it grants nothing' },
    'recover-base': { type: 'flag', describe: 'As the owner, approve four more rebases of an exhausted run' },
    'no-drive': { type: 'flag', describe: 'Only record that approval' },
  },
  examples: [
    ["git config fm-base-sync.gate 'make test'", 'Say how to verify, once'],
    ['fm-base-sync run', 'Follow the base'],
    ['fm-base-sync run --resume RUN --recover-base', 'Go on after exhaustion'],
  ],
  async run({ options }, system) {
    const { resume, base, remote, pr, json, new: replace, 'instruction-file': file } = options;
    const isAimed = [base, remote, pr, file].some((value) => value !== undefined);
    if (resume !== undefined && (isAimed || replace))
      throw badUsage(
        '--resume drives a run as it is, without --base, --remote, --pr, --instruction-file or --new',
      );
    if (options['recover-base'] && resume === undefined) throw badUsage('--recover-base needs --resume RUN');
    if (options['no-drive'] && !options['recover-base']) throw badUsage('--no-drive needs --recover-base');
    if (pr !== undefined && !parsePullRequestUrl(pr))
      throw badUsage(`--pr takes the URL of a pull request, not ${JSON.stringify(pr)}`);

    const place = await workplaceFrom(system, options);
    showProgress(() => `synchronizing ${place.repository.topLevel}`);
    return reportingRefusals(place, json, async () => {
      if (resume !== undefined && options['recover-base']) {
        const approved = await recoverBase(place, resume, !options['no-drive']);
        return options['no-drive'] ? void printRun(approved, json) : printEnding(approved, json);
      }
      const instructionFile = file && resolve(system.cwd, file);
      return printEnding(await runSync(place, { resume, base, remote, pr, instructionFile, replace }), json);
    });
  },
});
