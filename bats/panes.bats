#!/usr/bin/env bats
# A task owns one pane. People work around it, and nothing of theirs is typed into, launched in or closed.
# shellcheck disable=SC2016,SC2154
load helpers/crew

shows() { tmux capture-pane -p -J -t "$1" | sed 's/ *$//' | grep -q -- "$2"; }
format() { tmux display-message -p -t "$1" "$2"; }
own_pane() { jq -r .handle.pane "$STATE/$1.launch/pane.json"; }
is_rung() {
  fm-task-inbox send "$1" 'run: true'
  eventually is_handled "$1"
}
crash() {
  kill -KILL "$(worker_pid "$1")"
  eventually shows "$(own_pane "$1")" 'The agent has ended'
}

# as_firstmate ID: a worker that was typed into the shell of a window of its name, with nothing recorded of it.
as_firstmate() {
  spawn "$1"
  fm-control "$1" exit
  WINDOW=$(tmux new-window -dP -F '#{pane_id}' -n "fm-$1" -c "$(worktree "$1")" "${2:-bash --norc}")
  tmux kill-pane -t "$(own_pane "$1")"
  rm "$STATE/$1".launch/{worker.json,pane.json,*.sh*} "$FM_STAND_IN_DIR/$1.log"
  tmux send-keys -t "$WINDOW" "FM_TASK_ID=$1 FM_TASK_INBOX=$STATE/$1.inbox claude Wait." Enter
  eventually shows "$WINDOW" '────'
}

@test "a person's panes beside the worker's get no key, even when synchronized, and outlast the task" {
  spawn a
  own=$(own_pane a)
  shell=$(tmux split-window -hbP -F '#{pane_id}' -t "$own")
  pager=$(tmux split-window -vP -F '#{pane_id}' -t "$shell" "stty raw; cat >$SCRATCH/keys")
  tmux send-keys -t "$shell" -l 'half a line'
  tmux set-option -w -t "$own" synchronize-panes on
  is_rung a
  fm-control a interrupt
  fm-control a relaunch --note again
  [[ $(own_pane a) == "$own" && $(starts a) == 2 ]]
  eventually is_idle a
  fm-custody retire a
  [[ $(tmux list-panes -a -F '#{pane_id}' | xargs) == "$shell $pager" && ! -s $SCRATCH/keys ]]
  shows "$shell" 'half a line$'
  spawn a
}

@test "a dead worker's pane is used again only while nobody has touched it" {
  spawn a
  first=$(own_pane a)
  crash a
  fm-control a relaunch --note again
  [[ $(own_pane a) == "$first" ]]

  crash a
  tmux send-keys -t "$first" -l 'half a line'
  fm-control a relaunch --note again
  second=$(own_pane a)
  [[ $second != "$first" && $(pane a) == "$second" && $(format "$first" '#W') == was-fm-a ]]
  shows "$first" 'half a line$'

  crash a
  tmux send-keys -t "$second" "cd / && cat >$SCRATCH/keys" Enter
  eventually test -e "$SCRATCH/keys"
  field_is a .agent dead
  run -0 fm-custody retire a
  [[ $output == *'someone may be using it'* && $(format "$second" '#{pane_current_command}') == cat && ! -s $SCRATCH/keys ]]
}

@test "a person's own agent is a stranger, in a split and in the dead worker's pane" {
  spawn a
  crash a
  split=$(tmux split-window -P -F '#{pane_id}' -t "$(own_pane a)" -c "$(worktree a)")
  for theirs in "$split" "$(own_pane a)"; do tmux send-keys -t "$theirs" 'claude mine' Enter; done
  eventually eval '[[ $(starts worker) == 2 ]]'
  field_is a .agent dead
  fm-task-inbox send a hello
  run -1 fm-control a relaunch --note again
  [[ $output == *'is another agent working in the worktree'* ]]
  fm-control a exit
  [[ $(live_workers worker | wc -l) == 2 && $(worker_log worker | grep -c ^input) == 2 ]]
}

@test "a worker is found after its grouped session ends, and a window that takes its name is a stranger's" {
  tmux new-session -d -s main \; new-session -d -s copy -t main 3>&-
  TMUX=$(format copy '#{socket_path},0,0') TMUX_PANE='' spawn a
  tmux kill-session -t "=$(meta a window | cut -d: -f1)"
  is_rung a
  tmux kill-pane -t "$(own_pane a)"
  theirs=$(tmux new-session -dP -F '#{pane_id}' -s "$(meta a window | cut -d: -f1)" -n fm-a "stty raw; cat >$SCRATCH/keys")
  eventually field_is a .agent missing
  fm-control a relaunch --note again
  eventually is_idle a
  fm-custody retire a
  [[ $(format "$theirs" '#W') == fm-a && ! -s $SCRATCH/keys ]]
}

@test "a successor starts on the task's own server, even if that and its directory have gone" {
  spawn a
  socket=$(format firstmate '#{socket_path}')
  tmux -S "$SCRATCH/other" new-session -d 3>&-
  tmux kill-server
  eventually is_gone "$(worker_pid a)"
  rm -r "${socket%/*}"
  TMUX="$SCRATCH/other,0,0" fm-control a relaunch --note again 3>&-
  [[ -n $(pane a) && $(tmux -S "$SCRATCH/other" list-panes -a | wc -l) == 1 ]]
}

@test "a pane that tmux keeps after its process has ended blocks no verb" {
  spawn a
  for verb in 'fm-control a relaunch --note again' 'fm-custody retire a'; do
    eventually is_idle a
    tmux set-option -p -t "$(own_pane a)" remain-on-exit on
    kill -HUP "$(format "$(own_pane a)" '#{pane_pid}')"
    eventually field_is a .agent dead
    $verb
  done
  [[ $(starts a) == 2 && -z $(pane a) ]]
}

@test "a worker that FirstMate started is found beside a person's pane, and behind a pty; its shell is left as it is" {
  as_firstmate a "script -qc 'sleep 600 & exec bash --norc' /dev/null"
  theirs=$(tmux split-window -hbP -F '#{pane_id}' -t "$WINDOW" "stty raw; cat >$SCRATCH/keys")
  is_rung a
  kill -KILL "$(worker_pid a)"
  eventually field_is a .agent dead
  tmux send-keys -t "$WINDOW" -l 'half a line'
  fm-control a relaunch --note again
  [[ $(starts a) == 2 && $(pane a) == "$(own_pane a)" && $(format "$theirs" '#W') == was-fm-a && ! -s $SCRATCH/keys ]]
  shows "$WINDOW" 'half a line'
}

@test "a tiny client, and a server that ends what nobody is attached to, leave a usable pane" {
  echo 'set -g destroy-unattached on; set -s exit-unattached on' >>"$HOME/.tmux.conf"
  spawn a
  tmux -L viewer -f /dev/null new-session -d -x 60 -y 2 'TMUX= tmux attach -t firstmate' 3>&-
  eventually eval '[[ -n $(tmux list-clients) ]]'
  spawn b
  is_rung a
  is_rung b
  tmux -L viewer resize-window -x 100 -y 30
  tmux select-window -t "$(pane b)"
  eventually eval '[[ $(format "$(pane b)" "#{window_width}") == 100 ]]'
}

@test "an agent that suspends itself is alive, and Enter resumes it" {
  spawn a
  kill -TSTP -- "-$(ps -o pgid= -p "$(worker_pid a)" | xargs)"
  eventually shows "$(pane a)" 'The agent is suspended'
  field_is a .agent alive
  tmux send-keys -t "$(pane a)" Enter
  eventually eval '! is_frozen a'
  tmux send-keys -t "$(pane a)" C-u
  eventually eval '! shows "$(pane a)" suspended'
  is_rung a
  tmux new-window -d \; kill-pane -t "$(pane a)"
  eventually grep -q ' hup$' "$STATE/a.exited"
}

@test "a server that a systemd unit starts gets a scope of its own" {
  printf '#!/bin/bash\nwhile [[ $1 != -- ]]; do shift; done; shift\nSCOPE=own exec "$@"\n' >"$SCRATCH/bin/systemd-run"
  chmod +x "$SCRATCH/bin/systemd-run"
  INVOCATION_ID=1 spawn a
  [[ $(tmux show-environment -g SCOPE) == SCOPE=own ]]
}

@test "interrupt waits for whoever is typing, and a raw command's spawn for no turn" {
  spawn a
  mkdir "$STATE/.doorbell-a.lock"
  echo "$$" >"$STATE/.doorbell-a.lock/pid"
  fm-control a interrupt 3>&- &
  eventually test -e "$STATE/.control-a.lock"
  FM_CONTROL_SETTLE_WAIT=600 timeout 60 fm-spawn b "$PROJECT" 'sleep 600' --brief - <<<Go. 3>&-
  run ! has_logged a '^interrupt'
  rm -r "$STATE/.doorbell-a.lock"
  eventually has_logged a '^interrupt'
}
