#!/usr/bin/env bats
# shellcheck disable=SC2154  # `run` sets stderr
load helpers/crew

@test "interrupt presses Escape and leaves the worker running" {
  spawn a
  run -0 fm-control a interrupt
  [[ $output == 'interrupt-delivered a harness=claude backend=tmux verified=agent-alive cancel=unconfirmed' ]]
  eventually grep -qx interrupt "$FM_STAND_IN_DIR/a.log"
  is_running "$(worker_pid a)"
}

@test "exit asks first, ends the worker's background jobs, and can be repeated" {
  spawn a "run: setsid sleep 600 & echo \$! >$SCRATCH/job"
  run -0 --separate-stderr fm-control a exit
  [[ $stderr == "notice: ended with the worker: "*"pid $(<"$SCRATCH/job") (sleep)"* ]]
  [[ $output == "stopped a harness=claude backend=tmux endpoint=firstmate:fm-a worktree=$(worktree a)" ]]
  worker_log a | grep -qx 'input "/exit"'
  is_gone "$(worker_pid a)"
  is_gone "$(<"$SCRATCH/job")"
  run -0 fm-control a exit
  [[ $output == 'already-stopped a '* ]]
}

@test "relaunch keeps the work and the record's evidence, and adds one note" {
  spawn a
  make_work a
  printf 'custom=1\r\ncustom=\n\nvalidation_head=abc\npr=https://example.invalid/pull/1\npr_head=def\n' | tee "$SCRATCH/tail" >>"$STATE/a.meta"
  before=$(work_digest a) generation=$(meta a spawn_gen) old=$(worker_pid a)

  run -0 --separate-stderr fm-control a relaunch --note 'only the docs are left' --model big --effort high
  [[ $output == "relaunched a harness=claude from=claude model=big effort=high backend=tmux endpoint=firstmate:fm-a worktree=$(worktree a)" ]]
  is_gone "$old"
  [[ $(live_workers a | wc -l) == 1 && $(notes a) == 1 && $(work_digest a) == "$before" ]]
  [[ $(meta a spawn_gen) != "$generation" ]]
  tail -n 6 "$STATE/a.meta" | cmp - "$SCRATCH/tail"
  grep -qx phase=complete "$STATE/a.control-relaunch"
  grep -qx "relaunch_tx=$(meta a control_relaunch_tx)" "$STATE/a.control-relaunch"
  worker_log a | grep '^start' | tail -n 1 | grep '"--model","big","--effort","high"'
  told a | grep -q 'only the docs are left'
  field_is a .budget.used 0
}

@test "relaunch opens a new window when the tmux server has gone" {
  spawn a
  tmux kill-server
  eventually field_is a .agent missing
  fm-control a relaunch --note again
  field_is a .agent alive
}

@test "a suspended worker is alive, and a relaunch leaves one agent" {
  spawn a
  old=$(worker_pid a)
  kill -STOP -- "-$(ps -o pgid= -p "$old" | tr -d ' ')"
  field_is a .agent alive
  fm-control a relaunch --note again
  is_gone "$old"
  [[ $(live_workers a | wc -l) == 1 ]]
}

@test "a draft in the input box is never submitted" {
  spawn a
  tmux send-keys -t "$(pane a)" -l 'half a thought'
  eventually eval 'screen a | grep -q "half a thought"'
  fm-control a relaunch --note again
  run ! grep -q '^input.*half a thought' "$FM_STAND_IN_DIR/a.log"
}

@test "what a deaf worker never read reaches neither the shell nor its successor" {
  spawn a
  mood a deaf ignore-term
  tmux send-keys -t "$(pane a)" x
  eventually eval "grep -qs futex /proc/$(worker_pid a)/wchan"
  tmux send-keys -t "$(pane a)" "touch $SCRATCH/leaked" Enter
  FM_CONTROL_EXIT_WAIT=0.2 fm-control a relaunch --note again
  eventually is_idle a
  [[ ! -e $SCRATCH/leaked && $(live_workers a | wc -l) == 1 ]]
  run ! grep -q '^input.*leaked' "$FM_STAND_IN_DIR/a.log"
}

@test "a relaunch whose agent could not start is refused before the stop" {
  spawn a
  rm "$SCRATCH/bin/claude"
  refuses 1 'claude is not on PATH' fm-control a relaunch --note again
  is_running "$(worker_pid a)"
}

@test "a successor that ends at once is a failure, with what it printed" {
  spawn a
  next_mood a crash
  run -1 fm-control a relaunch --note again
  [[ $output == *'with status 3'*'the stand-in crashed'* ]]
  grep -qx phase=failed:launching "$STATE/a.control-relaunch"
  next_mood a
  fm-control a relaunch --note 'once more'
}

@test "a stranger writing in the worktree stops a relaunch, and is left alone" {
  spawn a
  sleep 600 >"$(worktree a)/held.txt" 3>&- &
  stranger=$!
  disown
  run -1 fm-control a relaunch --note again
  [[ $output == *"pid $stranger (sleep) has "*'held.txt open for writing'* ]]
  is_running "$stranger"
  is_running "$(worker_pid a)"
  [[ $(notes a) == 0 ]]
}

@test "a closed window does not answer as another" {
  spawn a
  spawn ab
  tmux kill-window -t "$(pane a)"
  eventually field_is a .agent missing
  run -1 fm-control a interrupt
  run -0 fm-task-inbox send a hello
  [[ $output == *'the doorbell was not rung'* ]]
  [[ $(worker_log ab | grep -c '^input\|^interrupt') == 1 ]]
}

@test "a record saved with CRLF, a BOM and stray spaces acts as a clean one" {
  spawn a
  sed -i -e 's/^harness=.*/harness = Claude/' -e 's/$/ \r/' -e '1s/^/\xef\xbb\xbf/' "$STATE/a.meta"
  truncate -s -1 "$STATE/a.meta"
  field_is a .agent alive
  printf '\xef\xbb\xbfcarry on\r\nfrom here' >"$SCRATCH/note"
  fm-control a relaunch --note-file "$SCRATCH/note"
  grep -qx 'carry on' "$FM_HOME/data/a/brief.md"
  field_is a .agent alive
}

@test "bad input gets one line, FirstMate's exit code and no change" {
  spawn a
  refuses 1 'no task b' fm-control b exit
  refuses 1 'invalid task id' fm-control ../a interrupt
  refuses 2 'usage:' fm-control a
  refuses 2 'usage:' fm-control a resume
  refuses 1 'unknown option --note' fm-control a exit --note x
  refuses 1 'needs --note' fm-control a relaunch --note ' '
  refuses 1 'unknown harness' fm-control a relaunch --note x --harness nope
  refuses 3 'no task b' fm-control b recover
  refuses 2 'invalid task id' fm-control 'a b' status
  refuses 1 'FM_HOME is not set' env -u FM_HOME fm-control a exit
  refuses 3 'gate agent' env NO_MISTAKES_GATE= fm-control a exit
  mkdir "$SCRATCH/bare"
  ln -s "$SCRATCH"/bin/{node,git,claude} "$SCRATCH/bare"
  refuses 1 'tmux could not be started' env PATH="$SCRATCH/bare:$FM_BIN" fm-control a relaunch --note x
  echo window=other:fm-a >>"$STATE/a.meta"
  refuses 1 'a.meta is damaged' fm-control a relaunch --note x
  refuses 3 'exactly one window=' fm-control a status
  is_running "$(worker_pid a)"
}

@test "a worker is rung and relaunched in its own pane after a rename, from inside another tmux server" {
  spawn a
  own=$(pane a)
  tmux rename-window -t "$own" renamed
  elsewhere="$SCRATCH/no-server,0,0"
  TMUX=$elsewhere fm-task-inbox send a 'run: touch rung'
  eventually test -e "$(worktree a)/rung"
  TMUX=$elsewhere fm-control a relaunch --note again 3>&-
  [[ $(starts a) == 2 && $(tmux list-panes -a -F '#{pane_id}') == "$own" && ! -e $SCRATCH/no-server ]]
}
