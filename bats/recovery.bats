#!/usr/bin/env bats
load helpers/crew

# A job in its own session, reparented, that ignores TERM and appends to a worktree file.
JOB='run: setsid sh -c '\''trap "" TERM HUP; echo $$ >~/job; while :; do echo old >>order.log; sleep 0.01; done'\'' &'

@test "a wedged worker that ignores TERM and left a detached writer is recovered with every byte intact" {
  spawn a "$JOB"
  make_work a
  before=$(work_digest a) old=$(worker_pid a)
  eventually test -s "$HOME/job"
  # The successor marks the job's file before it does anything else.
  rm "$SCRATCH/bin/claude"
  printf '#!/bin/sh\necho successor >>order.log\nexec "%s" "$@"\n' "$REPO/bin/fm-stand-in" >"$SCRATCH/bin/claude"
  chmod +x "$SCRATCH/bin/claude"
  mood a swallow ignore-term
  fm-task-inbox send a --expect file:result.txt 'run: echo done >result.txt'

  watch
  eventually disposition_is a recovered

  [[ $(field a '[.budget.used, .attempts[0].phase, .attempts[0].outcome, .pending] | tojson') == '[1,"bound","recovered",[]]' ]]
  is_gone "$old"
  is_gone "$(<"$HOME/job")"
  [[ $(live_workers a | wc -l) == 1 && $(starts a) == 2 && $(notes a) == 1 ]]
  [[ $(head -n 1 "$(worktree a)/order.log") == old && $(tail -n 1 "$(worktree a)/order.log") == successor ]]
  [[ $(work_digest a) == "$before" && $(<"$(worktree a)/result.txt") == 'done' ]]
  [[ $(field a '.attempts[0].tx') == "$(meta a control_relaunch_tx)" ]]
  eventually grep -q 'recovery of a recovered' "$SCRATCH/watch.log"
  [[ $(wakes 'recovery:a') == 1 ]]
}

@test "a dead worker with an instruction waiting is recovered" {
  spawn a
  make_work a
  before=$(work_digest a)
  kill -KILL "$(worker_pid a)"
  fm-task-inbox send a 'run: echo done >result.txt'
  watch
  eventually disposition_is a recovered
  [[ $(live_workers a | wc -l) == 1 && $(work_digest a) == "$before" ]]
}

@test "cron alone recovers a wedged worker" {
  spawn a
  mood a swallow
  fm-task-inbox send a 'run: echo done >result.txt'
  eventually eval 'fm-watch --once && disposition_is a recovered'
  [[ $(starts a) == 2 ]]
}

@test "a worker that answers late is left alone" {
  spawn a
  old=$(worker_pid a)
  stall a
  field_is a .reason recovery-due
  mood a ignore-inbox
  fm-task-inbox ring a
  eventually field_is a .reason ladder-unspent
  run -0 fm-control a recover
  mood a
  watch
  eventually is_handled a
  [[ $(field a '[.disposition, .budget.used] | tojson') == '["none",0]' ]]
  [[ $(live_workers a) == "$old" && $(starts a) == 1 && $(notes a) == 0 ]]
}

@test "a successor that wedges again is replaced once more, and then escalated" {
  spawn a
  make_work a
  before=$(work_digest a)
  mood a swallow
  next_mood a swallow
  fm-task-inbox send a 'run: echo done >result.txt'
  watch
  PATIENCE=120 eventually disposition_is a escalated

  run -4 fm-control a recover --json
  [[ $(jq -c '[.reason, .budget.used, .pending, [.attempts[].outcome]]' <<<"$output") == '["budget-exhausted",2,["001.msg"],["failed","failed"]]' ]]
  [[ $(starts a) == 3 && $(live_workers a | wc -l) == 1 && $(notes a) == 2 && $(work_digest a) == "$before" ]]
  eventually grep -q 'recovery of a escalated' "$SCRATCH/watch.log"
  [[ $(wakes 'recovery:a') == 1 && $(grep -c '^blocked' "$STATE/a.status") == 1 ]]
  grep -q 'run: echo done' "$(field a .evidence)"

  next_mood a
  eventually fm-control a relaunch --note 'by hand'
  eventually is_handled a
  eventually disposition_is a cancelled
  field_is a .budget.used 2
}

@test "a busy worker with a frozen screen is not wedged" {
  spawn a
  spawn b
  mood a hold-turn ignore-inbox
  fm-task-inbox send a 'take your time'
  eventually field_is a .turn busy
  # b's whole recovery passes meanwhile, which is longer than a's ladder would take.
  mood b swallow
  fm-task-inbox send b 'run: echo done >result.txt'
  watch
  eventually disposition_is b recovered
  [[ $(field a '[.disposition, .reason, .budget.used] | tojson') == '["none","worker-busy",0]' ]]
  [[ $(starts a) == 1 && $(wakes fm-a) == 0 ]]
}

@test "a worker that declared a wait is reported as waiting, and not replaced" {
  spawn a
  mood a swallow
  fm-task-inbox send a hello
  echo 'paused: waiting for quota' >>"$STATE/a.status"
  watch
  eventually grep -q 'unread firstmate instruction.*the worker is waiting (paused: waiting for quota)' "$SCRATCH/watch.log"
  run -0 fm-control a recover
  [[ $(field a '[.reason, .budget.used] | tojson') == '["declared-wait",0]' && $(starts a) == 1 ]]
}

@test "a pause that is older than the instruction excuses no wedge, but a hold of the captain's does" {
  spawn a
  spawn b
  echo 'paused: waiting for quota' >>"$STATE/a.status"
  echo 'captain-held: until Monday' >>"$STATE/b.status"
  for id in a b; do
    mood "$id" swallow
    fm-task-inbox send "$id" 'run: echo done >result.txt'
  done
  watch
  eventually disposition_is a recovered
  eventually grep -q 'the worker is waiting (captain-held: until Monday)' "$SCRATCH/watch.log"
  [[ $(starts a) == 2 && $(starts b) == 1 && $(field b .reason) == declared-wait ]]
}

@test "a doorbell whose Enter was lost is submitted, not typed again" {
  spawn a
  mood a drop-enter
  fm-task-inbox send a hello
  eventually eval 'screen a | grep -q "Firstmate instruction"'
  FM_TASK_INBOX_GRACE_SECS=3 watch
  eventually is_handled a
  [[ $(worker_log a | grep -c '^input ": Firstmate') == 1 && $(starts a) == 1 ]]
}

@test "a worker ended on purpose stays ended" {
  spawn a
  fm-control a exit
  fm-task-inbox send a hello
  watch
  eventually grep -q 'ended with fm-control exit' "$SCRATCH/watch.log"
  run -0 fm-control a recover
  [[ $(starts a) == 1 ]]
}

@test "a worker ended on purpose is unknown, and is not relaunched, once the record of that is damaged" {
  spawn a
  fm-control a exit
  echo '{' >"$STATE/a.launch/worker.json"
  fm-task-inbox send a hello
  watch
  eventually test -f "$STATE/a.inbox/.escalated"
  run -0 fm-control a recover --json
  [[ $(jq -c '[.agent, .disposition, .reason, .budget.used]' <<<"$output") == '["unknown","none","agent-unknown",0]' ]]
  [[ $(starts a) == 1 && $(<"$STATE/a.launch/worker.json") == '{' ]]
}

@test "the demo recovers its worker and leaves nothing behind" {
  run -0 fm-custody demo
  [[ ${lines[-1]} == recovered ]]
  directory=$(grep -o -m 1 '/tmp/fm-demo-[a-z0-9]*' <<<"$output")
  [[ ! -e $directory ]]
  eventually eval "! grep -qsxz 'HOME=$directory' /proc/[0-9]*/environ"
}
