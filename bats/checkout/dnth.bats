#!/usr/bin/env bats
# What only dnth's fork has, against stand-ins for its scripts.
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout

setup() { checkout_setup dnth; }

SHIP=(--mode local-only --yolo off)

backlog_row() {
  echo "$1" >"$FM_HOME/row"
  sibling fm-tasks-axi-lib.sh :
  sibling fm-backlog-transition-lib.sh 'fm_backlog_transition_applies() { [ -s "$FM_HOME/row" ]; }
    fm_backlog_row_probe() { FM_BACKLOG_ROW_STATE=$(cat "$FM_HOME/row"); }
    fm_backlog_start() { FM_BACKLOG_TRANSITION_ERROR=jammed; [ ! -e "$FM_HOME/jam" ] && echo "in_flight no no" >"$FM_HOME/row"; }'
}

@test "a slot is leased through the wrapper under the project's lock, claimed, and given back on failure" {
  echo 'fm_treehouse_project_lock_path() { echo "$FM_HOME/state/.treehouse-project-x.lock"; }' >>"$CHECKOUT/bin/fm-wake-lib.sh"
  accept
  sibling fm-treehouse-get.sh '[[ -L $FM_HOME/state/.treehouse-project-x.lock ]] && treehouse get "$@"'
  sibling fm-treehouse-command.sh 'echo "$*" >"$FM_HOME/returned"; treehouse "$@"'
  pool=$HOME/.treehouse/project
  next_mood "$ID-a" crash
  run ! ship "$ID-a"
  [[ $(<"$FM_HOME/returned") == "return --force $pool/1/project" && ! -e $pool/1/.fm-slot-owner ]]
  echo task=earlier >"$pool/1/.fm-slot-owner"
  ship "$ID"
  [[ $(<"$pool/1/.fm-slot-owner") == "task=$ID"$'\n'"home=$FM_HOME" ]]
  [[ $(jq -r '.worktrees[0].lease_holder' "$pool/treehouse-state.json") == "fm-$ID" ]]
  [[ -e $STATE/$ID.turn-ended.$(meta "$ID" spawn_gen) ]]
}

@test "the backlog can refuse a spawn, and a task exists only if its row was moved" {
  brief "$ID"
  backlog_row 'queued yes no'
  refuses 1 'held yes' fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}"
  backlog_row 'queued no no'
  touch "$STATE/$ID.backlog-close"
  refuses 1 'unfinished teardown' fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}"
  mv "$STATE/$ID.backlog-close" "$FM_HOME/jam"
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" 3>&-
  [[ $output == *jammed*'no task was created' && -z $(live_workers "$ID") ]]
  rm "$FM_HOME/jam"
  ship "$ID"
  [[ $(<"$FM_HOME/row") == 'in_flight no no' ]]
}

@test "a brief must be filled in, parse, and be its own" {
  sibling fm-receipt-check.sh '! grep -q "^- AC1: *$" "$2"'
  brief "$ID" $'# Task\n{TASK}'
  refuses 1 '{TASK} placeholder' fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}"
  brief "$ID" $'# Task\nFix it.\n# Acceptance criteria\n- AC1:'
  refuses 1 'criteria are invalid' fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}"
  brief "$ID" "# Task"$'\n'"Fix it. See data/$ID/notes."$'\n# Acceptance criteria\n- AC1: It works.'
  brief twin $'# Task\r\nFix   it.\r\nSee data/twin/notes.\r\n# Setup'
  refuses 1 'same Task section as task twin' fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" --allow-duplicate-brief other
  brief twin $'# Task\nElse.\n# Acceptance criteria\n- AC1: It works.'
  refuses 1 'same acceptance criteria as task twin' fm-spawn.sh "$ID" "$PROJECT" claude --scout
  brief old $'# Task\nElse.\n# Acceptance criteria\n- AC1: It works.'
  touch -t 202001010000 "$FM_HOME/data/old/brief.md"
  run -0 fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" --allow-duplicate-brief twin 3>&-
  [[ $output == *'reuses the acceptance criteria of task twin'* ]]
}

@test "every generation gets the push and PR guards, after git settings that the pane already has" {
  sibling fm-prepush-guard.sh 'mkdir -p "$3" && printf "#!/bin/sh\necho guarded; exit 1\n" >"$3/pre-push" && chmod +x "$3/pre-push"'
  sibling fm-nm-pr-guard.sh 'mkdir -p "$2" && printf "#!/bin/sh\necho wrapped \$FM_NM_PR_GUARD\n" >"$2/gh" && chmod +x "$2/gh"'
  export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=own.key GIT_CONFIG_VALUE_0=kept FM_STATE_OVERRIDE=$STATE
  probe="run: { git push origin HEAD:main; gh; git config own.key; echo \"<\$FM_STATE_OVERRIDE>\"; } >$SCRATCH/seen"
  MODE=no-mistakes ship "$ID" "$probe"
  [[ $(<"$SCRATCH/seen") == $'guarded\nwrapped 1\nkept\n<>' ]]
  mv "$SCRATCH/seen" "$SCRATCH/first"
  rm -r "/tmp/fm-$ID"
  fm-control.sh "$ID" relaunch --note again 3>&-
  fm-task-inbox.sh send "$ID" "$probe"
  eventually is_handled "$ID"
  cmp "$SCRATCH/seen" "$SCRATCH/first"
}

@test "a temporary directory that anyone can write stops a relaunch before the worker is touched" {
  ship "$ID"
  chmod 777 "/tmp/fm-$ID"
  refuses 1 'can be written by anyone' fm-control.sh "$ID" relaunch --note again
  is_running "$(worker_pid "$ID")"
}

@test "--lock-preheld needs the parent's lock, and --stall-record an ended agent that still owes that record" {
  ship "$ID"
  relaunch=(fm-control.sh "$ID" relaunch --note again --lock-preheld --stall-record 001.msg)
  run -1 "${relaunch[@]}"
  [[ $output == *'does not hold the control lock'* ]]
  run -3 holding ".control-$ID.lock" "${relaunch[@]}"
  fm-task-inbox.sh send "$ID" --no-ring hello
  run -1 holding ".control-$ID.lock" "${relaunch[@]}"
  run -1 fm-control.sh "$ID" relaunch --note again --backend herdr
  [[ $(starts "$ID") == 1 && $(notes "$ID") == 0 ]]
  tmux kill-window -t "$(pane "$ID")"
  eventually field_is "$ID" .agent missing
  run -0 holding ".control-$ID.lock" "${relaunch[@]}" --backend tmux 3>&-
  eventually is_handled "$ID"
}

@test "fm-stall-recovery.sh recovers a dead worker with its work, and escalates on a live one" {
  ship "$ID"
  make_work "$ID"
  before=$(work_digest "$ID")
  waiting=$(fm-task-inbox.sh send "$ID" --no-ring hello)
  [[ $(fm-stall-recovery.sh "$ID" "$waiting" ladder-exhausted) == 'verdict=escalate detail='* ]]
  kill -KILL "$(worker_pid "$ID")"
  next_mood "$ID" ignore-inbox
  is_deferred() { [[ $(fm-stall-recovery.sh "$ID" "$waiting" endpoint-unavailable 3>&-) == 'verdict=deferred '* ]]; }
  eventually is_deferred
  [[ $(starts "$ID") == 2 && $(work_digest "$ID") == "$before" ]]
  fm-task-inbox.sh ack "$ID" 1
  [[ $(fm-stall-recovery.sh "$ID" "$waiting" endpoint-unavailable) == 'verdict=recovered '* ]]
  [[ $(fm-stall-recovery.sh absent x y) == 'verdict=escalate detail=no task absent'* ]]
}

@test "the fork's own doorbell rings an agent that we have no row for" {
  record other harness=gemini
  sibling fm-task-inbox-lib.sh 'fm_task_inbox_ring() { echo "$*" >"$FM_HOME/rang"; return 5; }'
  run -0 fm-task-inbox.sh send other hello
  [[ $output == *'another delivery has the pane'* ]]
  [[ $(<"$FM_HOME/rang") == "tmux crew:fm-other $STATE/other.inbox/001.msg fm-other gemini  " ]]
}

@test "control is the fork's own until a model switch is reconciled" {
  record own harness=omp
  mkdir "$STATE/own.omp-doorbell-ready.requests"
  touch "$STATE/own.omp-doorbell-ready.requests/model-switch.ms-1.ack.json"
  [[ $(fm-control.sh own exit) == 'bash fm-control.sh <own> <exit>' ]]
  mv "$STATE/own.omp-doorbell-ready.requests/model-switch.ms-1.ack.json"{,.folded}
  [[ $(fm-control.sh own exit) == 'already-stopped own '* ]]
}
