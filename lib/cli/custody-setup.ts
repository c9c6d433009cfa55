// The verbs of fm-custody that set up a home, and what is around it.

import { resolve } from 'node:path';
import {
  grantUnattended,
  readUnattendedGrant,
  refuseGateAgent,
  revokeUnattended,
} from '../claims/authority.ts';
import { type HookState, installHook, readHookState, removeHook, requireGate } from '../claims/gate.ts';
import { Refusal } from '../system/errors.ts';
import { EXIT_CODES } from '../system/reasons.ts';
import { shellWord } from '../system/text.ts';
import { initHome, openHome } from '../task/home.ts';
import { badOption, parseAction } from './input.ts';
import {
  completionSchema,
  gateHookSchema,
  initSchema,
  notifySchema,
  serviceSchema,
} from './output.schema.ts';
import { diagnose, print, printJson, printResult, showProgress } from './output.ts';
import { COMPLETE_FLAG, defineVerb } from './verb.ts';

export const init = defineVerb({
  name: 'init',
  words: '[directory]',
  summary: "Make a home: the directory that keeps a crew's tasks and worktrees.",
  examples: [['fm-custody init ~/crew', 'Without a directory, FM_HOME is used']],
  async run({ words: [directory], options }, system): Promise<void> {
    const made = initHome(system, directory);
    if (options.json) return printJson(initSchema, made);
    const isCurrent = system.env.FM_HOME && resolve(system.cwd, system.env.FM_HOME) === made.home;
    const steps = [
      ...(isCurrent ? [] : [`export FM_HOME=${shellWord(made.home)}   # in your shell's profile too`]),
      `fm-custody service ${process.platform === 'darwin' ? 'launchd' : 'systemd'} --install   # or, in a terminal of its own: fm-watch --follow`,
      'fm-spawn <id> <project> <agent> --brief <file>',
      'fm-custody status',
    ];
    print(`${made.created ? `Made a home in ${made.home}` : `${made.home} is a home already`}. Next:`);
    print(steps.map((step) => `  ${step}`).join('\n'));
  },
});

export const demo = defineVerb({
  name: 'demo',
  summary: 'Watch a stand-in worker come back from a wedge, a crash and an outage. It needs no account.',
  handlesSignals: () => true,
  async run({ options }, system): Promise<void> {
    const { runDemo } = await import('../demo/demo.ts');
    let interrupted = false;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        interrupted = true;
      });
    }
    const say = options.json ? (text: string): void => diagnose('notice', text) : print;
    let steps = 0;
    await runDemo(system, {
      step: (text) => say(`${steps++ === 0 ? '' : '\n'}${steps}. ${text}`),
      detail: (text) => say(text.replace(/^/gm, '   ')),
      isInterrupted: () => interrupted,
    });
    if (options.json) printResult(true, 'recovered', 'demo', {});
    else print('\nrecovered');
  },
});

const GRANTED =
  'this home now allows recovery outside a supervisor session; to undo: fm-custody service revoke';
const REVOKED = 'While a supervisor session holds this home, only its own watcher recovers workers.';

export const service = defineVerb({
  name: 'service',
  words: '<cron|systemd|launchd|revoke>',
  summary:
    'Print or install a service that keeps a watcher running. Either lets it recover workers beside a supervisor.',
  options: {
    install: { type: 'flag', describe: 'Install and start it, instead of printing it' },
    uninstall: {
      type: 'flag',
      describe: 'Stop and remove it, and take that permission back. Workers carry on.',
    },
  },
  examples: [
    ['fm-custody service systemd --install', 'On Linux; launchd on macOS; cron on either'],
    ['fm-custody service systemd', 'Print the unit, to install it yourself'],
    ['fm-custody service revoke', 'Take the permission back'],
  ],
  async run({ words: [given = ''], options }, system): Promise<void> {
    const action = parseAction(given, ['cron', 'systemd', 'launchd', 'revoke']);
    const context = openHome(system);
    await refuseGateAgent(system);
    if (system.env.FM_TASK_ID || (system.env.FM_SUPERVISION_ACTOR || 'main') !== 'main')
      throw new Refusal('not-operator', "nothing was changed; run this from your own shell, not an agent's");
    const { describeJob, jobPathFile, MANAGERS } = await import('../views/service.ts');
    if (options.install && (options.uninstall || action === 'revoke'))
      throw badOption('give a manager with --install or --uninstall, not both');
    if (action === 'revoke' || options.uninstall) {
      if (action !== 'revoke') await MANAGERS[action].uninstall(context, describeJob(context));
      revokeUnattended(context);
      context.disk.remove(jobPathFile(context));
      if (options.json) return printJson(serviceSchema, { granted: false, text: null, install: [] });
      return print(
        action === 'revoke'
          ? `Revoked. ${REVOKED}\nTo stop the watching too: fm-custody service <manager> --uninstall`
          : `${action} no longer watches ${context.home.directory}.`,
      );
    }
    const job = describeJob(context);
    const { text, install } = MANAGERS[action].describe(job);
    const wasGranted = readUnattendedGrant(context) !== undefined;
    // The watcher proves its authority as it starts.
    grantUnattended(context);
    if (options.install) {
      await MANAGERS[action].install(context, job).catch((error) => {
        if (!wasGranted) revokeUnattended(context);
        throw error;
      });
    }
    context.disk.replace(jobPathFile(context), `${new Map(job.env).get('PATH')}\n`);
    if (options.json) return printJson(serviceSchema, { granted: true, text, install });
    if (options.install)
      return print(
        `${action} now keeps a watcher on ${job.home}. To undo: fm-custody service ${action} --uninstall`,
      );
    print(text);
    diagnose('notice', GRANTED);
    if (process.stdout.isTTY)
      process.stderr.write(`\nTo install it, add --install, or run:\n  ${install.join('\n  ')}\n`);
  },
});

export const notify = defineVerb({
  name: 'notify',
  words: '<test|retry|due>',
  summary: 'Run the command in config/notify, which gets each alert as JSON. Exit 75 if it fails.',
  examples: [
    ['fm-custody notify test', 'Send it a made-up alert'],
    ['fm-custody notify retry', 'Deliver everything that waits, now'],
    ['fm-custody notify due', 'Deliver what is due, as the watcher does'],
  ],
  async run({ words: [given = ''], options }, system): Promise<number> {
    const action = parseAction(given, ['test', 'retry', 'due']);
    const { deliverNotices, deliverTest } = await import('../views/notify.ts');
    const context = openHome(system);
    showProgress(() => 'waiting for config/notify');
    const deliveries =
      action === 'test'
        ? [await deliverTest(context)]
        : await deliverNotices(context, action === 'due' ? 'due' : 'all');
    const lines = deliveries.map(({ id, problem }) => `${id}: ${problem ?? 'delivered'}`);
    if (options.json) printJson(notifySchema, { deliveries });
    else print(lines.join('\n') || 'Nothing to deliver.');
    return deliveries.some(({ problem }) => problem !== null) ? EXIT_CODES.later : 0;
  },
});

const PROGRAMS = 'fm-spawn fm-task-inbox fm-watch fm-control fm-base-sync fm-pr-sweep fm-custody';

// Each executable answers for itself, so a script never goes out of date. No answer means file names.
const SCRIPTS = {
  bash: `_fm_complete() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done \\
    < <(SHELL=bash "$1" ${COMPLETE_FLAG} "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _fm_complete ${PROGRAMS}`,
  zsh: `_fm_complete() {
  local -a found
  found=(\${(f)"$(SHELL=zsh "\${words[1]}" ${COMPLETE_FLAG} "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then _describe word found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }
compdef _fm_complete ${PROGRAMS}`,
  fish: `for fm in ${PROGRAMS}; complete -c $fm -a "(SHELL=fish $fm ${COMPLETE_FLAG} (commandline -opc)[2..] (commandline -ct) 2>/dev/null)"; end`,
};

export const completion = defineVerb({
  name: 'completion',
  words: '<bash|zsh|fish>',
  summary: 'Print a script that completes commands, options, their choices and task ids for every program.',
  examples: [
    ['eval "$(fm-custody completion bash)"', 'Put this line in ~/.bashrc'],
    ['eval "$(fm-custody completion zsh)"', 'Or this in ~/.zshrc'],
    ['fm-custody completion fish | source', 'Or this in ~/.config/fish/config.fish'],
  ],
  async run({ words: [given = ''], options }): Promise<void> {
    const shell = parseAction(given, ['bash', 'zsh', 'fish']);
    if (options.json) printJson(completionSchema, { shell, script: SCRIPTS[shell] });
    else print(SCRIPTS[shell]);
  },
});

const ACTIONS = { install: installHook, remove: removeHook, status: (): boolean => false };

const MEANING: Record<HookState, string> = {
  active: "a push to a branch is refused while that branch's worker is being replaced",
  absent: 'branches cannot be reserved; `fm-custody gate-hook install` adds the hook',
  bypassed: "the gate's own pre-receive hook does not run ours; `no-mistakes init` repairs it",
};

export const gateHook = defineVerb({
  name: 'gate-hook',
  words: '<install|remove|status> [project]',
  summary: "Manage the hook that lets recovery reserve a branch in a project's no-mistakes gate.",
  examples: [['fm-custody gate-hook install ~/src/app', 'A hook of your own stays, and runs after it']],
  async run({ words: [action = '', project = '.'], options }, system) {
    const act = ACTIONS[parseAction(action, ['install', 'remove', 'status'])];
    await refuseGateAgent(system);
    const gate = await requireGate(system, resolve(system.cwd, project));
    const changed = act(system.disk, gate);
    const state = readHookState(system.disk, gate);
    if (options.json) printJson(gateHookSchema, { gate, state, changed });
    else print(`gate hook ${state} in ${gate}: ${MEANING[state]}`);
  },
});
