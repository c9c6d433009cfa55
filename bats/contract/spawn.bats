#!/usr/bin/env bats
# What FirstMate relies on in fm-spawn.sh. It holds for ours, and for the bash when FM_BIN is a checkout's bin/.
# shellcheck disable=SC2154
load ../helpers/crew
load ../helpers/checkout

setup() { checkout_setup; }

SHIP=(--mode local-only --yolo off)

@test "a ship gets a pool slot at the tip of origin, a record and one result line" {
  git clone -q "$SCRATCH/origin.git" "$SCRATCH/other"
  git -C "$SCRATCH/other" commit -q --allow-empty -m newer
  git -C "$SCRATCH/other" push -q
  brief "$ID" "run: echo \$GOTMPDIR >$SCRATCH/seen"
  run -0 --separate-stderr fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" --model big --effort=high 3>&-
  slot=$HOME/.treehouse/project/1/project
  [[ $output == "spawned $ID harness=claude kind=ship mode=local-only yolo=off window=firstmate:fm-$ID worktree=$slot" ]]
  for line in "endpoint_task_id=$ID" "project=$PROJECT" "tasktmp=/tmp/fm-$ID" model=big effort=high; do
    grep -qx "$line" "$STATE/$ID.meta"
  done
  [[ $(meta "$ID" spawn_gen) =~ ^s[0-9]+\.[0-9]+\.[0-9]+$ && $(meta "$ID" busy_gen) == "$(<"$STATE/$ID.busy-gen")" ]]
  [[ $(git -C "$slot" log -1 --format=%s) == newer && -z $(git -C "$slot" branch --show-current) ]]
  eventually is_idle "$ID"
  grep -qx "/tmp/fm-$ID/gotmp" "$SCRATCH/seen"
  worker_log "$ID" | grep -q '"--model","big","--effort","high".*FIRSTMATE_OP: v1 launch-brief: '
  [[ -e $STATE/$ID.turn-ended && -z $(git -C "$slot" status --porcelain) ]]
}

@test "the base is origin's default branch by any name, and is never a guess" {
  brief "$ID-b"
  brief "$ID-c"
  git -C "$PROJECT" commit -q --allow-empty -m trunk
  git -C "$PROJECT" push -q origin HEAD:trunk
  git -C "$PROJECT" reset -q --hard HEAD~
  git -C "$SCRATCH/origin.git" symbolic-ref HEAD refs/heads/trunk
  ship "$ID"
  [[ $(git -C "$(worktree "$ID")" log -1 --format=%s) == trunk ]]
  git -C "$SCRATCH/origin.git" symbolic-ref HEAD refs/heads/absent
  run -1 fm-spawn.sh "$ID-b" "$PROJECT" claude "${SHIP[@]}" 3>&-
  rm -rf "$SCRATCH/origin.git"
  run -1 fm-spawn.sh "$ID-c" "$PROJECT" claude "${SHIP[@]}" 3>&-
  [[ ! -e $STATE/$ID-b.meta && ! -e $STATE/$ID-c.meta ]]
}

@test "a scout takes the configured agent, finds projects/ in the home, and has no mode" {
  mkdir "$FM_HOME/projects"
  mv "$PROJECT" "$FM_HOME/projects/app"
  configure crew-harness claude
  brief "$ID"
  run -0 --separate-stderr fm-spawn.sh --scout "$ID" projects/app 3>&-
  [[ $output == "spawned $ID harness=claude kind=scout window=firstmate:fm-$ID worktree="* ]]
  [[ $(meta "$ID" project) == "$FM_HOME/projects/app" ]]
  run ! grep -q '^mode=\|^yolo=' "$STATE/$ID.meta"
}

@test "a batch goes on after a pair that fails" {
  brief "$ID-b"
  run -1 --separate-stderr fm-spawn.sh "$ID-a=$PROJECT" "$ID-b=$PROJECT" --harness claude "${SHIP[@]}" 3>&-
  [[ $output == "spawned $ID-b harness=claude "* && $stderr == *"batch: FAILED to spawn $ID-a ($PROJECT)"* ]]
  run -2 fm-spawn.sh "$ID-a=$PROJECT" "$ID-c" --scout
}

@test "a ship must state its delivery, agree with its brief, and follow the dispatch rules" {
  brief "$ID"
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude --yolo off
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude --mode local-only
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude --scout --mode local-only
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude --mode direct-PR --yolo off
  [[ $output == *'the brief says mode=local-only but this spawn passed --mode direct-PR'* ]]
  configure crew-harness claude
  configure crew-dispatch.json '{}'
  run -1 fm-spawn.sh "$ID" "$PROJECT" "${SHIP[@]}"
  [[ $output == *'config/crew-dispatch.json is active'* && ! -e $STATE/$ID.meta ]]
}

@test "a bad id exits 2, a gate agent 3, and a held lock 1" {
  brief "$ID"
  run -2 fm-spawn.sh .hidden "$PROJECT" claude "${SHIP[@]}"
  NO_MISTAKES_GATE='' run -3 fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}"
  run -1 holding ".spawn-$ID.lock" fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}"
  [[ $output == *"error: another spawn is already creating task $ID"* && ! -e $STATE/$ID.meta ]]
}

@test "a relative state directory that is not there is refused, not made" {
  brief "$ID"
  cd "$SCRATCH"
  FM_STATE_OVERRIDE=elsewhere run -1 fm-spawn.sh "$ID" "$PROJECT" claude --scout 3>&-
  [[ $output == *FM_STATE_OVERRIDE*elsewhere* && ! -e elsewhere ]]
  FM_STATE_OVERRIDE=${STATE#"$SCRATCH/"} fm-spawn.sh "$ID" "$PROJECT" claude --scout 3>&-
  [[ -e $STATE/$ID.meta ]]
}

@test "--relaunch needs an ended agent, and the control lock or a parent that holds it" {
  ship "$ID"
  generation=$(meta "$ID" spawn_gen) slot=$(worktree "$ID")
  run -1 fm-spawn.sh "$ID" --relaunch
  fm-control.sh "$ID" exit
  # shellcheck disable=SC2016
  run -1 holding ".control-$ID.lock" sh -c '"$@" || exit' grandparent fm-spawn.sh "$ID" --relaunch
  [[ $output == *"another lifecycle action is already running for task $ID"* ]]
  run -0 --separate-stderr holding ".control-$ID.lock" fm-spawn.sh "$ID" --relaunch --model big 3>&-
  [[ $output == "spawned $ID harness=claude kind=ship mode=local-only yolo=off window=firstmate:fm-$ID worktree=$slot" ]]
  [[ $(meta "$ID" spawn_gen) != "$generation" && $(meta "$ID" model) == big ]]
  eventually is_idle "$ID"
  [[ $(starts "$ID") == 2 ]]
}

# bats test_tags=bash-fault
@test "an agent that ends as it starts is not reported as spawned" {
  next_mood "$ID" crash
  brief "$ID"
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" 3>&-
  [[ ! -e $STATE/$ID.meta ]]
  run ! grep -q leased "$HOME/.treehouse/project/treehouse-state.json"
}

# bats test_tags=bash-fault
@test "a link at /tmp/fm-<id> is refused" {
  brief "$ID"
  mkdir "$SCRATCH/elsewhere"
  ln -s "$SCRATCH/elsewhere" "/tmp/fm-$ID"
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" 3>&-
  [[ -z $(ls "$SCRATCH/elsewhere") ]]
}

# bats test_tags=bash-fault
@test "spawning an id again does not overwrite its record" {
  ship "$ID"
  tmux rename-window -t "$(pane "$ID")" renamed
  before=$(<"$STATE/$ID.meta")
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" 3>&-
  [[ $(<"$STATE/$ID.meta") == "$before" ]]
}

@test "with tracing on a task has one trace of its own, for as long as that session lasts" {
  echo "$$" >"$STATE/.lock"
  echo "$$ on" >"$STATE/.trace-context-effective"
  TRACEPARENT=00-$(printf %032d 1)-$(printf %016d 1)-01
  export TRACEPARENT
  ship "$ID" "run: echo \"\$TRACEPARENT\" >$SCRATCH/seen"
  trace=$(meta "$ID" traceparent)
  [[ $trace =~ ^00-[0-9a-f]{32}-[0-9a-f]{16}-01$ && $trace != "$TRACEPARENT" && $(<"$SCRATCH/seen") == "$trace" ]]
  fm-control.sh "$ID" relaunch --note again 3>&-
  [[ $(grep ^traceparent= "$STATE/$ID.meta") == "traceparent=$trace" ]]
  echo 2 >"$STATE/.lock"
  fm-control.sh "$ID" relaunch --note untraced 3>&-
  eventually is_idle "$ID"
  run ! grep -qz ^TRACEPARENT= "/proc/$(worker_pid "$ID")/environ"
  [[ -z $(meta "$ID" traceparent) ]]
}
