#!/usr/bin/env bats
load helpers/crew

# The project gets an origin whose main is one commit ahead, and a gate that passes.
with_origin() {
  ORIGIN=$SCRATCH/origin
  git clone -q "$PROJECT" "$ORIGIN"
  git -C "$PROJECT" remote add origin "$ORIGIN"
  git -C "$PROJECT" config fm-base-sync.gate true
  git -C "$ORIGIN" commit -q --allow-empty -m moved
}

on_topic() {
  crew_teardown
  crew_setup "it's <b>&"
  with_origin
  cd "$PROJECT" || return
  git switch -qc topic
  echo two >two.txt
  git add .
  git commit -qm two
}

# follow LINE: runs the first command that a next action quotes, as a person would paste it.
follow() { eval "$(cut -d '`' -f 2 <<<"$1")"; }

@test "base-recovery: the next action leads from exhaustion to ready" {
  on_topic
  git config fm-base-sync.gate "git -C $ORIGIN commit -q --allow-empty -m moved"
  run -4 fm-base-sync run
  action=${lines[-1]}
  [[ ${lines[0]} == 'topic needs you: origin/main is 1 commit'* && ${lines[2]} == 'status stopped' && $action == *' (4/4 in episode 0, 4 lifetime synchronizations)' ]]
  run -4 fm-base-sync run --json
  jq -e --arg action "$action" '.next_action == $action and .error.code == "exhausted"' <<<"$output"

  git config fm-base-sync.gate true
  cd /
  run -0 follow "$action"
  [[ ${lines[-1]} == *"exactly $(git -C "$PROJECT" rev-parse HEAD) (1/4 in episode 1, 5 lifetime"* ]]
}

@test "base-recovery: a red gate's next action grants a round, once" {
  on_topic
  git config fm-base-sync.gate "test -e $SCRATCH/green"
  run -4 fm-base-sync run
  action=${lines[-1]}
  run -0 follow "$action"
  touch "$SCRATCH/green"
  run -0 fm-base-sync run
  run -0 follow "$action"
  fm-base-sync status --json | jq -e '.status == "ready" and (.history.grants | length) == 1'
}

@test "base-recovery: status changes nothing, needs no remote, and escapes its page" {
  on_topic
  refuses 3 'has no run yet' fm-base-sync status
  git config fm-base-sync.gate 'false "<script>"'
  run -4 fm-base-sync run
  said=$output before=$(disk_digest)
  rm -rf "$ORIGIN"
  run -0 fm-base-sync -C "$PROJECT" status
  [[ $output == "$said" ]]
  run -0 fm-base-sync status --html
  [[ $output == *'&lt;script&gt;'* && $output != *'<script'* && $output != *'<b>'* ]]
  is_unchanged "$before"
  run -75 fm-base-sync run
}

@test "base-recovery: bad usage exits 2, and a refusal in JSON shows the run too" {
  on_topic
  refuses 2 'as it is' fm-base-sync run --recover-base --base other
  refuses 2 'URL of a pull request' fm-base-sync run --pr 7
  refuses 2 'takes a commit id' fm-base-sync abandon --head HEAD
  refuses 2 'one of 1, 2, 3' fm-base-sync grant-repair --rounds 4
  refuses 2 "not a run record" fm-base-sync import tracked.txt
  refuses 3 'has no run ../x' fm-base-sync status ../x
  run -0 fm-base-sync run
  run -3 --separate-stderr fm-base-sync owner-resume --json
  jq -e '.status == "ready" and .error.code == "wrong-state"' <<<"$output"
}

@test "base-recovery: a worker may follow the base in its own turn, and fm-control shows the counts" {
  spawn a
  with_origin
  field_is a .base_sync null
  fm-task-inbox send a "run: touch new && git add . && git commit -qm new && fm-base-sync run >$SCRATCH/said 2>&1"
  eventually field_is a .base_sync.status ready
  eventually is_handled a 001
  eventually grep -q lifetime "$SCRATCH/said"
  run -0 fm-control a status
  [[ $output == *"$(tail -n 1 "$SCRATCH/said")"* ]]
  [[ $(fm-base-sync status --task a) == "$(fm-base-sync status -C "$(worktree a)")" ]]
}
