import { parseAction } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { COMPLETE_FLAG, defineVerb } from '../verb.ts';
import { completionSchema } from './output.schema.ts';

const PROGRAMS = 'fm-spawn fm-task-inbox fm-watch fm-control fm-base-sync fm-pr-sweep fm-custody';

// Each executable answers for itself, so a script never goes out of date. No answer means file names.
const SCRIPTS = {
  bash: `_fm_complete() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done \\
    < <("$1" ${COMPLETE_FLAG} "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _fm_complete ${PROGRAMS}`,
  zsh: `_fm_complete() {
  local -a found
  found=(\${(f)"$("\${words[1]}" ${COMPLETE_FLAG} "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -- $found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }
compdef _fm_complete ${PROGRAMS}`,
};

export const completion = defineVerb({
  name: 'completion',
  words: '<bash|zsh>',
  summary: 'Print a script that completes commands, options and task ids for every executable.',
  options: {},
  examples: [['eval "$(fm-custody completion bash)"', 'Put this line in ~/.bashrc']],
  async run({ words: [given = ''], options }): Promise<void> {
    const shell = parseAction(given, ['bash', 'zsh']);
    if (options.json) printJson(completionSchema, { shell, script: SCRIPTS[shell] });
    else print(SCRIPTS[shell]);
  },
});
