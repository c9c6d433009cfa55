#!/usr/bin/env bats
# fm-custody doctor, meta, notify and completion, and progress on a terminal.
# shellcheck disable=SC2154,SC2016  # variables are set by the helpers, or are for another shell

load helpers/crew
load helpers/operator

# fix_for TEXT: the fix of the finding that mentions it.
fix_for() { fm-custody doctor --json | jq -er --arg text "$1" '.findings[] | select(.detail | contains($text)) | .fix'; }
has_lines() { (($(wc -l <"$2") >= $1)); }
is_empty() { [[ -z $(find "$1" -name '*.json') ]]; }

@test "doctor passes a sound home, and works without one" {
  spawn one
  before=$(disk_digest)
  run -0 fm-custody doctor
  [[ ${lines[-1]} == '0 problems, 1 warning' && $output == *'fix: fm-watch --follow'* ]]
  is_unchanged "$before"
  run -4 env -u FM_HOME fm-custody doctor
  [[ $output == *'fm-custody init'* && $output == *tmux* ]]
}

@test "doctor names an old tool, a bad setting, damaged records and a stale lock" {
  spawn one
  rm "$SCRATCH/bin/tmux"
  printf '#!/bin/sh\necho tmux 2.9a\n' >"$SCRATCH/bin/tmux"
  chmod +x "$SCRATCH/bin/tmux"
  configure auto-recovery maybe
  echo 'worktree=/a' >"$STATE/two.meta"
  echo '{' | tee "$STATE/one.recovery/"{standing,ledger}.json
  mkdir "$STATE/.control-one.lock"
  sh -c 'echo $$' >"$STATE/.control-one.lock/pid"
  run -4 fm-custody doctor
  [[ ${lines[-1]} == '5 problems, 2 warnings' ]]
  [[ $(fix_for '2.9a is too old') == 'install tmux'* && $(fix_for maybe) == 'write one of: on, observe, off' ]]
  [[ $(fix_for two.meta) == *'meta validate two' && $(fix_for ledger.json) != rm* ]]
  fix_for .control-one.lock
  eval "$(fix_for standing.json)"
  run ! fix_for standing.json
}

@test "doctor names each kind of record that is damaged, and its fix clears it" {
  spawn one
  mkdir -p "$STATE"/one.{inbox,recovery/{incidents,snapshots,transactions}}
  for name in .unattended-grant one.launch/worker one.inbox/.ladder one.recovery/{look,branch,{incidents,snapshots,transactions}/x}; do
    echo '{' >"$STATE/$name.json"
    run -4 fm-custody doctor
    [[ $output != *'none damaged'* ]]
    eval "$(fix_for "$STATE/$name.json is damaged")"
    fm-custody doctor
  done
}

@test "what cannot be read is never shown as all being well" {
  spawn one
  mkdir "$STATE/.notices"
  echo '{' >"$STATE/.notices/lost.json"
  run -75 fm-custody notify retry
  [[ $output == *'lost.json is damaged'* ]]
  mkdir -p "$STATE/one.recovery/timeline.1.jsonl"
  [[ $(fm-custody report) == *'1 needs you'*'its timeline cannot be read'* ]]
  fix_for 'one.recovery cannot be read'
  keep_busy one
  real=$(readlink "$SCRATCH/bin/tmux")
  rm "$SCRATCH/bin/tmux"
  printf '#!/bin/sh\ncase $* in *capture-pane*) echo broken >&2; exit 1 ;; esac\nexec %s "$@"\n' "$real" >"$SCRATCH/bin/tmux"
  chmod +x "$SCRATCH/bin/tmux"
  [[ $(fm-custody status) == *'1 task, 1 unknown'*'its screen could not be read'* ]]
}

@test "doctor names a live worker whose hooks have failed, and its fix mends them" {
  spawn one && spawn ended
  fm-control ended exit
  rm "$STATE"/{one,ended}.launch/report-turn
  run -4 fm-custody doctor
  [[ $output == *'the turns of one cannot be followed: its hooks cannot run'* && ${lines[-1]} == '1 problem, '* ]]
  eval "$(fix_for 'the turns of one')" 3>&-
  eventually fm-custody doctor
}

@test "doctor finds an interrupted relaunch, and its fix finishes it" {
  spawn one
  mood one ignore-term deaf
  FM_CONTROL_EXIT_WAIT=600 fm-control one relaunch --note 'Carry on.' 3>&- &
  eventually grep -q '"phase":"stopping"' -r "$STATE/one.recovery/transactions"
  kill -KILL $!
  eventually is_gone $!
  fix=$(fix_for 'interrupted in the phase stopping')
  eval "$fix" 3>&-
  run ! fix_for interrupted
  [[ $(starts one) == 2 ]]
}

@test "doctor says when a checkout has no shims" {
  git init -q "$FM_HOME"
  mkdir "$FM_HOME/bin"
  for name in teardown watch spawn control wake-lib; do echo '#!/usr/bin/env bash' >"$FM_HOME/bin/fm-$name.sh"; done
  [[ $(fix_for 'has no shims') == *"fm-custody install $FM_HOME"* ]]
  [[ $(fm-custody status) == *'bin/fm-watch-arm.sh'* ]]
}

@test "meta reads and sets values, keeps every other line, and puts no new key after pr=" {
  spawn one
  printf 'odd line\r\nOwner = x\r\npr=https://example.invalid/pull/1\n' >>"$STATE/one.meta"
  cp "$STATE/one.meta" "$SCRATCH/before"
  fm-custody meta set one 'note=a b=$(c)' pr_head=abc
  [[ $(tail -n 3 "$STATE/one.meta" | cut -d= -f1 | xargs) == 'note pr pr_head' ]]
  grep -av '^note=\|^pr_head=' "$STATE/one.meta" | cmp - "$SCRATCH/before"
  [[ $(fm-custody meta get one note absent OWNER) == $'a b=$(c)\n\nx' ]]
  [[ $(fm-custody meta get one --json | jq -r .values.worktree) == "$(worktree one)" ]]
  refuses 2 'control character' fm-custody meta set one a=1 $'b=2\nspawn_gen=3'
  refuses 2 'only a spawn or relaunch' fm-custody meta set one worktree=/elsewhere
  refuses 2 'is not key=value' fm-custody meta set one word
  fm-custody meta validate one
  echo 'window=other:fm-one' >>"$STATE/one.meta"
  refuses 3 'exactly one window=' fm-custody meta validate one
}

@test "no value is lost when many are set during a relaunch" {
  spawn one
  fm-control one relaunch --note 'Carry on.' 3>&- &
  pids=($!)
  for n in 1 2 3 4 5 6; do
    eventually fm-custody meta set one "key$n=$n" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
  [[ $(fm-custody meta get one key{1..6} | xargs) == '1 2 3 4 5 6' && -n $(meta one control_relaunch_tx) ]]
}

@test "notify gets an escalation once, as JSON, even from a script saved with a BOM and CRLF" {
  spawn one
  configure notify $'\xef\xbb\xbf#!/bin/bash\r\n[[ -n $BASH ]] && cat >>told.json\r'
  escalate one
  eventually has_lines 1 "$FM_HOME/told.json"
  eventually is_empty "$STATE/.notices"
  run -4 fm-control one recover
  fm-custody notify retry
  [[ $(jq -r '"\(.task) \(.reason)"' "$FM_HOME/told.json") == 'one observe-only' ]]
  [[ -f $(jq -r .evidence "$FM_HOME/told.json") && $(fm-custody log one) == *'the alert was delivered' ]]
}

@test "a notify command that fails is tried again by later passes of the watcher" {
  export FM_NOTIFY_RETRY_SECS=0.1
  spawn one
  configure notify 'cat >>told.json; test -f mended || { echo no route >&2; exit 7; }'
  escalate one
  eventually fix_for 'exited 7: no route'
  watch
  eventually has_lines 2 "$FM_HOME/told.json"
  touch "$FM_HOME/mended"
  eventually is_empty "$STATE/.notices"
  [[ $(jq -r .id "$FM_HOME/told.json" | uniq | wc -l) == 1 ]]
}

@test "a notify command that hangs holds up neither the watcher nor the task, and is ended" {
  spawn one
  configure notify 'echo $$ >>hung; exec sleep 600'
  FM_NOTIFY_TIMEOUT_SECS=600 escalate one 'run: echo done >result.txt'
  eventually has_lines 1 "$FM_HOME/hung"
  configure auto-recovery on
  fm-watch --once 3>&-
  fm-control one recover --wait 3>&-
  is_handled one
  is_running "$(<"$FM_HOME/hung")"
  configure notify 'exec sleep 600'
  run -75 env FM_NOTIFY_TIMEOUT_SECS=0.2 fm-custody notify test
  [[ $output == *'did not answer in time' ]]
}

@test "bash completes verbs, options, choices and task ids for every executable" {
  mkdir "$STATE"
  touch "$STATE"/{login,logout,docs}.meta
  eval "$(fm-custody completion bash)"
  offers() {
    COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
    complete -p "$2" && _fm_complete "$2" || return
    [[ ${COMPREPLY[*]} == "$1" ]] || { echo "${*:2}: ${COMPREPLY[*]}"; return 1; }
  }
  offers 'login logout' fm-control lo
  offers 'relaunch recover' fm-control login re
  offers '--dry-run' fm-control login recover --d
  offers 'docs' fm-task-inbox send --no-ring d
  offers 'docs' fm-custody resume login d
  offers '' fm-task-inbox send docs ''
  offers '' fm-task-inbox send --file ''
  offers '--no-ring' fm-task-inbox send docs --no-r
  offers '--help' fm-control --
  offers 'exit' fm-control exit exit
  offers 'high' fm-control login relaunch --effort = h
  SHELL=zsh offers '--follow' fm-watch --f
  offers 'local-only' fm-spawn new . --mode lo
  offers '' fm-spawn lo
  offers 'docs' fm-base-sync run --task d
  offers 'route' fm-pr-sweep -C . rou
  offers 'set' fm-custody meta s
  offers 'docs login logout' fm-custody meta set ''
  FM_HOME='' offers '' fm-custody log ''
}

@test "zsh completes a task id and a verb at its prompt" {
  mkdir "$STATE"
  touch "$STATE/login.meta"
  printf '%s\n' 'eval "$(fm-custody completion zsh)"' 'PS1="ready> "' >"$HOME/.zshrc"
  on_terminal 'zsh -d'
  eventually terminal_shows 'ready>'
  tmux send-keys -t viewer 'fm-control lo' Tab 'rec' Tab
  eventually terminal_shows 'fm-control login recover'
}

@test "fish completes task ids, choices, and verbs with their summaries" {
  mkdir "$STATE"
  touch "$STATE/login.meta"
  offers() { fish --no-config -c 'fm-custody completion fish | source; complete -C $argv[1]' "$1"; }
  offers 'fm-custody log ' | grep -x login
  offers 'fm-control login rec' | grep $'^recover\tTake any step of recovery'
  offers 'fm-spawn new . --mode lo' | grep -x local-only
}

@test "a long wait shows progress on a terminal, and leaves none behind" {
  spawn one
  fm-task-inbox send one --no-ring 'Later.'
  on_terminal 'fm-task-inbox wait one 1'
  eventually terminal_shows 'waiting for one to handle 1'
  fm-task-inbox ack one 1
  eventually terminal_shows ended
  [[ $(terminal) != *waiting* ]]
  fm-task-inbox send one --no-ring 'Later.'
  run -75 --separate-stderr fm-task-inbox wait one 2 --timeout 1.5
  [[ $stderr == error:* ]]
}
