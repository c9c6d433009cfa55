#!/usr/bin/env bats
# Each source of custody stops a real recovery, and lets it go on once the obstacle has gone.
load helpers/crew

in_worktree() (cd "$(worktree a)" && "$@")

# Task a, wedged on its own branch of a project that has a no-mistakes gate.
stall_behind_gate() {
  ln -s "$REPO/tests/support/no-mistakes.mjs" "$SCRATCH/bin/no-mistakes"
  (cd "$PROJECT" && no-mistakes init)
  spawn a
  in_worktree git checkout -q -B fm/a
  stall a
}

# after_verdict N TEXT: runs shell text just after no-mistakes has given its Nth verdict.
after_verdict() {
  rm "$SCRATCH/bin/no-mistakes"
  cat >"$SCRATCH/bin/no-mistakes" <<EOF
#!/bin/sh
"$REPO/tests/support/no-mistakes.mjs" "\$@"
code=\$?
[ "\$2" = sync ] && echo >>"$SCRATCH/verdicts" && [ "\$(wc -l <"$SCRATCH/verdicts")" -eq $1 ] && { $2; } >"$SCRATCH/raced" 2>&1
exit \$code
EOF
  chmod +x "$SCRATCH/bin/no-mistakes"
}

@test "a hold defers recovery until its command ends, even if the holder is killed" {
  spawn a
  stall a
  fm-custody hold a -- sh -c "echo \$\$ >$SCRATCH/held; exec sleep 600" 3>&- &
  holder=$!
  eventually test -s "$SCRATCH/held"
  declines 75 custody-held
  kill -KILL "$holder"
  declines 75 custody-held
  kill "$(<"$SCRATCH/held")"
  eventually is_gone "$(<"$SCRATCH/held")"
  recovers
}

@test "no doorbell rings under a hold, and the watcher rings once it ends" {
  spawn a
  fm-custody hold a -- sh -c "echo \$\$ >$SCRATCH/held; exec sleep 600" 3>&- &
  eventually test -s "$SCRATCH/held"
  run -0 --separate-stderr fm-task-inbox send a --json 'run: true'
  jq -e '.ring.outcome == "skipped" and (.ring.detail | test("holds task a"))' <<<"$output"
  watch
  eventually test -e "$STATE/a.inbox/.ladder.json"
  run -75 fm-task-inbox ring a
  kill "$(<"$SCRATCH/held")"
  eventually is_handled a 001
}

@test "only the session that holds the home recovers, and not while the branch actor has the task" {
  spawn a
  stall a
  run -3 env NO_MISTAKES_GATE= fm-control a recover
  declines 4 caller-is-worker env FM_TASK_ID=b
  sleep 600 3>&- &
  echo $! >"$STATE/.lock"
  disown
  declines 4 home-held
  echo $$ >"$STATE/.lock"
  printf 'branch\t%s\t1\n' $$ >"$STATE/.lease-a"
  declines 75 task-leased
  run -6 fm-control a relaunch --note again
  rm "$STATE/.lease-a"
  recovers
}

@test "a worktree that is someone else's, or shared, is not recovered in" {
  spawn a
  stall a
  git -C "$PROJECT" worktree unlock "$(worktree a)"
  declines 4 worktree-unheld
  git -C "$PROJECT" worktree lock --reason fm-b "$(worktree a)"
  declines 4 foreign-lease
  git -C "$PROJECT" worktree unlock "$(worktree a)"
  git -C "$PROJECT" worktree lock --reason fm-a "$(worktree a)"
  sed 's/fm-a$/fm-b/' "$STATE/a.meta" >"$STATE/b.meta"
  declines 4 worktree-shared
  rm "$STATE/b.meta"
  recovers
}

@test "a treehouse slot is recovered in, work and all, only while it is leased to the task" {
  ln -s "$REPO/tests/support/treehouse.mjs" "$SCRATCH/bin/treehouse"
  spawn a
  make_work a
  stall a
  before=$(work_digest a) pool="$(worktree a)/../../treehouse-state.json"
  cp "$pool" "$SCRATCH/pool"
  jq '.worktrees[0].lease_holder = "fm-b"' "$SCRATCH/pool" >"$pool"
  declines 4 foreign-lease
  cp "$SCRATCH/pool" "$pool"
  recovers
  [[ $(work_digest a) == "$before" ]]
  cmp "$SCRATCH/pool" "$pool"
}

@test "a run that starts between the verdict and the reservation cancels the stop" {
  stall_behind_gate
  fm-custody gate-hook install "$PROJECT"
  after_verdict 1 'git push no-mistakes HEAD'
  declines 4 pipeline-active
  grep -q 'new branch' "$SCRATCH/raced"
  grep -rq "with the worker frozen" "$STATE/a.recovery/transactions"
}
