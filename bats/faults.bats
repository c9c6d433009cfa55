#!/usr/bin/env bats
# Faults that users of agent supervisors have met.
# shellcheck disable=SC2016  # shell text is passed on, to be expanded where it runs
load helpers/crew

# preload TEXT: prints the NODE_OPTIONS that run this JavaScript before a command.
preload() { echo "$1" >"$SCRATCH/preload.cjs" && echo "--require $SCRATCH/preload.cjs"; }

@test "a worker that answers after the attempt was reserved is not stopped" {
  spawn a
  stall a
  old=$(worker_pid a)
  in_phase reserved "touch '$SCRATCH/paused'; until [[ -e '$SCRATCH/go' ]]; do sleep 0.1; done"
  fm-control a recover --json >"$SCRATCH/result" 3>&- &
  eventually test -e "$SCRATCH/paused"
  mood a
  tmux send-keys -t "$(pane a)" 'wake up' Enter
  eventually is_handled a
  touch "$SCRATCH/go"
  wait $!
  [[ $(jq -c '[.disposition, .reason, .budget.used, .attempts[0].outcome]' "$SCRATCH/result") == '["cancelled","record-handled",0,"released"]' ]]
  [[ $(live_workers a) == "$old" && $(notes a) == 0 ]]
  run ! is_frozen a
}

@test "a status line written while the worker is frozen cancels the stop" {
  spawn a
  stall a
  in_phase quiesced "echo done: after all >>'$STATE/a.status'"
  # The instruction is still unread, so every check is made afresh, and the cancelled stop has cost nothing.
  recovers
  phases=$(jq -r 'select(.kind == "phase") | .result' "$STATE"/a.recovery/timeline* | xargs)
  [[ $phases == 'reserved quiesced cancelled reserved quiesced stopping stopped published launched bound' ]]
  [[ $(fm-custody log a) == *gate-inputs-changed* && $(field a .budget.used) == 1 ]]
}

@test "a tmux that fails, hangs or prints rubbish stops and launches nothing" {
  for id in a b c; do spawn "$id"; done
  stall a
  for fault in 'echo lost server >&2; exit 1' 'echo rubbish; exit' 'exec sleep 600'; do
    intercept tmux "$fault"
    fm-watch --once 3>&- &
    run -4 fm-control a recover --wait --json
    [[ $(jq -r '[.agent, .reason, .detail] | join(" ")' <<<"$output") == 'unknown agent-unknown tmux '* ]]
    wait $!
  done
  for id in a b c; do [[ $(starts "$id") == 1 && $(live_workers "$id" | wc -l) == 1 ]]; done
  intercept tmux :
  recovers
}

@test "after a reboot a worker is missing, and is recovered once an instruction waits" {
  spawn a
  make_work a
  before=$(work_digest a)
  tmux kill-server
  eventually is_gone "$(worker_pid a)"
  rm -rf "${TMUX_TMPDIR:?}"/*
  field_is a .agent missing
  fm-watch --once
  fm-watch --once
  [[ $(wakes 'stale.*fm-a') == 1 && $(starts a) == 1 ]]
  fm-task-inbox send a 'run: echo done >result.txt'
  eventually field_is a .reason recovery-due
  recovers
  [[ $(work_digest a) == "$before" ]]
}

@test "a worker whose tmux socket was deleted is alive, and gets no twin" {
  spawn a
  rm -rf "${TMUX_TMPDIR:?}"/*
  fm-task-inbox send a hello
  watch
  eventually grep -q 'doorbell could not be rung' "$SCRATCH/watch.log"
  run -0 fm-control a recover --json
  [[ $(jq -c '[.agent, .budget.used]' <<<"$output") == '["alive",0]' && $(starts a) == 1 ]]
}

@test "a clock that jumps makes no incident and fails no attempt" {
  for id in a b c; do spawn "$id"; done
  next_mood b ignore-inbox hold-turn
  stall b
  fm-control b recover
  mood a swallow
  export FM_TASK_INBOX_GRACE_SECS=600
  fm-task-inbox send a hello
  fm-watch --once

  for hours in 8 -1; do
    jumped=$(preload "const { now } = Date; Date.now = () => now() + $hours * 3600e3;")
    for _ in 1 2 3 4; do NODE_OPTIONS=$jumped fm-watch --once; done
    for id in a b; do NODE_OPTIONS=$jumped fm-control "$id" recover; done
    [[ $(field a .incident) == null && $(field b .disposition) == verifying ]]
  done
  mood c swallow
  fm-task-inbox send c 'run: echo done >result.txt'
  NODE_OPTIONS=$jumped FM_TASK_INBOX_GRACE_SECS=0.3 watch
  eventually disposition_is c recovered
}

@test "without a process scan there is no stop, and no launch" {
  spawn a
  stall a
  blind=$(preload "const fs = require('fs'), { readdirSync } = fs;
    fs.readdirSync = (path, ...rest) =>
      readdirSync(path === '/proc' && fs.existsSync('$SCRATCH/blind') ? '/dev/null' : path, ...rest);")
  touch "$SCRATCH/blind"
  declines 4 writers-unknown env NODE_OPTIONS="$blind"

  rm "$SCRATCH/blind"
  in_phase published "touch '$SCRATCH/blind'"
  NODE_OPTIONS=$blind run -4 fm-control a recover --json
  [[ $(jq -r .reason <<<"$output") == no-writer-unknown && $(starts a) == 1 ]]
}

@test "a watcher is recognised whatever ps, the time zone and the locale say" {
  spawn a
  watch
  eventually test -s "$STATE/.watch.lock/pid-identity"
  printf '#!/bin/sh\necho Thu Jan  1 00:00:00 1970\n' >"$SCRATCH/bin/ps"
  chmod +x "$SCRATCH/bin/ps"
  TZ=Asia/Kathmandu LC_ALL=C.UTF-8 run -0 fm-watch
  [[ $output == *"already running pid $WATCHER"* && $(<"$STATE/.watch.lock/pid") == "$WATCHER" ]]
  TZ=Asia/Kathmandu LC_ALL=C.UTF-8 field_is a .agent alive
}

@test "a relaunch killed as it opens the pane starts one worker, with one note and its exact prompt" {
  spawn a
  note="it's \"quoted\" \$(touch $SCRATCH/ran) $(printf 'x%.0s' {1..8000}) end"
  intercept tmux "[[ \$* != *respawn-pane* ]] || ! mkdir '$SCRATCH/opened' 2>/dev/null || kill -KILL \$PPID"
  run -137 fm-control a relaunch --note "$note"
  eventually eval '[[ -z $(pane a) ]]'
  [[ $(starts a) == 1 ]]

  fm-control a relaunch --note "$note"
  [[ $(starts a) == 2 && $(notes a) == 1 && ! -e $SCRATCH/ran ]]
  [[ $(told a) == *"$note"* ]]
  [[ $(worker_log a | grep -c '^input.*/exit') == 1 ]]
}
