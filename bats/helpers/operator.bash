# Helpers for the tests of fm-custody. Load helpers/crew first.
# shellcheck disable=SC2154  # variables are shared with helpers/crew

# row ID FILTER: one value of the task's entry in `fm-custody status --json`.
row() { fm-custody status --json | jq -r --arg id "$1" ".sites[0].fleet.tasks[] | select(.task == \$id) | $2"; }
row_is() { [[ $(row "$1" "$2") == "$3" ]]; }

# keep_busy ID: the worker begins a turn, and stays in it.
keep_busy() {
  mood "$1" hold-turn
  tmux send-keys -t "$(pane "$1")" 'Go on.' Enter
  eventually field_is "$1" .turn busy
}

# on_terminal COMMAND: runs shell text in a window of 80 columns, which `terminal` shows.
on_terminal() { tmux new-session -d -s viewer -x 80 -y "${ROWS:-60}" "$1; echo ended; sleep 600" 3>&-; }
terminal() { tmux capture-pane -p -t viewer "$@"; }
terminal_shows() { terminal -J | grep -qF -- "$1"; }

# commit ID FILE TEXT: a commit in the task's worktree.
commit() { (cd "$(worktree "$1")" && echo "$3" >>"$2" && git add "$2" && git commit -qm "$3"); }

# escalate ID: an instruction waits for a dead worker, and recovery may only observe.
escalate() {
  configure auto-recovery observe
  kill -KILL "$(worker_pid "$1")"
  fm-task-inbox send "$1" "${2:-Carry on.}" >/dev/null 2>&1
  eventually is_escalated "$1"
}
is_escalated() { fm-control "$1" recover; (($? == 4)); }
