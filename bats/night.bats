#!/usr/bin/env bats
# A crew with no instruction waiting, and nobody watching but fm-watch.
load helpers/crew

# rest ID COMMAND: what the worker does in its next turn.
rest() { echo "run: $2" >"$FM_STAND_IN_DIR/$1.rest"; }
finish() { rest "$1" "echo more >more.txt && git add . && git commit -qm More && echo 'done: all of it' >>'$STATE/$1.status'"; }
state_is() { field_is "$1" .verdict.state "$2"; }
alerts() { jq -r '.task + " " + .reason' "$SCRATCH/alerts" 2>/dev/null | sort | paste -sd,; }
alerts_are() { [[ $(alerts) == "$1" ]]; }
prompts() { worker_log "$1" | grep -c 'input "\[automatic\]' || true; }
has_prompts() { [[ $(prompts "$1") == "$2" ]]; }
keep_alerts() { configure notify "cat >>'$SCRATCH/alerts'"; }
passes() { for _ in 1 2 3; do fm-watch --once; done; }

@test "a killed worker is relaunched at once, finishes, and the one alert says so" {
  keep_alerts
  spawn a
  make_work a
  finish a
  FM_TASK_INBOX_GRACE_SECS=600 watch
  kill -KILL "$(worker_pid a)"
  eventually alerts_are 'a task-done'
  field_is a '[.verdict.state, .disposition, .reason, .incident.kind, .budget.used] | join(" ")' 'done recovered work-resumed crashed 1'
  grep -q 'approves nothing' "$FM_HOME/data/a/brief.md"
}

@test "a worker that a person ended stays so, until an instruction comes" {
  keep_alerts
  for id in quit term closed exited; do spawn "$id"; done
  tmux send-keys -t "$(pane quit)" /exit Enter
  kill -TERM "$(worker_pid term)"
  tmux kill-pane -t "$(pane closed)"
  fm-control exited exit
  for id in quit term closed exited; do eventually state_is "$id" stopped; done
  FM_NUDGE_SECS=0 passes
  for id in quit term closed exited; do [[ $(starts "$id") == 1 ]]; done
  alerts_are ''
  fm-task-inbox send term 'run: echo yes >answer.txt'
  FM_TASK_INBOX_GRACE_SECS=600 fm-watch --once
  eventually is_handled term
}

@test "a worker that just stops is nudged three times, also from cron, and then needs a person once" {
  keep_alerts
  spawn a
  export FM_NUDGE_SECS=0.1
  nudge() { fm-watch --once && alerts_are 'a worker-quiet'; }
  eventually nudge
  passes
  has_prompts a 3
  alerts_are 'a worker-quiet'
  state_is a needs-you
  [[ $(starts a) == 1 ]]
}

@test "a draft is never typed over, and its task says why it needs a person" {
  spawn a
  tmux send-keys -t "$(pane a)" 'half a thought'
  FM_NUDGE_SECS=0.1 watch
  eventually field_is a '.verdict.why | test("draft")' true
  has_prompts a 0
  [[ $(screen a) == *'half a thought'* ]]
}

@test "an outage costs no attempt, and the task goes on when it ends" {
  spawn a
  mood a outage
  tmux send-keys -t "$(pane a)" 'go on' Enter
  FM_PROVIDER_RETRY_SECS=0.2 watch
  has_tried_twice() { (($(prompts a) >= 2)); }
  eventually has_tried_twice
  finish a
  mood a
  eventually state_is a 'done'
  field_is a .budget.used 0
}

@test "a question is read as it was meant, is not hidden by a later line, and is not nudged" {
  keep_alerts
  spawn a
  printf '%s\r\n' '**needs-decision:** drop the table?' '- it has 3 rows' 'working: on the rest' >>"$STATE/a.status"
  FM_NUDGE_SECS=0 passes
  eventually alerts_are 'a worker-asks'
  field_is a .verdict.why '**needs-decision:** drop the table? - it has 3 rows'
  has_prompts a 0
  fm-task-inbox send a 'No.'
  [[ $(field a .verdict.why) != *'drop the table'* ]]
}

@test "done with uncommitted work or an empty branch gets one prompt, and is then shown for what it is" {
  keep_alerts
  spawn dirty "run: echo x >left.txt; echo 'done: honest' >>'$STATE/dirty.status'"
  spawn empty "run: echo 'done: honest' >>'$STATE/empty.status'"
  watch
  eventually alerts_are 'dirty work-untidy,empty work-untidy'
  field_is dirty .verdict.why 'done: honest; but the worktree has 1 uncommitted file'
  field_is empty .verdict.why 'done: honest; but the branch has no commit of its own'
  has_prompts dirty 1
  has_prompts empty 1
}

@test "when successors keep failing to start, the rest of the crew keeps its attempts, and one alert says why" {
  keep_alerts
  crew=(a b c d e f g h)
  for id in "${crew[@]}"; do
    spawn "$id"
    next_mood "$id" crash
  done
  for id in "${crew[@]}"; do kill -KILL "$(worker_pid "$id")"; done
  watch
  all_need_you() { [[ $(fm-custody status --json | jq -c '[.sites[0].fleet.tasks[].state] | unique') == '["needs-you"]' ]]; }
  eventually all_need_you
  (($(fm-custody status --json | jq '[.sites[0].fleet.tasks[].worker.budget.used] | add') <= 6))
  has_told() { [[ $(alerts) == *crew-failing* ]]; }
  eventually has_told
  [[ $(grep -c crew-failing "$SCRATCH/alerts") == 1 ]]
}

@test "with recovery off or observing, nothing is typed or started, and the task needs a person" {
  spawn idle
  spawn dead
  configure auto-recovery off
  kill -KILL "$(worker_pid dead)"
  export FM_NUDGE_SECS=0.1
  watch
  for mode in off observe; do
    configure auto-recovery "$mode"
    eventually state_is idle needs-you
    eventually state_is dead needs-you
  done
  has_prompts idle 0
  [[ $(starts dead) == 1 ]]
}

@test "a word in the pane answers the questions before it for good, and none that comes after" {
  spawn a
  say() { printf '%s\n' "$@" >>"$STATE/a.status"; }
  has_noted() { fm-watch --once && test -f "$STATE/a.recovery/talk.json"; }
  say 'needs-decision: drop the table?'
  tmux send-keys -t "$(pane a)" 'No, keep it.' Enter
  eventually has_noted
  say 'working: keeping it'
  field_is a .verdict.why 'its turn has ended with the task unfinished'

  say 'needs-decision: and the index?' 'working: on the rest'
  field_is a .verdict.why 'needs-decision: and the index?'

  noted=$(<"$STATE/a.recovery/talk.json")
  is_noted_anew() { tmux send-keys -t "$(pane a)" 'No, keep it.' Enter && has_noted && [[ $(<"$STATE/a.recovery/talk.json") != "$noted" ]]; }
  eventually is_noted_anew
  say 'working: keeping that too'
  fm-control a relaunch
  eventually is_idle a
  field_is a .verdict.why 'its turn has ended with the task unfinished'
}
