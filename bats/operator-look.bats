#!/usr/bin/env bats
# Seeing what a worker does and has done: peek, attach, diff, log, report and the watcher's own words.
# shellcheck disable=SC2154  # variables are set by the helpers

load helpers/crew
load helpers/operator

@test "diff shows commits and every kind of change, as text, and leaves the work as it is" {
  spawn a
  make_work a
  printf 'one\n\033[2Jtwo\n' >"$(worktree a)/:(top)odd *.txt"
  git -C "$PROJECT" commit -q --allow-empty -m 'Later, on main'
  index=$(git -C "$(worktree a)" rev-parse --path-format=absolute --git-path index)
  before=$(work_digest a && cksum "$index")
  run -0 fm-custody diff a
  [[ $output == '1 commit, '*' unpushed'*'+committed'*'+staged'*'+\u001b[2Jtwo'* ]]
  [[ $output != *'Later, on main'* ]]
  [[ $(fm-custody diff a --stat --json | jq -c '[.patch, (.files[] | select(.path == ":(top)odd *.txt") | .added)]') == '[null,2]' ]]
  [[ $(work_digest a && cksum "$index") == "$before" ]]
  touch "$(worktree a)/committed.txt"
  spawn b
  touch -t 203001010000 "$(worktree b)/tracked.txt"
  [[ $(fm-custody diff b) == 'no change' ]]
}

@test "diff names a file of several megabytes, and does not print it" {
  spawn a
  seq 1000000 >"$(worktree a)/dümp.csv"
  echo small >"$(worktree a)/note.txt"
  run -0 fm-custody diff a
  [[ $output == *'2 files, +1 -0'*'+small'*'"dümp.csv" is too large to show' && ${#lines[@]} -lt 20 ]]
}

@test "diff shows new files as git does once they are added, whatever the project's settings" {
  spawn a
  cd "$(worktree a)"
  mkdir -p deep/er
  echo plain >'deep/er/naïve *.txt'
  printf '#!/bin/sh' >run.sh
  chmod +x run.sh
  printf 'a\0b' >blob.bin
  touch empty
  echo latin >$'caf\xe9'
  ln -s nowhere link
  shown=$(fm-custody diff a --json | jq -r .patch)
  for setting in core.ignoreStat core.splitIndex core.untrackedCache; do
    git config "$setting" true
    [[ $(fm-custody diff a --json | jq -r .patch) == "$shown" ]]
  done
  git add --all
  [[ $shown == *'new file mode 120000'*'new file mode 100755'* && $shown == "$(git diff --cached)" ]]
}

@test "peek prints the screen of a renamed window, and says when there is none" {
  spawn a
  window=$(pane a)
  tmux rename-window -t "$window" mine
  [[ $(fm-custody peek a --lines 5) == *'stand-in worker'* ]]
  tmux kill-pane -t "$window"
  eventually test -f "$STATE/a.exited"
  refuses 3 'has no window' fm-custody peek a
}

@test "attach leads to the worker's own pane, where typing holds a nudge off" {
  spawn a
  spawn b
  refuses 2 'needs a terminal' fm-custody attach a </dev/null
  viewer() { tmux -S "$SCRATCH/viewer" "$@"; }
  viewer new-session -d -x 100 -y 30 'fm-custody attach a' 3>&-
  is_shown() { [[ $(tmux list-clients -F '#{pane_id}') == "$(pane a)" ]]; }
  eventually is_shown
  viewer send-keys 'hello there' Enter
  eventually has_logged a 'hello there'
  FM_NUDGE_SECS=20 FM_PROVIDER_RETRY_SECS=0.1 watch
  mood a outage
  viewer send-keys 'and again' Enter
  is_put_off() { (($(FM_NUDGE_SECS=20 FM_PROVIDER_RETRY_SECS=0.1 row a '.until | sub("\\.\\d+"; "") | fromdate - now | floor') > 30)); }
  eventually is_put_off
  run ! has_logged a automatic
}

@test "with no config/notify, an attached client is told, and the text stays text" {
  spawn a
  for program in notify-send osascript; do printf '#!/bin/sh\nexit 1\n' >"$SCRATCH/bin/$program"; done
  chmod +x "$SCRATCH"/bin/{notify-send,osascript}
  tmux -S "$SCRATCH/viewer" new-session -d -x 200 -y 30 'fm-custody attach a' 3>&-
  is_attached() { [[ -n $(tmux list-clients) ]]; }
  eventually is_attached
  echo 'needs-decision: 100%d of #(touch pwned)?' >>"$STATE/a.status"
  watch
  was_shown() { tmux show-messages | grep -F 'message: Task a needs you: needs-decision: 100%d of #(touch pwned)?'; }
  eventually was_shown
}

@test "the log has the worker's lines in their place, and the report opens with each result" {
  spawn a "run: echo 'working: first' >>'$STATE/a.status'"
  watch
  is_noted() { grep -q 'working: first' "$STATE/a.recovery/timeline.jsonl"; }
  eventually is_noted
  echo "run: echo more >more.txt && git add . && git commit -qm More && echo 'done: at last' >>'$STATE/a.status'" >"$FM_STAND_IN_DIR/a.rest"
  kill -KILL "$(worker_pid a)"
  eventually disposition_is a recovered
  eventually row_is a .state 'done'
  run -0 fm-custody log a
  [[ $output == *'working: first'*'incident'*' checks passed'*'done: at last'* ]]
  [[ $(grep -c 'status .*working: first' <<<"$output") == 1 ]]
  [[ $output != *'budget: yes'* ]]
  [[ $(fm-custody log a --checks) == *'budget: yes'* ]]
  [[ $(fm-custody report) == *$'a: done\n  done: at last\n  1 commit, 1 file, +1 -0; '*'s lost'*'with status 137'*'relaunched, recovered'*'next: '* ]]
  [[ $(row a '.last_seen.seconds | type') == number ]]
}

@test "on a terminal, the watcher says the time and plain words" {
  spawn a
  on_terminal 'fm-watch --follow'
  eventually terminal_shows 'Watching '
  echo 'blocked: no key' >>"$STATE/a.status"
  is_said() { terminal -J | grep -E '^[0-9:]{8}  a last said blocked: no key$'; }
  eventually is_said
}
