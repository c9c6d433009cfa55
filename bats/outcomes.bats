#!/usr/bin/env bats
# What counts as recovered, and what recovery tells of it.
# shellcheck disable=SC2016  # shell text is passed on, to be expanded where it runs
load helpers/crew
load helpers/operator

# is_recovered_by EXPECTATION NEAR-MISS EFFECT: shell texts for the worktree, of which only the last will do.
is_recovered_by() {
  stall a --expect "$1" "run: $2"
  run -0 fm-control a recover
  eventually is_handled a
  eventually is_idle a
  run -0 fm-control a recover --json
  [[ $(jq -c '[.disposition, .reason]' <<<"$output") == '["verifying","awaiting-effect"]' ]]
  (cd "$(worktree a)" && eval "$3")
  recovers
}

@test "file: needs that file's content to change" {
  spawn a
  is_recovered_by file:tracked.txt 'touch tracked.txt other.txt' 'echo two >>tracked.txt'
}

@test "status: needs a new line that matches" {
  spawn a
  echo 'working: tests pass' >>"$STATE/a.status"
  is_recovered_by 'status:tests pass$' "echo working: hard >>$STATE/a.status" 'echo working: tests pass >>"$STATE/a.status"'
}

@test "commit needs a new tree, not a restamped commit" {
  spawn a
  is_recovered_by commit 'git commit -q --amend -m again; echo two >>tracked.txt' 'git commit -qam second'
}

@test "cmd: needs the command to succeed in the worktree" {
  spawn a
  is_recovered_by 'cmd:test -s built' 'touch built' 'echo yes >built'
}

@test "an instruction handled with no effect is settled, and never replayed" {
  spawn a
  stall a 'run: touch tracked.txt; git commit -q --amend -m again'
  fm-control a recover
  eventually is_handled a
  eventually is_idle a
  FM_RECOVERY_VERIFY_SECS=0 run -0 fm-control a recover --json
  [[ $(jq -c '[.disposition, .reason]' <<<"$output") == '["settled","no-effect-seen"]' ]]
  fm-control a recover
  [[ $(starts a) == 2 && $(wakes 'recovery of a settled') == 1 ]]
}

@test "an instruction that a turn left as it ended in done is carried out, and so is the next" {
  spawn a
  mood a ignore-inbox hold-turn
  fm-task-inbox send a 'run: echo one >>result.txt'
  eventually field_is a .turn busy
  echo 'done: the brief' >>"$STATE/a.status"
  mood a swallow
  eventually field_is a .turn idle
  fm-task-inbox send a 'run: echo two >>result.txt'
  watch
  eventually disposition_is a recovered
  eventually is_handled a 002
  [[ $(<"$(worktree a)/result.txt") == $'one\ntwo' && $(starts a) == 2 && $(wakes completed) == 0 ]]
}

@test "a successor that files the instruction and writes failed has not recovered, whatever it changed" {
  spawn a
  stall a "run: echo half >result.txt; echo failed: no database >>$STATE/a.status"
  run -0 fm-control a recover --wait --json
  [[ $(jq -c '[.disposition, .reason]' <<<"$output") == '["settled","successor-gave-up"]' ]]
  row_is a .state needs-you
  [[ $(row a .why) == *'failed: no database'* && $(starts a) == 2 && $(wakes 'recovery of a settled') == 1 ]]
}

@test "a successor that writes done, and leaves the instruction and its expected effect, has not recovered" {
  spawn a
  next_mood a ignore-inbox
  stall a --expect file:result.txt 'run: echo done >result.txt'
  fm-control a recover
  eventually is_idle a
  echo 'done: all of it' >>"$STATE/a.status"
  run -0 fm-control a recover --json
  [[ $(jq -c '[.disposition, .reason]' <<<"$output") == '["verifying","awaiting-record"]' ]]
  watch
  eventually disposition_is a escalated
  [[ $(field a '[.reason, .pending] | tojson') == '["successor-ignores-record",["001.msg"]]' ]]
  row_is a .state needs-you
}

@test "a live successor is only verifying, and its turn holds the window open" {
  spawn a
  next_mood a ignore-inbox hold-turn
  stall a
  fm-control a recover
  eventually field_is a .turn busy
  echo 'an effect, with the instruction unhandled' >"$(worktree a)/result.txt"
  FM_RECOVERY_VERIFY_SECS=0 run -0 fm-control a recover --json
  [[ $(jq -c '[.agent, .disposition, .reason]' <<<"$output") == '["alive","verifying","awaiting-record"]' ]]
  FM_RECOVERY_VERIFY_SECS=0 FM_BUSY_TURN_MAX_SECS=0 run -75 fm-control a recover --json
  [[ $(jq -c '[.disposition, .reason]' <<<"$output") == '["retry-eligible","record-unhandled"]' ]]
  # The second attempt needs a wedge of its own.
  run -75 fm-control a recover
  [[ $(starts a) == 2 ]]
}

@test "typed text that starts no turn, and left no record, is never replayed" {
  spawn a
  mood a swallow
  tmux send-keys -t "$(pane a)" /fresh Enter
  eventually grep -q '^input "/fresh"' "$FM_STAND_IN_DIR/a.log"
  fm-watch --once
  run -0 fm-control a recover --json
  [[ $(jq -c '[.disposition, .reason, .incident]' <<<"$output") == '["none","nothing-pending",null]' ]]
  [[ $(starts a) == 1 && $(worker_log a | grep -c /fresh) == 1 ]]
}

@test "--dry-run shows every check and writes nothing" {
  spawn a
  make_work a
  stall a
  touch "$(worktree a)/committed.txt"
  before=$(disk_digest)
  run -0 fm-control a recover --dry-run --json
  [[ $(jq -r .reason <<<"$output") == would-relaunch ]]
  [[ $(jq -c '[.checks[].answer] | unique' <<<"$output") == '["yes"]' ]]
  jq -e '["trigger", "budget", "authority", "binding", "hold", "pipeline", "writers"] - [.checks[].name] == []' <<<"$output"
  is_unchanged "$before"
  [[ $(starts a) == 1 ]]
}

@test "observe records one incident and wakes once, whatever churns, but never acts" {
  spawn a
  stall a
  configure auto-recovery $'Observe \r'
  declines 4 observe-only
  incident=$(field a .incident.id)
  touch "$STATE/a.inbox/001.msg" "$STATE/a.meta"
  fm-task-inbox send a --no-ring 'and another'
  declines 4 observe-only
  [[ $(field a .incident.id) == "$incident" && $(wakes observe-only) == 1 ]]

  configure auto-recovery on
  recovers
  field a '[.incident.id, .attempts[0].id, .attempts[0].snapshot] | join(" ")' | grep -E "^$incident att-\w+ snap-\w+$"
  grep -q '^resolved' "$STATE/a.status"
}

@test "an escalation reports the instruction, the checks, each attempt, the work and the next command" {
  spawn a
  make_work a
  printf 'validation_head=abc\npr=https://example.invalid/pull/1\n' >>"$STATE/a.meta"
  before=$(work_digest a)
  next_mood a crash
  stall a $'Fix the \e[31mlogin.'
  run -75 fm-control a recover
  # The failure after publication is this transaction's.
  [[ $(meta a control_relaunch_tx) == "$(field a '.attempts[0].tx')" ]]
  git -C "$(worktree a)" commit -q --allow-empty --only -m 'a new head'
  watch
  eventually field_is a .reason budget-exhausted
  eventually eval '[[ $(wakes budget-exhausted) == 1 ]]'

  report=$(<"$(field a .evidence)")
  for text in 'Fix the \u001b[31mlogin.' "preserved in $(worktree a)" 'hold: **yes**' 'pipeline: **yes**' \
    'Attempts (2/2 used)' 'the stand-in crashed' '1 staged, 2 modified and 1 untracked' \
    'revalidate: validation_head, pr' "last screen" 'fm-control a relaunch'; do
    [[ $report == *"$text"* ]] || { echo "the report lacks: $text" && false; }
  done
  [[ $report != *rrecoverable* && $(grep -c '^### att-.*: failed' <<<"$report") == 2 ]]
  [[ $(work_digest a | tail -n +2) == "$(tail -n +2 <<<"$before")" && $(tail -n 1 "$STATE/a.meta") == pr=* ]]
}

@test "a missing worktree, agent or backend is escalated with nothing changed" {
  spawn a
  stall a
  mv "$SCRATCH/bin/claude" "$SCRATCH/claude"
  declines 4 harness-missing
  mv "$SCRATCH/claude" "$SCRATCH/bin/claude"
  mv "$(worktree a)" "$SCRATCH/moved"
  declines 4 worktree-missing
  mv "$SCRATCH/moved" "$(worktree a)"
  echo backend=zellij >>"$STATE/a.meta"
  declines 4 unsupported-task
  sed -i '/^backend=/d' "$STATE/a.meta"
  intercept tmux 'exit 9'
  declines 4 agent-unknown
  field_is a '.attempts | length' 0
}

@test "a live worker that gives no turn signal is escalated, never replaced" {
  spawn a
  rm "$STATE/a.busy-state"
  stall a
  declines 4 no-turn-signal
}
