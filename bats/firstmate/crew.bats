#!/usr/bin/env bats
# FirstMate's own scripts beside ours, in a copy of the checkout that FIRSTMATE names.
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout

setup() {
  firstmate_setup
  export FM_POLL=0.3 FM_SIGNAL_GRACE=0.2 FM_ARM_CONFIRM_TIMEOUT=60
  program gh 'case $* in *headRefOid*) printf "%040d\n" 1 ;; *"--json state"*) cat "$FM_HOME/pr-state" ;; *) exit 1 ;; esac'
}

install() { fm-custody install --replace "$CHECKOUT" >/dev/null; }

# supervise_until COMMAND...: checkpoints and drains until it succeeds. The reasons go to $SCRATCH/watch.log.
supervise_until() { PATIENCE=180 eventually supervise_once "$@"; }
supervise_once() {
  fm-watch-checkpoint.sh --seconds 5 >>"$SCRATCH/watch.log" 2>&1 3>&- || true
  drain >>"$SCRATCH/drained"
  "$@"
}

@test "fm-watch-arm starts our watcher, fm-guard trusts it, and fm-wake-drain shows its wake" {
  install
  record "$ID" harness=claude kind=secondmate
  export FM_SUPERVISION_MODEL=persistent
  [[ $(fm-guard.sh 2>&1) == *WATCHER* ]]
  fm-watch-arm.sh >"$SCRATCH/watch.log" 2>&1 3>&- &
  arm=$!
  eventually grep -q '^watcher: started pid=' "$SCRATCH/watch.log"
  [[ $(ps -o args= -p "$(<"$STATE/.watch.lock/pid")") == *"$REPO/bin/fm-watch" && -z $(fm-guard.sh 2>&1) ]]
  echo 'done: ready' >>"$STATE/$ID.status"
  wait "$arm"
  grep -qx "signal: $STATE/$ID.status" "$SCRATCH/watch.log"
  [[ $(drain) == *"$ID.status"* && ! -s $STATE/.wake-queue ]]
  run -124 fm-watch-checkpoint.sh --seconds 2
  [[ ! -e $STATE/.watch.lock ]]
}

@test "fm-send, fm-crew-state, fm-pr-check and fm-teardown work on a task that we spawned and relaunched" {
  install
  ship "$ID"
  mood "$ID" hold-turn
  fm-send.sh "$ID" "run: touch $SCRATCH/steered"
  eventually test -e "$SCRATCH/steered"
  [[ $(fm-crew-state.sh "$ID") == 'state: working · source: pane'* ]]

  echo OPEN >"$FM_HOME/pr-state"
  fm-pr-check.sh "$ID" https://github.com/example/app/pull/1
  fm-control.sh "$ID" relaunch --note again 3>&-
  echo MERGED >"$FM_HOME/pr-state"
  FM_CHECK_INTERVAL=1 supervise_until grep -qx "check: $STATE/$ID.check.sh: merged" "$SCRATCH/watch.log"

  worker=$(worker_pid "$ID")
  fm-teardown.sh "$ID"
  eventually is_gone "$worker"
  [[ ! -e $STATE/$ID.meta && ! -e /tmp/fm-$ID && -z $(pane "$ID") ]]
  run ! grep -q leased "$HOME/.treehouse/project/treehouse-state.json"
  ship "$ID"
}

@test "a worker that the bash spawned before the install is recovered with its work" {
  ship "$ID"
  [[ ! -e $STATE/$ID.launch ]]
  make_work "$ID"
  before=$(work_digest "$ID")
  install
  mood "$ID" swallow
  fm-task-inbox.sh send "$ID" 'run: echo done >result.txt'
  supervise_until disposition_is "$ID" recovered
  [[ $(work_digest "$ID") == "$before" && $(starts "$ID") == 2 && $(live_workers "$ID" | wc -l) == 1 ]]
  grep -qx 'done' "$(worktree "$ID")/result.txt"
}

@test "after an uninstall the bash controls a worker that we spawned" {
  install
  ship "$ID"
  fm-custody uninstall "$CHECKOUT"
  diff -r "$FIRSTMATE/bin" "$CHECKOUT/bin"
  fm-control.sh "$ID" relaunch --note again 3>&-
  eventually is_idle "$ID"
  [[ $(starts "$ID") == 2 && $(live_workers "$ID" | wc -l) == 1 ]]
}

# is_recovered: a wedged worker of task $ID is replaced once, and its work is kept.
is_recovered() {
  eventually field_is "$ID" .turn idle
  make_work "$ID"
  before=$(work_digest "$ID")
  mood "$ID" swallow
  fm-task-inbox.sh send "$ID" 'run: echo done >result.txt'
  supervise_until disposition_is "$ID" recovered
  [[ $(work_digest "$ID") == "$before" && $(starts "$ID") == 2 && $(live_workers "$ID" | wc -l) == 1 ]]
}

# crosses AGENT: the bash spawns it, we recover it, and the bash reads its successor and tears it down.
crosses() {
  lookalike "$1"
  brief "$ID"
  fm-spawn.sh "$ID" "$PROJECT" "$1" --mode local-only --yolo off 3>&-
  install
  is_recovered
  eventually field_is "$ID" .turn idle
  mood "$ID" hold-turn
  fm-send.sh "$ID" 'carry on'
  eventually field_is "$ID" .turn busy
  STANDING=$(fm-crew-state.sh "$ID")
  mood "$ID"
  : >"$SCRATCH/watch.log"
  supervise_until grep -q "^signal: .*$ID.turn-ended" "$SCRATCH/watch.log"
  fm-teardown.sh "$ID" --force
  supervise_until test ! -e "$STATE/$ID.launch"
  run ! compgen -G "$STATE/$ID.*-*"
}

@test "cursor passes from the bash to us and back" {
  crosses cursor
  [[ $STANDING == 'state: working'*cursor-transcript* ]]
}

@test "grok passes from the bash to us and back" {
  crosses grok
  [[ $STANDING == 'state: working'*grok-regex* && -z $(ls "$HOME/.grok/hooks/fm-turn-end.d") ]]
}

@test "kimi passes from the bash to us and back" {
  crosses kimi
  [[ -z $(ls "$HOME/.kimi-code/fm-turn-end.d") ]]
}

@test "muse passes from the bash to us and back" {
  crosses muse
  [[ $STANDING == 'state: working'*muse-session-log* ]]
}

@test "an agent that we have no row for is handed to the bash, which has the last word" {
  install
  brief "$ID"
  run -1 fm-spawn.sh "$ID" "$PROJECT" gemini --scout
  [[ $output == "error: unknown harness 'gemini'; pass a raw launch command"* ]]
}
