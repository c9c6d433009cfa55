#!/usr/bin/env bats
# fm-custody init, status, wakes and log.
# shellcheck disable=SC2154  # variables are set by the helpers

load helpers/crew
load helpers/operator

@test "init makes a home, says how to use it, and changes nothing the second time" {
  run -0 fm-custody init "$SCRATCH/a new/home"
  [[ $output == *"export FM_HOME='$SCRATCH/a new/home'"* ]]
  export FM_HOME="$SCRATCH/a new/home"
  configure auto-recovery off
  [[ $(fm-custody init --json | jq .created) == false && $(<"$FM_HOME/config/auto-recovery") == off ]]
  run -0 fm-custody status
  [[ $output == *'no tasks yet'* ]]
  refuses 2 'is not a directory' fm-custody init "$PROJECT/tracked.txt"
  refuses 2 'name a directory' env -u FM_HOME fm-custody init
}

@test "status puts problems first, each with what to type, and changes nothing" {
  for id in a-calm b-done c-asks d-dead; do spawn "$id"; done
  keep_busy a-calm
  echo 'done: all tests pass' >>"$STATE/b-done.status"
  echo 'needs-decision: Postgres or SQLite?' >>"$STATE/c-asks.status"
  kill -KILL "$(worker_pid d-dead)"
  eventually field_is d-dead .agent dead
  before=$(disk_digest)
  run -0 fm-custody status
  is_unchanged "$before"
  [[ ${lines[0]} == "$FM_HOME: 4 tasks, 2 need you" && ${lines[1]} == *'no watcher is running'* ]]
  [[ $(awk '/^[a-d]-/ { printf "%s %s %s,", $1, $2, $3 }' <<<"$output") == \
    'c-asks needs-you idle,d-dead needs-you dead,b-done done idle,a-calm ok busy,' ]]
  grep -q '^c-asks.*Postgres or SQLite?; next: fm-task-inbox send c-asks' <<<"$output"
  grep -q '^d-dead.*next: fm-control d-dead recover' <<<"$output"
  grep -q '^b-done.*fm-custody retire b-done' <<<"$output"

  mood c-asks hold-turn
  fm-task-inbox send c-asks SQLite
  eventually is_handled c-asks
  row_is c-asks .state ok
}

@test "status finds the workers' windows from inside another tmux server" {
  spawn dead
  kill -TERM "$(worker_pid dead)"
  eventually row_is dead .state stopped
  tmux -L other new-session -d 'sleep 600' 3>&-
  TMUX="$(tmux -L other display-message -p '#{socket_path}'),0,0" row_is dead .why 'the agent has exited; its work is untouched'
}

@test "status gives the age of a waiting instruction, and an escalation with its next step" {
  spawn one
  escalate one
  touch -d '3 hours ago' "$STATE/one.inbox/001.msg"
  [[ $(fm-custody status | awk '$1 == "one" { print $2, $3, $4, $5, $6, $7 }') == 'needs-you dead 1 3h escalated 0/2' ]]
  row_is one .next_action "$(field one .next_action)"
}

@test "status shows an agent that waits in a dialog" {
  next_mood one dialog
  fm-spawn one "$PROJECT" claude --brief - <<<'Wait.' 3>&-
  eventually row_is one .why 'the agent waits in a dialog: Do you trust this folder?'
}

@test "status survives damaged records, and names each" {
  for id in fine garbled standing; do spawn "$id"; done
  printf 'a\0b' >"$STATE/garbled.meta"
  echo '{' >"$STATE/standing.recovery/standing.json"
  mkdir "$STATE/directory.meta"
  keep_busy fine
  row_is fine .state ok
  for id in garbled standing directory; do [[ $(row "$id" '.state + .why') == "needs-you$STATE/$id."*damaged* ]]; done
}

@test "status tells a running watcher from one that has ended" {
  watch
  eventually bash -c "fm-custody status | grep -F 'the watcher is running (pid $WATCHER)'"
  kill -KILL "$WATCHER"
  eventually is_gone "$WATCHER"
  [[ $(fm-custody status --json | jq -r '.sites[0].fleet.watcher.state') == absent ]]
}

@test "status fits 80 columns, shows control characters as text, and honours NO_COLOR" {
  long=a-task-whose-name-goes-on-and-on-for-far-longer-than-a-column
  spawn "$long"
  spawn one
  printf 'blocked: \033]0;title\007 %s\n' "$(printf 'many words %.0s' {1..20})" >>"$STATE/one.status"
  on_terminal 'NO_COLOR=1 fm-custody status'
  eventually terminal_shows ended
  terminal_shows 'blocked: \u001b]0;title\u0007 many words'
  terminal_shows "$long"
  [[ $(terminal -J | sed 's/ *$//' | awk 'length > 80') == '' && $(terminal -e) != *$'\033'* ]]
}

@test "status --watch follows the fleet, and gives the screen back" {
  spawn one
  keep_busy one
  on_terminal 'trap : INT; echo before; fm-custody status --watch'
  eventually terminal_shows 'none needs you'
  echo 'blocked: no disk' >>"$STATE/one.status"
  eventually terminal_shows '1 needs you'
  tmux send-keys -t viewer C-c
  eventually terminal_shows ended
  terminal_shows before
}

@test "in a pipe, status --watch prints a change, and no age that only ticks on" {
  spawn one
  echo 'blocked: no disk' >>"$STATE/one.status"
  eventually field_is one .turn idle
  row_is one '.last_seen.seconds >= 0' true
  fm-custody status --watch --json >"$SCRATCH/views" 3>&- &
  eventually grep -q 'no disk' "$SCRATCH/views"
  sleep 3
  [[ $(wc -l <"$SCRATCH/views") == 1 ]]
  echo 'blocked: no network' >>"$STATE/one.status"
  eventually grep -q 'no network' "$SCRATCH/views"
}

@test "wakes are read and acknowledged, and none goes unseen" {
  spawn one
  spawn two
  echo 'blocked: first' >>"$STATE/one.status"
  eventually bash -c 'fm-watch --once; fm-custody wakes | grep "one last said blocked: first"'
  first=$(fm-custody wakes --json | jq '.wakes[-1].seq')
  echo 'blocked: second' >>"$STATE/two.status"
  eventually bash -c 'fm-watch --once; fm-custody wakes | grep second'
  refuses 2 'no wake has the number' fm-custody wakes ack 999
  fm-custody wakes ack "$first"
  run -0 fm-custody wakes ack
  [[ $(grep -c '  two ' <<<"$output") == 1 && $output == *second* && $output != *first* ]]
  [[ $(fm-custody wakes) == 'No wakes.' ]]
}

@test "log tells a recovery from the instruction to the outcome" {
  spawn one
  stall one
  fm-control one recover --wait
  run -0 fm-custody log one --checks
  [[ $(awk '$3 != "notice" { print $3 }' <<<"$output" | uniq | xargs) == 'spawn instruction ring incident'*check*phase*outcome ]]
  [[ $output == *'binding: yes'* && $output == *'stopped: the old worker is proven gone'* ]]
  [[ ${lines[-1]} == *recovered* ]]
  refuses 3 'no task two' fm-custody log two
}
