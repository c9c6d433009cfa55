#!/usr/bin/env bats
# What FirstMate relies on in fm-control.sh. It holds for ours, and for the bash when FM_BIN is a checkout's bin/.
# shellcheck disable=SC2154
load ../helpers/crew
load ../helpers/checkout

setup() {
  checkout_setup
  ship "$ID"
  PLACE="backend=tmux endpoint=firstmate:fm-$ID worktree=$(worktree "$ID")"
}

@test "interrupt leaves the agent running, and exit can be repeated" {
  run -0 --separate-stderr fm-control.sh "$ID" interrupt
  [[ $output == "interrupt-delivered $ID harness=claude backend=tmux verified=agent-alive cancel=unconfirmed" ]]
  eventually grep -qx interrupt "$FM_STAND_IN_DIR/$ID.log"
  run -0 --separate-stderr fm-control.sh "$ID" exit
  [[ $output == "stopped $ID harness=claude $PLACE" && ! -e $STATE/$ID.busy-state && -n $(pane "$ID") ]]
  is_gone "$(worker_pid "$ID")"
  run -0 --separate-stderr fm-control.sh "$ID" exit
  [[ $output == "already-stopped $ID harness=claude $PLACE" ]]
  run -1 fm-control.sh "$ID" interrupt
}

@test "relaunch keeps the work and the record's other lines, and journals its transaction" {
  make_work "$ID"
  echo decision_keys=a,b >>"$STATE/$ID.meta"
  before=$(work_digest "$ID")
  run -0 --separate-stderr fm-control.sh "$ID" relaunch --note 'only the docs are left' --effort low 3>&-
  [[ $output == "relaunched $ID harness=claude from=claude model=default effort=low $PLACE" ]]
  eventually is_idle "$ID"
  [[ $(work_digest "$ID") == "$before" && $(notes "$ID") == 1 && $(live_workers "$ID" | wc -l) == 1 ]]
  [[ $(meta "$ID" decision_keys) == a,b && -n $(meta "$ID" control_relaunch_tx) ]]
  for line in v1 "task=$ID" phase=complete worktree_dirty=yes to_effort=low; do
    grep -qx "$line" "$STATE/$ID.control-relaunch"
  done
  told "$ID" | grep -q 'only the docs are left'
}

@test "a refusal has FirstMate's exit code, and leaves the agent alone" {
  run -2 fm-control.sh "$ID"
  run -1 fm-control.sh absent exit
  run -1 fm-control.sh "firstmate:fm-$ID" exit
  run -1 fm-control.sh "$ID" relaunch
  NO_MISTAKES_GATE=1 run -3 fm-control.sh "$ID" exit
  run -1 env -u FM_HOME fm-control.sh "$ID" exit
  [[ $output == 'error: FM_HOME is not set; fm-control refuses to resolve a task without an explicit firstmate home' ]]
  run -1 holding ".control-$ID.lock" fm-control.sh "$ID" exit
  [[ $output == "error: another lifecycle action is already running for task $ID" ]]
  echo endpoint_task_id=other >>"$STATE/$ID.meta"
  run -1 fm-control.sh "$ID" exit
  is_running "$(worker_pid "$ID")"
}

@test "a worktree that git cannot read is refused before the agent is stopped" {
  echo damaged >"$(git -C "$(worktree "$ID")" rev-parse --absolute-git-dir)/index"
  run -1 fm-control.sh "$ID" relaunch --note again 3>&-
  is_running "$(worker_pid "$ID")"
}

@test "an agent that is known by the start of its name is reported as that agent" {
  sed -i s/^harness=claude/harness=claude-beta/ "$STATE/$ID.meta"
  run -0 --separate-stderr fm-control.sh "$ID" interrupt
  [[ $output == "interrupt-delivered $ID harness=claude backend="* ]]
  run -0 --separate-stderr fm-control.sh "$ID" exit
  [[ $output == "stopped $ID harness=claude $PLACE" ]]
}

# bats test_tags=bash-fault
@test "a relaunch adds no key after pr=, where the merge poll would reject it" {
  echo pr=https://example.invalid/o/r/pull/1 >>"$STATE/$ID.meta"
  fm-control.sh "$ID" relaunch --note again 3>&-
  [[ $(tail -n 1 "$STATE/$ID.meta") == pr=* ]]
}

# bats test_tags=bash-fault
@test "a relaunch ends the old worker's background jobs" {
  tmux send-keys -t "$(pane "$ID")" "run: setsid sleep 600 & echo \$! >$SCRATCH/job" Enter
  eventually test -s "$SCRATCH/job"
  fm-control.sh "$ID" relaunch --note again 3>&-
  is_gone "$(<"$SCRATCH/job")"
}

# bats test_tags=bash-fault
@test "a worker that ignores its input can be relaunched" {
  mood "$ID" swallow
  FM_CONTROL_EXIT_WAIT=1 fm-control.sh "$ID" relaunch --note again 3>&-
  [[ $(starts "$ID") == 2 && $(live_workers "$ID" | wc -l) == 1 ]]
}
