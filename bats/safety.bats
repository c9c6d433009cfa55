#!/usr/bin/env bats
# Recovery among rivals, crashes and failing disks.
# shellcheck disable=SC2016  # shell text is passed on, to be expanded where it runs
load helpers/crew

is_recovered_once() {
  eventually disposition_is a recovered
  eventually eval '[[ $(wakes recovery:a) != 0 ]]'
  [[ $(field a '[.budget.used, .pending] | tojson') == '[1,[]]' ]]
  [[ $(starts a) == 2 && $(live_workers a | wc -l) == 1 && $(notes a) == 1 && $(wakes recovery:a) == 1 ]]
}

need_namespace() { unshare -rm true || skip 'this system allows no private mount namespace'; }

@test "twenty recover calls and three watchers, on a stale lock, cause one effect" {
  spawn a
  make_work a
  before=$(work_digest a)
  stall a
  mkdir "$STATE/.control-a.lock.owner.dead"
  echo "$WATCHER" >"$STATE/.control-a.lock.owner.dead/pid"
  ln -s "$STATE/.control-a.lock.owner.dead" "$STATE/.control-a.lock"

  callers=()
  for n in {1..20}; do
    fm-control a recover --json >"$SCRATCH/call.$n" 2>&1 3>&- &
    callers+=($!)
  done
  watch
  watch
  watch
  for pid in "${callers[@]}"; do wait "$pid" || (($? == 75)); done

  is_recovered_once
  [[ $(work_digest a) == "$before" ]]
  [[ $(find "$STATE/a.recovery/incidents" -name '*.json' | wc -l) == 1 ]]
  [[ $(find "$STATE/a.recovery/transactions" -name '*.json' | wc -l) == 1 ]]
}

@test "a suspended recovery keeps its lock however old, and finishes when it is resumed" {
  spawn a
  stall a
  in_phase quiesced 'kill -STOP $PPID'
  fm-control a recover --wait 3>&- &
  holder=$!
  eventually eval "[[ \$(ps -o stat= -p $holder) == T* ]]"
  touch -h -t 200001010000 "$STATE"/.*-a.lock*

  run -75 fm-control a recover --json
  [[ $(jq -r .reason <<<"$output") == task-locked ]]
  run -1 fm-control a relaunch --note rival
  [[ $(starts a) == 1 ]]
  kill -CONT "$holder"
  wait "$holder"
  is_recovered_once
}

@test "a worker left frozen by a crash is thawed by the next pass, and has lost no input" {
  spawn a
  stall a
  old=$(worker_pid a)
  in_phase quiesced 'kill -KILL $PPID'
  run -137 fm-control a recover
  is_frozen a
  tmux send-keys -t "$(pane a)" 'typed while frozen' Enter

  configure auto-recovery off
  run -0 fm-control a recover --json
  [[ $(jq -c '[.disposition, .budget.used, .attempts[0].outcome]' <<<"$output") == '["cancelled",0,"released"]' ]]
  eventually grep -qx 'input "typed while frozen"' "$FM_STAND_IN_DIR/a.log"
  [[ $(live_workers a) == "$old" && $(notes a) == 0 ]]
}

@test "a recovery killed in the stop, after publication and after the launch is one transaction" {
  spawn a
  stall a
  in_phase stopping 'kill -KILL $PPID'
  run -137 fm-control a recover
  tx=$(field a '.attempts[0].tx')
  in_phase published 'kill -KILL $PPID'
  run -137 fm-control a recover
  [[ $(meta a control_relaunch_tx) == "$tx" && $(starts a) == 1 ]]
  intercept tmux "[[ \$* != *respawn-pane* ]] || ! mkdir '$SCRATCH/opened' 2>/dev/null || kill -KILL \$PPID"
  run -137 fm-control a recover

  recovers
  is_recovered_once
  field_is a '.attempts[0].tx' "$tx"
}

@test "a full disk stops a recovery before its effect, and leaves nobody frozen" {
  need_namespace
  on_small_disk() {
    mkdir -p "$STATE"
    mount -t tmpfs -o size=2m tmpfs "$STATE"
    spawn a
    make_work a
    before=$(work_digest a) old=$(worker_pid a)
    stall a
    is_unharmed() { [[ $(ps -o stat= -p "$old") == [RS]* && $(starts a) == 1 && $(notes a) == 0 ]]; }
    fails() { if fm-control a recover 2>"$SCRATCH/error"; then false; else grep -i 'space' "$SCRATCH/error"; fi; }

    cat /dev/zero >"$STATE/ballast" || true
    fails
    is_unharmed
    rm "$STATE/ballast"
    in_phase quiesced "cat /dev/zero >'$STATE/ballast'"
    fails
    is_unharmed
    rm "$STATE/ballast"
    recovers
    is_recovered_once
    [[ $(work_digest a) == "$before" ]]
  }
  { declare -p SCRATCH STATE PROJECT; declare -f; } >"$SCRATCH/scenario"
  echo on_small_disk >>"$SCRATCH/scenario"
  unshare -rm bash -e "$SCRATCH/scenario" 3>&-
}

@test "a read-only state directory changes nothing, and status still answers" {
  need_namespace
  spawn a
  stall a
  read_only() { unshare -rm sh -c 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"' "$STATE" "$@"; }
  refuses 1 'read-only' read_only fm-control a recover
  refuses 1 'read-only' read_only fm-control a relaunch --note again
  read_only fm-control a status
  run ! is_frozen a
  recovers
}

@test "a damaged ledger counts as spent, and is left as it is" {
  spawn a
  stall a
  printf '{"version":1,"attem' | tee "$SCRATCH/damaged" >"$STATE/a.recovery/ledger.json"
  run -4 fm-control a recover --json
  [[ $(jq -c '[.reason, .budget.used]' <<<"$output") == '["ledger-damaged",2]' && $(starts a) == 1 ]]
  cmp "$SCRATCH/damaged" "$STATE/a.recovery/ledger.json"
}

@test "a worker that our launcher did not start is checked without a freeze, and recovered" {
  spawn a
  kill -KILL "$(worker_pid a)"
  eventually field_is a .agent dead
  eventually eval 'screen a | grep -q "The agent has ended"'
  rm "$STATE"/a.launch/{worker.json,*.sh*} "$STATE/a.busy-state" "$FM_STAND_IN_DIR/a.log"
  command="FM_TASK_ID=a FM_TASK_INBOX=$STATE/a.inbox claude --settings $STATE/a.launch/claude-settings.json Wait."
  tmux send-keys -t "$(pane a)" "$command" Enter
  eventually is_idle a
  stall a
  in_phase quiesced "ps -o stat= -p $(worker_pid a)"

  recovers
  grep -q '^[RS]' "$SCRATCH/once.quiesced/log"
  grep -q 'checked without a freeze' "$(field a .evidence)"
}

@test "recovery works in a path with spaces, quotes and accents under LANG=C" {
  crew_teardown
  crew_setup "it's \"né\" \$(x)"
  spawn a
  stall a
  recovers
}
