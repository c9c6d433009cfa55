#!/usr/bin/env bats
# What FirstMate's scripts rely on in a watcher. It holds for ours, and for the bash when FM_BIN is a checkout's bin/.
# shellcheck disable=SC2030,SC2031,SC2154

load ../helpers/crew

setup() {
  crew_setup
  mkdir -p "$STATE"
  if [[ -x $FM_BIN/fm-watch.sh ]]; then
    WATCH=$FM_BIN/fm-watch.sh WATCHER_PATH=$WATCH
  else
    export FM_CUSTODY_CHECKOUT=$SCRATCH/checkout
    mkdir -p "$FM_CUSTODY_CHECKOUT/bin"
    echo '#!/bin/bash' | tee "$FM_CUSTODY_CHECKOUT"/bin/fm-{watch,spawn,control}.sh >/dev/null
    fm-custody install --replace "$FM_CUSTODY_CHECKOUT" >/dev/null
    WATCH=$FM_BIN/fm-watch WATCHER_PATH=$FM_CUSTODY_CHECKOUT/bin/fm-watch.sh
  fi
  export FM_POLL=0.2 FM_SIGNAL_GRACE=0.2 FM_CREW_STATE_BIN=$SCRATCH/bin/crew-state
  printf '#!/bin/sh\ncat "%s/crew-state"\n' "$SCRATCH" >"$FM_CREW_STATE_BIN"
  chmod +x "$FM_CREW_STATE_BIN"
  crew_is unknown none
}

crew_is() { echo "state: $1 · source: $2 · test" >"$SCRATCH/crew-state"; }
row() { cut -f3- "$STATE/.wake-queue" | sort -u; }
drain() { rm -f "$STATE/.wake-queue" "$STATE/.watcher-down"; }
is_suspended_and_childless() { [[ $(ps -o stat= -p "$WATCHER") == T* ]] && ! pgrep -P "$WATCHER" -r R,S,D; }

# quiet_pane ID: a task whose window never changes.
quiet_pane() {
  tmux new-session -d -s crew -n "fm-$1" 'exec cat' 3>&-
  printf 'window=crew:fm-%s\nworktree=%s\nproject=%s\nharness=claude\nkind=ship\n' "$1" "$PROJECT" "$PROJECT" >"$STATE/$1.meta"
}

# arm: starts a watcher in the background, and waits for its first beat. woken waits for it to end.
arm() {
  rm -f "$STATE/.last-watcher-beat"
  "$WATCH" >"$SCRATCH/watch.out" 2>>"$SCRATCH/watch.log" 3>&- &
  WATCHER=$!
  eventually test -e "$STATE/.last-watcher-beat"
}
woken() {
  eventually is_gone "$WATCHER"
  status=0
  wait "$WATCHER" || status=$?
  output=$(cat "$SCRATCH/watch.out")
}
wake() { arm && woken && ((status == 0)); }

register_check() {
  printf '#!/usr/bin/env bash\n%s\n' "$2" >"$STATE/$1.check.sh"
  printf 'fm-custom-check-v1\n%s\n' "$(sha256sum <"$STATE/$1.check.sh" | cut -d' ' -f1)" >"$STATE/$1.check-trust"
  chmod 700 "$STATE/$1.check.sh"
  chmod 600 "$STATE/$1.check-trust"
}

@test "a done line is queued, printed, marked as seen and logged as delivered" {
  arm
  echo 'done: all green' >>"$STATE/a.status"
  woken
  [[ $status == 0 && $output == "signal: $STATE/a.status" ]]
  [[ $(row) == "signal"$'\t'"a.status"$'\t'"$output" ]]
  [[ $(cat "$STATE/.seen-a_status") == $(stat -c %s:%Y "$STATE/a.status") ]]
  [[ $(cat "$STATE/.hb-surfaced-a") == 'done: all green' ]]
  [[ $(cut -f1,3 "$STATE/.watch-deliveries.log") == "$WATCHER"$'\t'"$output" ]]
  [[ $(cat "$STATE/.watcher-down") == pending:downtime:* && ! -L $STATE/.watch.lock ]]
}

@test "a status line and a turn end make one wake" {
  echo 'done: x' >>"$STATE/a.status"
  touch "$STATE/a.turn-ended"
  wake
  [[ $output == "signal: $STATE/a.status $STATE/a.turn-ended" ]]
}

@test "a routine line is absorbed while the crew works, and surfaces once it has stopped" {
  crew_is working run-step
  arm
  echo 'working: validating' >>"$STATE/a.status"
  eventually grep -q 'absorbed benign signal' "$STATE/.watch-triage.log"
  [[ ! -s $STATE/.wake-queue ]]
  crew_is unknown none
  echo 'working: that was all' >>"$STATE/a.status"
  woken
  [[ $output == "signal: $STATE/a.status" ]]
}

@test "away mode surfaces even a routine line" {
  crew_is working pane
  touch "$STATE/.afk"
  echo 'working: x' >>"$STATE/a.status"
  wake
  [[ $output == "signal: $STATE/a.status" ]]
}

@test "the lock names the watcher as the guards expect, and a second watcher declines" {
  arm
  local identity
  identity="linux-starttime=$(sed 's/.*) //' "/proc/$WATCHER/stat" | cut -d' ' -f20)"
  identity+=" cmdline-hex=$(od -An -v -tx1 "/proc/$WATCHER/cmdline" | tr -d ' \n')"
  [[ $(cd "$STATE/.watch.lock" && cat pid fm-home watcher-path pid-identity) == \
    "$WATCHER"$'\n'"$FM_HOME"$'\n'"$WATCHER_PATH"$'\n'"$identity" ]]
  run -0 "$WATCH"
  [[ $output == "watcher: already running pid $WATCHER" ]]
}

@test "a holder that has stopped beating is an error, and keeps its lock" {
  arm
  kill -STOP "$WATCHER"
  eventually is_suspended_and_childless
  touch -d '-10 minutes' "$STATE/.last-watcher-beat"
  run -1 --separate-stderr "$WATCH"
  [[ $stderr == "watcher: lock held by live pid $WATCHER but heartbeat is stale for "* ]]
  [[ $(cat "$STATE/.watch.lock/pid") == "$WATCHER" ]]
  kill -CONT "$WATCHER"
}

@test "TERM ends a watcher with 1, and the next one tells of the gap" {
  arm
  kill "$WATCHER"
  woken
  [[ $status == 1 && -z $output && ! -L $STATE/.watch.lock ]]
  wake
  [[ $output == 'check: rearm-resurface' && $(cat "$STATE/.watcher-down") == announced:downtime:* ]]
}

@test "a killed watcher's lock is reclaimed, and the gap is told" {
  arm
  kill -KILL "$WATCHER"
  woken
  wake
  [[ $output == 'check: rearm-resurface' ]]
}

@test "a handling successor goes on watching instead of telling of the gap" {
  echo 'pending:downtime:g1' >"$STATE/.watcher-down"
  echo 'done: x' >>"$STATE/a.status"
  FM_WATCH_HANDLING_SUCCESSOR=1 wake
  [[ $output == "signal: $STATE/a.status" ]]
}

@test "a watcher whose lock has gone to another stands down and leaves that lock alone" {
  arm
  mkdir "$STATE/.watch.lock.owner.other"
  echo $$ >"$STATE/.watch.lock.owner.other/pid"
  ln -sfn "$STATE/.watch.lock.owner.other" "$STATE/.watch.lock"
  woken
  [[ $status == 0 && -z $output && $(cat "$STATE/.watch.lock/pid") == "$$" && ! -e $STATE/.watcher-down ]]
}

@test "a pane that stands still is stale, and then a possible wedge" {
  quiet_pane a
  wake
  [[ $output == 'stale: crew:fm-a' && $(row) == "stale"$'\t'"crew:fm-a"$'\t'"$output" ]]
  [[ $(cat "$STATE/.hash-crew_fm-a") == $(printf '' | md5sum | cut -d' ' -f1) ]]
  drain
  FM_STALE_ESCALATE_SECS=1 wake
  [[ $output == 'stale: crew:fm-a (idle '*'s, possible wedge, escalation 1)' ]]
}

@test "a declared wait comes back on the long cadence, not as a wedge" {
  quiet_pane a
  echo 'paused: waiting for a release' >>"$STATE/a.status"
  wake
  drain
  wake
  drain
  [[ $output == 'stale: crew:fm-a' && -e $STATE/.paused-crew_fm-a ]]
  FM_STALE_ESCALATE_SECS=1 FM_PAUSE_RESURFACE_SECS=2 wake
  [[ $output == 'stale: crew:fm-a (paused '*'s, awaiting external - declared pause, '*'confirm the wait still holds)' ]]
}

@test "the heartbeat raises a status that was seen but never surfaced" {
  echo 'failed: x' >>"$STATE/a.status"
  printf %s "$(stat -c %s:%Y "$STATE/a.status")" >"$STATE/.seen-a_status"
  FM_HEARTBEAT=1 wake
  [[ $output == heartbeat && $(row) == $'heartbeat\theartbeat\theartbeat' && $(cat "$STATE/.heartbeat-streak") == 1 ]]
}

@test "a registered check wakes with what it prints" {
  register_check a 'echo deployed'
  wake
  [[ $output == "check: $STATE/a.check.sh: deployed" && $(row) == "check"$'\t'"$STATE/a.check.sh"$'\t'"$output" ]]
}

@test "a check that appears without being registered is not run" {
  FM_CHECK_INTERVAL=1 arm
  echo "touch '$SCRATCH/ran'" >"$STATE/a.check.sh"
  woken
  [[ $output == "check: rejected unauthenticated state checks: $STATE/a.check.sh" && ! -e $SCRATCH/ran ]]
}

@test "a stopped watcher takes its running check with it" {
  register_check a "echo \$\$ >'$SCRATCH/check.pid'; exec sleep 600"
  arm
  eventually test -s "$SCRATCH/check.pid"
  kill "$WATCHER"
  woken
  eventually is_gone "$(cat "$SCRATCH/check.pid")"
  run ! compgen -G "$STATE/.fm-custom-check.*"
}

@test "a reason that could not be printed is a failure, and stays in the queue" {
  mkfifo "$SCRATCH/pipe"
  "$WATCH" >"$SCRATCH/pipe" 2>/dev/null 3>&- &
  WATCHER=$!
  : <"$SCRATCH/pipe"
  touch "$SCRATCH/watch.out"
  echo 'done: x' >>"$STATE/a.status"
  woken
  [[ $status != 0 && $(row) == signal$'\t'a.status* ]]
}

@test "a watcher that cannot record the gap still ends, and leaves its lock as the evidence" {
  FM_WATCH_HANDLING_SUCCESSOR=1 arm
  mkdir "$STATE/.watcher-down"
  kill "$WATCHER"
  woken
  [[ $status == 1 && $(cat "$STATE/.watch.lock/pid") == "$WATCHER" ]]
  grep -q '^watcher: recovery state could not be persisted' "$SCRATCH/watch.log"
}

@test "a process event that could not be printed is printed by the next watcher" {
  printf '1\t1\tcheck\tprocevent:build:1\tcheck: built\n' >"$STATE/.wake-queue"
  "$WATCH" >/dev/full 2>/dev/null 3>&- || true
  run -0 --separate-stderr timeout 60 "$WATCH"
  [[ $output == 'check: process-event result captured: procevent:build:1' ]]
}

@test "a process event that was printed is delivered, even if it cannot be marked as seen" {
  # Its marker's name is as long as a name can be, which leaves no room for a temporary one.
  key=procevent:$(printf %0107d 0):1
  printf '1\t1\tcheck\t%s\tcheck: built\n' "$key" >"$STATE/.wake-queue"
  run -0 --separate-stderr timeout 60 "$WATCH"
  [[ $output == "check: process-event result captured: $key" ]]
  grep -qF "$key" "$STATE/.watch-deliveries.log"
}
