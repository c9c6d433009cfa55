import { dirname } from 'node:path';
import type { System } from '../../system/system.ts';
import { shellQuoted } from '../../system/text.ts';
import { SHIM_PATH } from '../../task/home.ts';
import { BASH_WANTED } from '../scripts.ts';

export const SMUDGE_PATH = `${dirname(SHIM_PATH)}/smudge.sh`;
export const LINE_MARK = '# added by fm-custody install';

const SHIM_BESIDE_SCRIPT = `"\${BASH_SOURCE[0]%fm-*}./${SHIM_PATH.slice('bin/'.length)}"`;
const LINE = `[ ! -f ${SHIM_BESIDE_SCRIPT} ] || . ${SHIM_BESIDE_SCRIPT} ${LINE_MARK}`;

export const INBOX_SCRIPT = `#!/usr/bin/env bash
# Give a worker instructions that outlive it. See fm-task-inbox.sh --help.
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
if [ "\${FM_CUSTODY_HANDED_BY-}" = "$PPID" ]; then
  FM_CUSTODY_HANDED_BY=$$
  return 0
fi

fm_node=${shellQuoted(node)} fm_name=\${0##*/}
fm_program=${shellQuoted(dirname(control))}/\${fm_name%.sh}
[ "$fm_name" != fm-stall-recovery.sh ] || fm_program=${shellQuoted(control)}
[ -x "$fm_node" ] || fm_node=node
fm_command=("$fm_node" "$fm_program")
# After an upgrade that moved the package, PATH leads to it.
[ -f "$fm_program" ] || fm_command=("\${fm_program##*/}")
if ! command -v "$fm_node" >/dev/null || ! command -v "\${fm_command[0]}" >/dev/null; then
  echo "warning: fm-custody or Node has moved, so FirstMate's own $fm_name runs; run fm-custody install again" >&2
  return 0
fi

case $0 in
  /*) fm_checkout=\${0%fm-*}.. ;;
  *) fm_checkout=$PWD/\${0%fm-*}.. ;;
esac

case "$fm_name $* " in
  'fm-stall-recovery.sh '*) set -- "\${1-}" stall-hook "\${@:2}" ;;
  # The bash inherits a lock from its direct parent alone, and Node cannot exec, so here we ask first.
  fm-spawn.sh*' --relaunch '* | fm-control.sh*' --lock-preheld '*)
    FM_CUSTODY_ASKING=1 FM_CUSTODY_CHECKOUT=$fm_checkout "\${fm_command[@]}" "$@" </dev/null >/dev/null 2>&1
    if [ $? = ${BASH_WANTED} ]; then
      export FM_CUSTODY_HANDED_BY=$$
      return 0
    fi
    ;;
esac
FM_CUSTODY_CHECKOUT=$fm_checkout exec "\${fm_command[@]}" "$@"
`;
}
