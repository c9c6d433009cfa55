#!/usr/bin/env bats
# Recovery beside a checkout's own scripts: a copy of the one that FIRSTMATE_BESIDE names, or else a stand-in.
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout

setup() {
  crew_setup
  CHECKOUT=$SCRATCH/firstmate
  if [[ -n ${FIRSTMATE_BESIDE:-} ]]; then
    "$REPO/scripts/copy-checkout.sh" "$FIRSTMATE_BESIDE" "$CHECKOUT"
  else
    mkdir "$CHECKOUT" && cp -R "$REPO/bats/helpers/checkout-bin" "$CHECKOUT/bin"
  fi
  # What a fork may add: a step in its spawn, and a setting that restricts its workers.
  sed -i -e '0,/^set -eu/s//&\n[ ! -f "$FM_HOME\/config\/hook" ] || . "$FM_HOME\/config\/hook"/' \
    -e 's/ --dangerously-skip-permissions / --permission-mode $(cat $FM_HOME\/config\/claude-permission-mode) /' "$CHECKOUT/bin/fm-spawn.sh"
  git init -q "$CHECKOUT"
  git -C "$CHECKOUT" add .
  git -C "$CHECKOUT" commit -qm first
  use_checkout
  configure claude-permission-mode auto
  configure spawn-capacity 'mode = off'
  export FM_POLL=0.5 FM_CHECK_INTERVAL=1 FM_SIGNAL_GRACE=0.2 FM_SPAWN_SKIP_PARLAY=1
  tmux new-session -d -s firstmate 3>&-
  tmux set-environment -g FM_HOME "$FM_HOME"
}

only_on_stand_in() { [[ -z ${FIRSTMATE_BESIDE:-} ]] || skip 'it changes the stand-in'; }
install() { [[ $(fm-custody install "$CHECKOUT") == *'mode: beside'* ]]; }
field() { fm-custody.sh control "$1" status --json | jq -r "$2"; }
watcher_is() { [[ $(ps -o args= -p "$(<"$STATE/.watch.lock/pid")") == *"$1" ]]; }
traces() { (cd "$CHECKOUT" && find . -path ./.git -prune -o -type f -exec cksum {} + | sort && cksum .git/config .git/info/*); }

# supervise: arms their watcher again whenever it ends, as a supervisor would. What it prints goes to watch.log.
supervise() {
  SCRATCH=$SCRATCH bash -c "$(declare -f drain)"'
    while :; do
      fm-watch.sh || sleep 0.5
      ! command -v fm-wake-drain.sh >/dev/null || drain
    done' >>"$SCRATCH/watch.log" 2>&1 3>&- &
  disown
}

# wedge: a worker with work of every kind and a detached writer, which ignores an instruction and SIGTERM.
wedge() {
  ship "$ID" "run: setsid sh -c 'echo \$\$ >$SCRATCH/writer; while :; do echo x >>written.log; sleep 0.2; done' &" "$@"
  eventually test -s "$SCRATCH/writer"
  OLD=$(worker_pid "$ID")
  mood "$ID" swallow ignore-term
  fm-custody.sh task-inbox send "$ID" --expect file:result.txt 'run: echo done >result.txt'
}

# rung_out: spends our ladder, and leaves the recovery to the test.
rung_out() {
  configure auto-recovery off
  eventually has_rung_out
  configure auto-recovery on
}
has_rung_out() { fm-watch.sh --once && jq -e .reported "$STATE/$ID.inbox/.ladder.json"; }

hears_of_recovery() {
  PATIENCE=${PATIENCE:-180} eventually grep -q "recovery of $ID recovered" "$SCRATCH/watch.log" ||
    { fm-custody.sh log "$ID"; cat "$STATE/$ID.recovery/relaunch.log"; screen "$ID"; false; }
}

# left_alone REASON: `recover` escalates for that reason, having stopped and spent nothing.
left_alone() {
  run -4 fm-control.sh "$ID" recover --json
  [[ $(jq -r '"\(.reason) \(.budget.used)"' <<<"$output") == "$1 0" ]]
  is_running "$OLD"
}

@test "with only their watcher running, a wedged worker is recovered through their relaunch, and uninstall leaves no trace" {
  before=$(traces)
  install
  configure hook 'echo "$2" >>"$FM_HOME/spawns"'
  wedge
  (cd "$(worktree "$ID")" && echo written.log >>"$(git rev-parse --git-path info/exclude)")
  make_work "$ID"
  work=$(work_digest "$ID")
  printf '%s\n' validation_pass=1 validation_pass=2 pr=https://github.com/example/app/pull/1 >>"$STATE/$ID.meta"
  supervise
  hears_of_recovery

  is_gone "$OLD"
  is_gone "$(<"$SCRATCH/writer")"
  [[ $(starts "$ID") == 2 && $(live_workers "$ID" | wc -l) == 1 && $(notes "$ID") == 1 && $(work_digest "$ID") == "$work" ]]
  [[ $(<"$FM_HOME/spawns") == "$PROJECT"$'\n--relaunch' ]]
  [[ $(worker_log "$ID" | grep -c '^start .*"--permission-mode","auto"') == 2 ]]
  [[ $(tail -n 3 "$STATE/$ID.meta" | cut -c1-17 | xargs) == 'validation_pass=1 validation_pass=2 pr=https://github' ]]
  field_is "$ID" '.attempts[0].to_generation == .generation and .budget.used == 1' true
  grep -q "its transaction $(meta "$ID" control_relaunch_tx)" "$(field "$ID" .evidence)"
  [[ ! -e $STATE/$ID.inbox/.ring-state ]]

  eventually test ! -L "$STATE/.fm-custody-pass.lock"
  fm-custody uninstall "$CHECKOUT"
  [[ $(traces) == "$before" && -z $(find "$STATE" -name '*fm-custody*') && -z $(git -C "$CHECKOUT" status --porcelain) ]]
}

@test "a real fork's own settings take effect: a memory guard, or an account, which no relaunch of ours changes" {
  install
  if [[ -f $CHECKOUT/bin/fm-capacity-lib.sh ]]; then
    configure spawn-capacity 'min_free_memory_mb = 9999999'
    brief "$ID"
    run -1 fm-spawn.sh "$ID" "$PROJECT" claude --mode local-only --yolo off
    [[ $output == *9999999* || $output == *'free memory'* ]]
  elif [[ -f $CHECKOUT/bin/claude-account.sh ]]; then
    sibling claude-account.sh 'echo "$1" >"$HOME/account"; exec claude "${@:2}"'
    wedge --account 2
    [[ $(<"$HOME/account") == 2 ]]
    rung_out
    left_alone setting-unsupported
  else
    skip 'this checkout has neither'
  fi
}

@test "a refusal that can be foreseen stops nothing, and a later one is escalated in their words" {
  install
  wedge
  rung_out
  sibling fm-captain-hold.sh $'case $1 in\n  open) exit 0 ;;\nesac'
  left_alone captain-held
  rm "$CHECKOUT/bin/fm-captain-hold.sh"
  configure hook 'echo "error: the machine is full" >&2; exit 1'
  run -4 fm-control.sh "$ID" recover --json 3>&-
  [[ $(jq -r '"\(.reason) \(.detail)"' <<<"$output") == 'host-refused '*'the machine is full'* && $(starts "$ID") == 1 ]]
}

@test "after a crash of ours, their relaunch is waited for and not called again" {
  install
  wedge
  rung_out
  configure hook "touch $SCRATCH/called; until [ -e $SCRATCH/go ]; do sleep 0.1; done"
  fm-control.sh "$ID" recover >/dev/null 3>&- &
  eventually test -e "$SCRATCH/called"
  run -75 fm-control.sh "$ID" recover
  kill -KILL "$!"
  fm-control.sh "$ID" recover --wait >/dev/null 3>&- &
  touch "$SCRATCH/go"
  wait "$!"
  disposition_is "$ID" recovered
  [[ $(starts "$ID") == 2 && $(notes "$ID") == 1 ]]
  field_is "$ID" .budget.used 1
}

@test "a pull under a running crew puts their scripts back in charge, with one notice and no wake lost" {
  rm "$FM_HOME"/config/*
  sed -i 's/ --permission-mode $(cat [^)]*) / /' "$CHECKOUT/bin/fm-spawn.sh"
  git -C "$CHECKOUT" commit -qam 'no modes yet'
  git clone -q "$CHECKOUT" "$SCRATCH/next"
  echo '# newer' >>"$SCRATCH/next/bin/fm-watch.sh"
  git -C "$SCRATCH/next" commit -qam newer
  fm-custody install --replace "$CHECKOUT"
  wedge
  configure auto-recovery off
  supervise
  eventually watcher_is "$REPO/bin/fm-watch"

  echo 'needs-decision: before' >>"$STATE/early.status"
  git -C "$CHECKOUT" pull -q --ff-only "$SCRATCH/next"
  echo 'needs-decision: after' >>"$STATE/late.status"
  eventually grep -q 'stepped aside' "$SCRATCH/watch.log"
  configure spawn-capacity 'mode = off'
  configure auto-recovery on
  hears_of_recovery
  [[ $(meta "$ID" control_relaunch_tx) != $(field "$ID" '.attempts[0].tx') && $(live_workers "$ID" | wc -l) == 1 ]]
  if [[ -n ${FIRSTMATE_BESIDE:-} ]]; then
    eventually watcher_is fm-watch.sh
    for id in early late; do eventually grep -q $'\tsignal\t'"$id.status" "$SCRATCH/watch.log"; done
  fi
  [[ $(cat "$STATE/.wake-queue" "$SCRATCH/watch.log" | grep $'\tfm-custody-mode\t' | cut -f2 | sort -u | wc -l) == 1 ]]
}

@test "a shim from before there were two modes is renewed by the first watcher that it starts" {
  rm "$FM_HOME"/config/*
  fm-custody install --replace "$CHECKOUT"
  rm "$CHECKOUT"/bin/{fm-custody.sh,.fm-custody/accepted.json}
  echo "FM_CUSTODY_CHECKOUT=$CHECKOUT exec node $REPO/bin/fm-watch" >"$CHECKOUT/bin/.fm-custody/shim.sh"
  record "$ID" harness=claude
  [[ $(fm-watch.sh) == 'check: fm-custody has stepped aside'* && $(wakes 'stepped aside') == 1 ]]
  [[ $(fm-custody install "$CHECKOUT") == 'already installed'* ]]
}

@test "a worker that their exit ended stays ended" {
  install
  ship "$ID"
  fm-control.sh "$ID" exit
  fm-custody.sh task-inbox send "$ID" hello
  eventually has_rung_out
  field_is "$ID" .reason worker-exited
  [[ $(starts "$ID") == 1 ]]
}

@test "in a terminal that only they can read, the worker is found in the process table" {
  only_on_stand_in
  install
  wedge
  echo backend=cmux >>"$STATE/$ID.meta"
  rung_out
  left_alone host-refused
  sed -i s/=cmux/=newer/ "$STATE/$ID.meta"
  fm-control.sh "$ID" recover --wait 3>&-
  disposition_is "$ID" recovered
  is_gone "$OLD"
  is_gone "$(<"$SCRATCH/writer")"
}

@test "their ladder comes first, and their stall hook is held back until ours has the evidence" {
  only_on_stand_in
  sibling fm-task-inbox-lib.sh '. "${BASH_SOURCE[0]%/*}/fm-backend.sh"
    fm_task_inbox_ring() { echo ring >>"$FM_HOME/rings" && fm_backend_send_text_submit "$1" "$2" ": ring"; }'
  sibling fm-stall-recovery.sh 'echo verdict=escalate detail=theirs'
  install
  wedge
  rm "$FM_HOME/rings"
  touch -d '1 hour ago' "$STATE/$ID.inbox/001.msg" "$STATE/$ID.meta"
  fm-watch.sh --once
  [[ ! -e $FM_HOME/rings ]]

  printf '001.msg\t3\t1\n' | tee "$STATE/$ID.inbox/.ring-state" >"$SCRATCH/ring-state"
  echo 'ts=1 id=a trigger=t record=001.msg verdict=deferred detail=relaunch published' >"$STATE/$ID.stall-recovery"
  [[ $(fm-stall-recovery.sh "$ID" "$STATE/$ID.inbox/001.msg" ladder-exhausted 3>&-) == verdict=deferred* ]]
  eventually disposition_is "$ID" recovered
  field_is "$ID" .budget.used 2
  cmp "$STATE/$ID.inbox/.ring-state" "$SCRATCH/ring-state"
  record mate kind=secondmate
  [[ $(fm-stall-recovery.sh mate 001.msg ladder-exhausted) == *theirs ]]
}

@test "a new task of their spawn inherits nothing of ours from an earlier one of that id" {
  install
  mkdir -p "$STATE/$ID".{recovery,inbox}
  echo 'run: touch stale' >"$STATE/$ID.inbox/001.msg"
  ship "$ID"
  [[ ! -e $STATE/$ID.recovery && ! -e $(worktree "$ID")/stale ]]
  test -f "$STATE/archive/$ID".*/inbox/001.msg
}

@test "our check is registered only while an instruction waits, and otherwise their scripts start no Node" {
  only_on_stand_in
  record "$ID" harness=claude
  install
  fm-custody.sh task-inbox send "$ID" --no-ring hello
  mv "$STATE/$ID.inbox/"{001.msg,handled}
  sed -i "s|^fm_node=[^ ]*|fm_node=$SCRATCH/bin/counted|" "$CHECKOUT/bin/.fm-custody/shim.sh"
  program counted 'echo "${*:2}" >>"$HOME/started"'
  said=$(bash "$STATE/fm-custody-recovery.check.sh")
  FM_CHECK_INTERVAL=0.1 run -124 timeout 1 fm-watch.sh
  run -1 fm-control.sh "$ID" relaunch --note again
  [[ -z $said && ! -e $HOME/started && -z $(find "$STATE" -name '*fm-custody*') ]]

  touch "$STATE/$ID.inbox/002.msg"
  fm-watch.sh 3>&- &
  disown
  eventually grep -qx 'beside start' "$HOME/started"
}
