#!/usr/bin/env bats
# The pool in a copy of the checkout that FIRSTMATE names: our lease, and the bash's hold from a pane.
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout
load ../pool

setup() {
  firstmate_setup
  use_treehouse
}

install() { fm-custody install --replace "$CHECKOUT" >/dev/null; }
relaunch() { run "-$1" fm-control.sh "$ID" relaunch --note again 3>&-; }

# ship_in_pane: the bash spawns $ID, whose worker makes its branch. Then we are installed.
ship_in_pane() {
  ship "$ID"
  SLOT=$(worktree "$ID") HOLDER=$(pool .owner_pid | jq '.[0]')
  git -C "$SLOT" checkout -qb "fm/$ID"
  install
}

# close PANE: treehouse ends with it, and leaves the slot as it is. Its hold lasts until it has been reaped.
close() {
  tmux new-window -d
  tmux kill-pane -t "$1"
  eventually test ! -e "/proc/$(pool .owner_pid | jq '.[0]')"
  eventually eval '! readlink /proc/[0-9]*/cwd | grep -qxF "$SLOT"'
}
lose_window() { close "$(pane "$ID")"; }

@test "fm-teardown returns our lease, even behind a link, and the watcher archives our files" {
  link_pool
  install
  ship "$ID"
  fm-task-inbox.sh send "$ID" 'run: true'
  eventually is_handled "$ID"
  fm-teardown.sh "$ID"
  pool_is .leased '[null]'
  fm-watch.sh --once 3>&-
  [[ -z $(compgen -G "$STATE/$ID.*") && $(fm-custody log "$ID") == *'claude started'* ]]
  ship "$ID"
  pool_is .lease_holder "[\"fm-$ID\"]"
}

@test "without treehouse a spawn is refused, since fm-teardown could not end the task" {
  install
  rm "$SCRATCH/bin/treehouse"
  brief "$ID"
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude --scout
  [[ $output == *'treehouse is not on PATH'* && ! -e $STATE/$ID.meta && ! -e $FM_HOME/worktrees ]]
}

@test "a hold from the pane outlasts an interrupt, an exit, a relaunch and a recovery" {
  ship_in_pane
  subshell=$(pgrep -P "$HOLDER")
  make_work "$ID"
  before=$(work_digest "$ID")
  fm-control.sh "$ID" interrupt
  fm-control.sh "$ID" exit
  relaunch 0
  [[ $output != *warning* ]]
  eventually is_idle "$ID"
  mood "$ID" swallow
  fm-task-inbox.sh send "$ID" 'run: touch result.txt'
  fm-watch.sh --follow >"$SCRATCH/watch.log" 2>&1 3>&- &
  disown
  eventually disposition_is "$ID" recovered
  [[ $(work_digest "$ID") == "$before" && $(starts "$ID") == 3 && $(pgrep -P "$HOLDER") == "$subshell" ]]
  pool_is .owner_pid "[$HOLDER]"
}

@test "a hold from the pane counts even on the slot of another clone, which the bash accepts" {
  git clone -q "$SCRATCH/origin.git" "$SCRATCH/other/project"
  (cd "$SCRATCH/other/project" && treehouse return --force "$(treehouse get --lease)")
  ship_in_pane
  [[ $(<"$SLOT/.git") == *"$SCRATCH/other/"* ]]
  relaunch 0
}

@test "with its window gone, changes on the task's branch allow a relaunch, but no automatic one" {
  ship_in_pane
  make_work "$ID"
  before=$(work_digest "$ID")
  lose_window
  fm-task-inbox.sh send "$ID" 'run: true' || true
  fm-watch.sh --follow >"$SCRATCH/watch.log" 2>&1 3>&- &
  watcher=$!
  disown
  eventually grep -q worktree-unheld "$SCRATCH/watch.log"
  [[ $(starts "$ID") == 1 ]]
  kill "$watcher"
  eventually is_gone "$watcher"
  relaunch 0
  [[ $(work_digest "$ID") == "$before" && $(live_workers "$ID" | wc -l) == 1 ]]
}

@test "with its window gone, a slot that anyone may take needs a person to open the window there" {
  ship_in_pane
  lose_window
  relaunch 1
  [[ $output == *'is back in its pool'* && $(starts "$ID") == 1 ]]
  tmux new-window -d -n "fm-$ID" -c "$SLOT"
  relaunch 0
}

@test "nothing is launched into a slot that another has taken, whether or not it still holds it" {
  ship_in_pane
  lose_window
  other=$(tmux new-window -dP -F '#{pane_id}' -c "$PROJECT" treehouse get)
  tmux send-keys -t "$other" 'touch theirs' Enter
  eventually test -e "$SLOT/theirs"
  relaunch 1
  [[ $output == *"from outside the task's window"* ]]

  close "$other"
  relaunch 1
  [[ $output == *'is back in its pool'* ]]

  record other "worktree=$SLOT"
  tmux new-window -d -n "fm-$ID" -c "$SLOT"
  relaunch 1
  [[ $output == *'task other also names the worktree'* && $(starts "$ID") == 1 ]]
}
