import { dirname } from 'node:path';
import type { System } from '../../system/system.ts';
import { shellQuoted } from '../../system/text.ts';
import { SHIM_PATH } from '../../task/home.ts';
import { BASH_WANTED } from '../scripts.ts';

export const SMUDGE_PATH = `${dirname(SHIM_PATH)}/smudge.sh`;
/** While this record exists, the checkout's own scripts are in charge. */
export const BESIDE_PATH = `${dirname(SHIM_PATH)}/beside.json`;
export const COMMAND_PATH = 'bin/fm-custody.sh';
/** Of the check that we register with their watcher. */
export const CHECK_NAME = 'fm-custody-recovery';
/** In state/. The first is there while a recovery has yet to be judged, and the second lists new wakes of ours. */
export const UNFINISHED = '.fm-custody-unfinished';
export const NEWS = '.fm-custody-news';
/** Shell text, for state/. An inbox can outlive its task. */
export const IS_WAITING = `{ [ -f ${UNFINISHED} ] || [ -f ${NEWS} ] || (for fm_id in *.meta; do compgen -G "\${fm_id%meta}inbox/*.msg" && exit; done; false) >/dev/null; }`;
// Their teardown does not know our files, and a new task of that id must not inherit them.
const HAS_LEFTOVERS = `(for fm_own in *.recovery *.launch; do [ -e "$fm_own" ] && [ ! -e "\${fm_own%.*}.meta" ] && exit; done; false)`;
export const LINE_MARK = '# added by fm-custody install';

const SHIM_BESIDE_SCRIPT = `"\${BASH_SOURCE[0]%fm-*}./${SHIM_PATH.slice('bin/'.length)}"`;
const LINE = `[ ! -f ${SHIM_BESIDE_SCRIPT} ] || . ${SHIM_BESIDE_SCRIPT} ${LINE_MARK}`;

export const INBOX_SCRIPT = `#!/usr/bin/env bash
# Give a worker instructions that outlive it. See fm-task-inbox.sh --help.
${LINE}
echo 'error: this command is part of fm-custody; run fm-custody install again' >&2
exit 1
`;

/** Runs any of our programs on the checkout's home, whichever scripts are in charge there. */
export const COMMAND_SCRIPT = `#!/usr/bin/env bash
# Usage: fm-custody.sh [control|task-inbox|watch|spawn|base-sync|pr-sweep] <arguments>
# Without one of those words first, it runs fm-custody itself. See fm-custody.sh --help.
${LINE}
echo 'error: this command is part of fm-custody; run fm-custody install again' >&2
exit 1
`;

/** What `withShimLine` does, for git to run on each script that it checks out. */
export const SMUDGE_SCRIPT = `# Written by fm-custody install. Git runs it to keep the shim line in a script that it updates.
while IFS= read -r line; do
  case $line in
    '#'*) printf '%s\\n' "$line" ;;
    *) printf '%s\\n' ${shellQuoted(LINE)} "$line"; exec cat ;;
  esac
done
printf %s "$line"
`;

/** The line goes below the opening comment, which the scripts print as their usage. */
export function withShimLine(script: string): string {
  return withoutShimLine(script).replace(/^(?:#[^\n]*\n)*/, (comment) => `${comment}${LINE}\n`);
}

export function withoutShimLine(script: string): string {
  return script.replace(new RegExp(`^.* ${LINE_MARK}\r?\n`, 'gm'), '');
}

/** It starts no process on the way to `exec`, and a `return` carries on with FirstMate's own script. */
export function shimScript({ ownCommand }: System): string {
  const [node, control = ''] = ownCommand('fm-control');
  return `# Written by fm-custody install, and removed by fm-custody uninstall.
# shellcheck shell=bash
[ "\${BASH_SOURCE[1]}" = "$0" ] || return 0

# What was handed over stays with the bash, and so do the scripts that it calls directly.
if [ "\${FM_CUSTODY_HANDED_BY-}" = "$PPID" ] && [[ $0 != *fm-custody.sh && $0 != *fm-task-inbox.sh ]]; then
  FM_CUSTODY_HANDED_BY=$$
  return 0
fi

case $0 in
  /*) fm_checkout=\${0%fm-*}.. ;;
  *) fm_checkout=$PWD/\${0%fm-*}.. ;;
esac

fm_name=\${0##*/} fm_ask=
fm_program=\${fm_name%.sh}
case "$fm_name $* " in
  fm-custody.sh*)
    export FM_HOME=\${FM_HOME:-\${FM_ROOT_OVERRIDE:-$(cd "$fm_checkout" && pwd)}}
    case \${1-} in control | task-inbox | watch | spawn | base-sync | pr-sweep) fm_program=fm-$1 && shift ;; esac
    ;;
  fm-stall-recovery.sh*) fm_program=fm-control ;;
  # The bash inherits a lock from its direct parent alone, and Node cannot exec, so for these we ask first.
  fm-spawn.sh*' --relaunch '* | fm-control.sh*' --lock-preheld '*) fm_ask=1 ;;
esac

# Beside the checkout's own scripts, Node starts only for what is ours, or what we have to know of.
if [ -f "$fm_checkout/${BESIDE_PATH}" ]; then
  fm_state=\${FM_STATE_OVERRIDE:-\${FM_HOME:-\${FM_ROOT_OVERRIDE:-$fm_checkout}}/state}
  case "$fm_name \${2-}" in
    'fm-control.sh status' | 'fm-control.sh recover' | 'fm-control.sh exit') fm_ask=1 ;;
    fm-control.sh* | 'fm-spawn.sh --relaunch') return 0 ;;
    fm-spawn.sh* | fm-watch.sh*)
      if [[ "$fm_name $* " != fm-watch.sh*' --once '* && "$fm_name $* " != fm-watch.sh*' --follow '* ]]; then
        if (cd "$fm_state" 2>/dev/null && { ${HAS_LEFTOVERS} || { [ ! -f ${CHECK_NAME}.check.sh ] && ${IS_WAITING}; }; }); then
          "$fm_checkout/${COMMAND_PATH}" beside start </dev/null >&2 || true
        fi
        return 0
      fi
      ;;
  esac
fi

fm_node=${shellQuoted(node)} fm_program=${shellQuoted(dirname(control))}/$fm_program
[ -x "$fm_node" ] || fm_node=node
fm_command=("$fm_node" "$fm_program")
# After an upgrade that moved the package, PATH leads to it.
[ -f "$fm_program" ] || fm_command=("\${fm_program##*/}")
if ! command -v "$fm_node" >/dev/null || ! command -v "\${fm_command[0]}" >/dev/null; then
  echo "warning: fm-custody or Node has moved, so FirstMate's own $fm_name runs; run fm-custody install again" >&2
  return 0
fi

[ "$fm_name" != fm-stall-recovery.sh ] || set -- "\${1-}" stall-hook "\${@:2}"
if [ -n "$fm_ask" ]; then
  fm_ask=0
  FM_CUSTODY_ASKING=1 FM_CUSTODY_CHECKOUT=$fm_checkout "\${fm_command[@]}" "$@" </dev/null >/dev/null 2>&1 || fm_ask=$?
  if [ "$fm_ask" = ${BASH_WANTED} ]; then
    export FM_CUSTODY_HANDED_BY=$$
    return 0
  fi
fi
FM_CUSTODY_CHECKOUT=$fm_checkout exec "\${fm_command[@]}" "$@"
`;
}
