#!/usr/bin/env bats
# When a checkout's completion gate may stand in for an instruction.
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout

setup() {
  checkout_setup upstream
  export FM_CUSTODY_CHECKOUT=$CHECKOUT
  sibling fm-crew-state.sh 'state=working
    ! grep -qs ^done: "$FM_HOME/state/$1.status" || state=done
    echo "state: $state · source: status-log · stand-in"'
  ship "$ID"
}

say_done() { echo "done: $1" >>"$STATE/$ID.status"; }
would() { [[ $(fm-control "$ID" recover --dry-run --json | jq -r .reason) == "$1" ]]; }

@test "a completion counts only if it is newer than every instruction, and its wake names what is unread" {
  say_done 'the brief'
  stall "$ID"
  would would-relaunch
  say_done 'the first instruction'
  would completion-passed
  fm-task-inbox send "$ID" --no-ring 'one more thing'
  would would-relaunch
  say_done 'the second'
  run -0 fm-control "$ID" recover --json
  [[ $(jq -c '[.disposition, .reason, .budget.used]' <<<"$output") == '["completed","completion-passed",0]' ]]
  [[ $(starts "$ID") == 1 && $(wakes 'unread: 001.msg, 002.msg') == 1 ]]
}

@test "a completion does not count while any instruction's expected effect is missing" {
  stall "$ID"
  fm-task-inbox send "$ID" --no-ring --expect file:other.txt 'Write other.txt'
  say_done everything
  would would-relaunch
}

@test "a gate that passes after a relaunch is completed, not recovered" {
  next_mood "$ID" ignore-inbox
  stall "$ID"
  fm-control "$ID" recover 3>&-
  eventually is_idle "$ID"
  say_done 'without reading the inbox'
  run -0 fm-control "$ID" recover --json
  [[ $(jq -c '[.disposition, .reason, .pending]' <<<"$output") == '["completed","completion-passed",["001.msg"]]' ]]
  [[ $(starts "$ID") == 2 ]]
}
