#!/usr/bin/env bats
# Signals that lie or fall silent. None may hide a wedge, or get a working agent stopped.
load helpers/crew

spawn_pi() {
  lookalike pi
  fm-spawn a "$PROJECT" pi --brief - <<<Wait. 3>&-
  eventually grep -q 'state=idle .* event=agent-end ' "$STATE/a.busy-state"
}

# is_unknown_until_its_next_turn: the worker is reported and kept, and one signal is enough to be believed again.
is_unknown_until_its_next_turn() {
  field_is a .turn unknown
  stall a
  grep -q 'cannot watch the turns of a: its hooks' "$SCRATCH/watch.log"
  declines 4 no-turn-signal
  mood a
  fm-task-inbox ring a
  eventually is_handled a
  eventually field_is a .turn idle
}

@test "a worker that opens a run and redraws for each doorbell, but calls no model, is recovered" {
  # A doorbell is not sent again while the last still waits for its turn.
  export FM_OMP_DOORBELL_TURN_GRACE_MS=100
  spawn_pi
  make_work a
  before=$(work_digest a)
  mood a no-model
  fm-task-inbox send a 'run: echo done >result.txt'
  watch
  eventually disposition_is a recovered
  (($(worker_log a | grep -c '^no-model') >= 3))
  [[ $(starts a) == 2 && $(live_workers a | wc -l) == 1 ]]
  [[ $(work_digest a) == "$before" && $(<"$(worktree a)/result.txt") == 'done' ]]
}

@test "a receipt for a doorbell restarts the count, though no other signal shows the turn" {
  spawn_pi
  stall a
  field_is a .reason recovery-due
  request=$STATE/a.launch/doorbell-ready.requests/request.001.msg.pending
  mv "$request".* "$request.delivered"
  [[ $(field a .detail) == '0 of 3 doorbells'* ]]
  declines 0 ladder-unspent
}

@test "a worker that reads idle is kept for as long as its screen changes by itself" {
  spawn a
  stall a
  mood a swallow spin
  field_is a .turn idle
  declines 0 worker-active
  mood a swallow
  watch
  eventually disposition_is a recovered
  [[ $(starts a) == 2 ]]
}

@test "a screen that changes after the attempt was reserved cancels the stop" {
  spawn a
  stall a
  in_phase reserved "echo swallow spin >'$FM_STAND_IN_DIR/a.mood'
    until tmux capture-pane -p -t '$(pane a)' | grep -q step; do sleep 0.1; done"
  declines 0 worker-active
  field_is a '.attempts[0].outcome' released
}

@test "a worker whose hooks cannot run is unknown, and they are renewed" {
  spawn a
  rm "$STATE/a.launch/report-turn"
  run -4 fm-custody doctor
  [[ $output == *'the turns of a cannot be followed'* ]]
  is_unknown_until_its_next_turn
}

@test "a worker whose hook could not store a signal is unknown, not idle" {
  spawn a
  journal=$(echo "$STATE"/a.launch/*.signals)
  mv "$journal" "$SCRATCH/journal" && mkdir "$journal"
  mood a hold-turn
  tmux send-keys -t "$(pane a)" "run: touch $SCRATCH/begun" Enter
  eventually test -e "$SCRATCH/begun"
  rmdir "$journal" && mv "$SCRATCH/journal" "$journal"
  [[ ! -s $STATE/a.busy-state && $(field a .turn) != idle ]]
  run -75 fm-custody retire a
  mood a
  eventually field_is a .turn idle
}
