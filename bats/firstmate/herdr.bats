#!/usr/bin/env bats
# FirstMate's own herdr adapter on the real herdr, in a checkout whose scripts we replace.
# shellcheck disable=SC2154
load ../helpers/crew
load ../helpers/checkout
load ../helpers/neighbours

setup() {
  firstmate_setup
  [[ -n ${HERDR:-} ]] || skip 'HERDR does not name a herdr'
  use_herdr
  sed -i "s|/tmp/firstmate-herdr-presentation|$SCRATCH/presentation|" "$CHECKOUT/bin/backends/herdr.sh"
  accept
  configure backend herdr
  ask_herdr workspace.create '{"label":"firstmate"}'
}

@test "their spawn lays out a herdr worker, we recover it in its workspace, and their teardown ends the successor" {
  ship "$ID"
  workspace=$(meta "$ID" herdr_workspace_id) old=$(worker_pid "$ID")
  [[ -f $STATE/$ID.herdr-presentation ]]
  mood "$ID" swallow
  fm-task-inbox.sh send "$ID" --expect "file:$SCRATCH/result" "run: echo done >$SCRATCH/result"
  fm-watch.sh --follow >>"$SCRATCH/watch.log" 2>&1 3>&- &
  disown
  PATIENCE=120 eventually grep -q "recovery of $ID recovered" "$SCRATCH/watch.log"
  is_gone "$old"
  [[ $(live_workers "$ID" | wc -l) == 1 && $(meta "$ID" herdr_workspace_id) == "$workspace" ]]
  fm-teardown.sh "$ID" --force 3>&-
  # Their own tab held the slot, and is left at a shell.
  [[ $(herdr_tabs) == "1 was-fm-$ID" && -z $(live_workers "$ID") ]]
}
