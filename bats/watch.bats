#!/usr/bin/env bats
# fm-watch in a home that stands alone, with stand-in workers on real tmux.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers/crew

# With the poll and the grace an hour away, only file events can explain a wake.
events_only() { export FM_POLL=3600 FM_SIGNAL_GRACE=3600; }
has_said() { grep -q -- "$1" "$SCRATCH/watch.log"; }
times_said() { grep -c -- "$1" "$SCRATCH/watch.log" || true; }

# block: a blocking watcher in the background, once the first turn's end has been dealt with and its first poll is over.
block() {
  # A second ring would be a second turn.
  export FM_TASK_INBOX_GRACE_SECS=3600
  eventually test -e "$STATE/a.turn-ended"
  fm-watch --once >/dev/null
  rm -f "$STATE/.wake-queue" "$STATE/.last-check"
  fm-watch >"$SCRATCH/watch.log" 2>&1 3>&- &
  WATCHER=$!
  eventually test -e "$STATE/.last-check"
}
woken() { eventually is_gone "$WATCHER" && wait "$WATCHER" && output=$(cat "$SCRATCH/watch.log"); }

# Lets a running watcher get through two more polls.
two_polls() {
  for _ in 1 2 3; do rm -f "$STATE/.last-watcher-beat"; eventually test -e "$STATE/.last-watcher-beat"; done
}

@test "a done line wakes as soon as its turn ends, and only once" {
  events_only
  spawn a
  block
  mood a hold-turn
  fm-task-inbox send a "run: git commit -q --allow-empty -m Ship && echo 'done: shipped' >>'$STATE/a.status'"
  eventually is_handled a
  is_running "$WATCHER"
  mood a
  woken
  [[ $output == "signal: $STATE/a.status $STATE/a.turn-ended" ]]
  run -0 fm-watch --once
  [[ -z $output ]]
}

@test "a busy worker that is killed is reported at once, and only once" {
  events_only
  spawn a
  mood a hold-turn
  fm-task-inbox send a 'Keep going.'
  eventually is_handled a
  block
  kill -KILL "$(worker_pid a)"
  woken
  [[ $output == "stale: $(meta a window) (the agent has exited with status 137; "* ]]
  for _ in 1 2 3; do FM_POLL=0 fm-watch --once; done
  [[ $(wakes 'has exited') == 1 ]]
}

@test "a closed window is reported, and its neighbour is not" {
  spawn a
  spawn b
  echo 'done: x' >>"$STATE/b.status"
  FM_POLL=0.2 watch
  eventually has_said b.status
  tmux kill-pane -t "$(pane a)"
  eventually has_said "stale: $(meta a window) (the .*its work is untouched"
  two_polls
  [[ $(times_said 'its work is untouched') == 1 && $(times_said "stale: $(meta b window)") == 0 ]]
}

@test "a worker that was relaunched or told to exit has not died" {
  spawn a
  FM_POLL=0.1 watch
  fm-control a relaunch --note 'Carry on.' 3>&-
  fm-control a exit
  two_polls
  [[ $(times_said 'has exited') == 0 && $(times_said 'is gone') == 0 ]]
}

@test "a follower rings, recovers a wedged worker and says so, on events and timers alone" {
  events_only
  spawn a
  mood a swallow
  watch --json
  eventually test -e "$STATE/.last-check"
  fm-task-inbox send a 'run: echo done >result.txt'
  eventually has_said '"key":"recovery:a"'
  disposition_is a recovered
  [[ $(starts a) == 2 && $(jq -s 'map(select(.kind == "stale")) | length' "$SCRATCH/watch.log") == 0 ]]
}

@test "a blocking watcher starts a dead worker's recovery before it ends, and the next one tells how that went" {
  spawn a
  block
  kill "$WATCHER"
  eventually is_gone "$WATCHER"
  kill -KILL "$(worker_pid a)"
  eventually field_is a .agent dead
  FM_TASK_INBOX_GRACE_SECS=0 fm-task-inbox send a --no-ring 'run: echo done >result.txt'
  FM_TASK_INBOX_GRACE_SECS=0 run -0 fm-watch 3>&-
  [[ $output == stale:*'the agent has exited'* ]]
  eventually is_handled a
  for _ in 1 2 3 4; do
    run -0 timeout 60 fm-watch 3>&-
    [[ $output != check:* ]] || break
  done
  [[ $output == check:*recovered* ]]
}

@test "--once waits until the successor that it asked for is bound" {
  spawn a
  stall a
  run -0 fm-watch --once 3>&-
  [[ $(live_workers a) == "$(worker_pid a)" && $(starts a) == 2 && ! -L $STATE/.watch.lock ]]
}

@test "running fm-watch again says nothing that has been said" {
  mkdir -p "$STATE"
  echo 'done: one' >>"$STATE/a.status"
  export FM_SIGNAL_GRACE=0
  run -0 fm-watch
  watch
  eventually test -L "$STATE/.watch.lock"
  kill -KILL "$WATCHER"
  eventually is_gone "$WATCHER"
  echo 'done: two' >>"$STATE/b.status"
  run -0 fm-watch
  [[ $output == "signal: $STATE/b.status" && ! -s $SCRATCH/watch.log ]]
}

@test "beside a running watcher, --once is silent and --follow is refused" {
  watch
  eventually test -e "$STATE/.last-check"
  run -0 fm-watch --once
  [[ -z $output ]]
  run -75 fm-watch --follow
  [[ $output == *"already running pid $WATCHER"* ]]
  kill "$WATCHER"
  eventually is_gone "$WATCHER"
  [[ ! -L $STATE/.watch.lock ]]
}

@test "a tmux that fails is no death: the cause is shown and nothing is launched" {
  spawn a
  fm-task-inbox send a --no-ring 'Wait.'
  mkdir "$SCRATCH/broken"
  printf '#!/bin/sh\necho rubbish\n' >"$SCRATCH/broken/tmux"
  chmod +x "$SCRATCH/broken/tmux"
  PATH="$SCRATCH/broken:$PATH" FM_POLL=0.1 watch
  eventually has_said 'warning: cannot watch the panes: tmux listed "rubbish"'
  two_polls
  [[ $(times_said 'its work is untouched') == 0 && $(starts a) == 1 ]]
}

@test "trouble with one task of a calm crew is not forgotten while it lasts" {
  for id in a b c d e f; do spawn "$id" "Wait, $id."; done
  mkdir -p "$STATE/f.recovery"
  echo damaged >"$STATE/f.recovery/standing.json"
  FM_POLL=0.1 watch
  eventually has_said 'warning: cannot watch the verdict on f'
  for _ in {1..8}; do two_polls; done
  [[ $(times_said 'warning: cannot watch the verdict on f') == 1 ]]
  touch -d '2 minutes ago' "$STATE/.trouble-the-verdict-on-f"
  eventually has_said 'check: cannot watch the verdict on f'
}

@test "a damaged record is named, and a CRLF one beside it still shows its dead worker" {
  spawn b
  printf '\0' >"$STATE/a.meta"
  sed -i 's/$/\r/' "$STATE/b.meta"
  kill -KILL "$(worker_pid b)"
  eventually test -e "$STATE/b.exited"
  run -0 --separate-stderr fm-watch --once
  [[ $output == *'fm-b (the agent has exited'* && $stderr == "warning: cannot watch task a: $STATE/a.meta is damaged"* ]]
}

@test "control characters in a wake are shown, not obeyed" {
  mkdir -p "$STATE"
  printf '1\t1\tcheck\tk\tcheck: \033]0;title\a\n' >"$STATE/.wake-queue"
  run -0 fm-watch
  [[ $output == 'check: \u001b]0;title\u0007' ]]
}

@test "bad usage is refused in one line" {
  mkdir -p "$STATE"
  refuses 2 'not both' fm-watch --once --follow
  refuses 2 'usage: fm-watch' fm-watch a
  FM_CAPTAIN_RE='(' refuses 2 FM_CAPTAIN_RE fm-watch
  FM_HOME='' run -2 fm-watch
}

@test "a follower goes on watching while a check runs, and then says what it printed" {
  spawn a
  echo "touch '$SCRATCH/started'; until [ -e '$SCRATCH/go' ]; do sleep 0.1; done; echo deployed" >"$STATE/site.check.sh"
  printf 'fm-custom-check-v1\n%s\n' "$(sha256sum <"$STATE/site.check.sh" | cut -d' ' -f1)" >"$STATE/site.check-trust"
  chmod 700 "$STATE/site.check.sh"
  chmod 600 "$STATE/site.check-trust"
  FM_CHECK_TIMEOUT=600 watch
  eventually test -e "$SCRATCH/started"
  echo 'done: all of it' >>"$STATE/a.status"
  eventually has_said a.status
  touch "$SCRATCH/go"
  eventually has_said 'site.check.sh: deployed'
  two_polls
  [[ $(times_said deployed) == 1 ]]
}
