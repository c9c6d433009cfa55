#!/usr/bin/env bats
load helpers/crew

# Gives the script $SCRATCH/bin/mine a row, and starts it as task a.
install_mine() {
  chmod +x "$SCRATCH/bin/mine"
  mkdir -p "$FM_HOME/config/harnesses"
  configure harnesses/mine.json '{ "version": 1, "executable": "mine", "signals": "command", "processName": "^mine$",
    "interruptKeys": ["C-c"], "exitCommand": "/quit", "working": "^working", "composer": { "prompt": "^mine>" } }'
  echo 'Wait.' | fm-spawn a "$PROJECT" mine --brief - 3>&-
  eventually is_idle a
}

@test "an agent of the user's own reports its turns through FM_REPORT_TURN, and is recovered" {
  cat >"$SCRATCH/bin/mine" <<'AGENT'
#!/bin/sh
while :; do
  if [ ! -e "$HOME/wedge.$$" ]; then
    "$FM_REPORT_TURN" busy
    for record in "$FM_TASK_INBOX"/*.msg; do
      [ -f "$record" ] && echo handled >result.txt && mv "$record" "$FM_TASK_INBOX/handled/"
    done
    "$FM_REPORT_TURN" idle stop
  fi
  printf '\033[H\033[2Jmine> '
  read -r _ || exit
done
AGENT
  install_mine
  first=$(jq .agent.pid "$STATE/a.launch/worker.json")
  touch "$HOME/wedge.$first"
  fm-task-inbox send a 'Write result.txt'
  watch
  eventually disposition_is a recovered
  is_gone "$first"
}

@test "an interrupt ends the turn of an agent that fires no hook for it" {
  spawn a
  mood a hold-turn
  fm-task-inbox send a 'run: true'
  eventually is_handled a
  field_is a .turn busy
  fm-control a interrupt
  field_is a .turn idle
}

@test "a turn that only the screen shows keeps a ring from counting, unless the screen is frozen" {
  cat >"$SCRATCH/bin/mine" <<'AGENT'
#!/bin/sh
stty -echo
"$FM_REPORT_TURN" idle stop
printf '\033[H\033[2Jworking\nmine>'
while read -r _; do [ -e "$HOME/frozen" ] || printf '\n\nqueued'; done
AGENT
  install_mine
  touch "$HOME/frozen"
  [[ $(fm-task-inbox send a --json one | jq -r .ring.outcome) == rang ]]
  rm "$HOME/frozen"
  [[ $(fm-task-inbox send a --json two | jq -r .ring.outcome) == behind-turn ]]
}

@test "an agent that is read from its log is recovered from a wedge, but never in a turn" {
  lookalike muse
  next_mood a hold-turn
  echo Wait. | fm-spawn a "$PROJECT" muse --brief - 3>&-
  eventually field_is a .turn busy
  fm-task-inbox send a --no-ring 'run: echo done >result.txt'
  FM_TASK_INBOX_GRACE_SECS=0 fm-watch --once
  [[ $(worker_log a | grep -c ^input) == 1 && ! -e $STATE/a.turn-ended ]]
  next_mood a
  mood a swallow
  watch
  eventually disposition_is a recovered
  eventually grep -q "^signal: $STATE/a.turn-ended" "$SCRATCH/watch.log"
  [[ $(starts a) == 2 && $(live_workers a | wc -l) == 1 ]]
}

@test "a typed brief is finished by the next pass after a kill, and is typed only once" {
  lookalike kimi
  echo Wait. | fm-spawn a "$PROJECT" kimi --brief - 3>&-
  next_mood a drop-enter
  FM_CONTROL_EXIT_RETRIES=1 fm-control a relaunch --note again 3>&- &
  is_drafted() { [[ $(starts a) == 2 && ! -s $FM_STAND_IN_DIR/a.mood && $(screen a) == *'> Read the brief'* ]]; }
  eventually is_drafted
  kill -KILL "$!"
  eventually is_gone "$!"
  fm-control a relaunch --note again 3>&-
  [[ $(starts a) == 2 && $(worker_log a | grep -o 'Read the brief' | wc -l) == 2 ]]
}

@test "hermes needs the fork's bridge" {
  lookalike hermes
  refuses 1 'hermes reports its turns only in' fm-spawn a "$PROJECT" hermes --brief - <<<Wait.
}

@test "a kimi whose log cannot be read is spawned on its screen's evidence, and never replaced alive" {
  lookalike kimi
  next_mood a unreported
  echo Wait. | fm-spawn a "$PROJECT" 'kimi --auto' --brief - 3>&-
  has_logged a '^input "Read the brief at '
  stall a
  declines 4 no-turn-signal
}

@test "a worker is not retired while any of its logs has a turn open" {
  lookalike grok
  next_mood a hold-turn
  echo Wait. | fm-spawn a "$PROJECT" grok --brief - 3>&-
  group=$(echo "$HOME"/.grok/sessions/*)
  mkdir "$group/nested"
  printf '{"type":"turn_%s"}\n' started ended >"$group/nested/events.jsonl"
  touch -d '1 minute' "$group/nested/events.jsonl"
  field_is a .turn unknown
  run -75 fm-custody retire a
}

@test "a killed relaunch is not finished for another raw command" {
  spawn a
  mood a swallow
  FM_CONTROL_EXIT_WAIT=600 fm-control a relaunch --note again --harness 'claude --first' 3>&- &
  eventually grep -qx phase=stopping "$STATE/a.control-relaunch"
  kill -KILL "$!"
  eventually is_gone "$!"
  FM_CONTROL_EXIT_WAIT=0 fm-control a relaunch --note again --harness 'claude --second' 3>&-
  has_logged a --second
  run ! has_logged a --first
}

@test "an interrupt clears the prompt that muse puts back, but not a person's draft" {
  lookalike muse
  next_mood a hold-turn
  echo Wait. | fm-spawn a "$PROJECT" muse --brief - 3>&-
  eventually field_is a .turn busy
  fm-control a interrupt
  shows() { screen a | grep -qx "⟩$1 *"; }
  eventually shows ''
  tmux send-keys -t "$(pane a)" go Enter mine
  eventually shows ' mine'
  fm-control a interrupt
  tmux send-keys -t "$(pane a)" !
  eventually shows ' mine!'
}
