#!/usr/bin/env bats
# fm-custody retire.
# shellcheck disable=SC2154  # variables are set by the helpers

load helpers/crew
load helpers/operator

setup() {
  crew_setup "it's a crew"
  spawn one
  TREE=$(worktree one)
}

# keeps TEXT: retiring is refused with that text, and the worker and every file of the task stay.
keeps() {
  local before
  before=$(find "$FM_HOME" -type f -exec cksum {} + | sort)
  run -3 fm-custody retire one
  [[ $output == *"$1"* ]] || { echo "it said: $output"; return 1; }
  is_running "$(worker_pid one)"
  [[ $(find "$FM_HOME" -type f -exec cksum {} + | sort) == "$before" ]]
}

change_main() { echo "$2" >"$PROJECT/$1" && git -C "$PROJECT" add . && git -C "$PROJECT" commit -qm "$2"; }

@test "retire removes a merged task, leaves one with a like name, and frees the id" {
  spawn one.status
  commit one new.txt work
  git -C "$PROJECT" merge -q fm/one
  pid=$(worker_pid one)
  fm-watch --once >/dev/null
  [[ $(cut -f4 "$STATE/.wake-queue") == *one.turn-ended* ]]
  [[ $(fm-custody retire one --json | jq -c .kept) == '[]' ]]
  [[ $(cut -f4 "$STATE/.wake-queue") == one.status.turn-ended ]]
  is_gone "$pid"
  [[ ! -e $TREE && -z $(pane one) && -z $(git -C "$PROJECT" branch --list fm/one) ]]
  [[ -z $(find "$STATE" -maxdepth 1 -name 'one.*' ! -name 'one.status.*') ]]
  field_is one.status .agent alive
  [[ $(fm-custody log one) == *'the task was retired' ]]
  spawn one
  field_is one .agent alive
}

@test "retire keeps each kind of uncommitted work" {
  cd "$TREE"
  echo new >untracked.txt
  keeps untracked.txt
  git add .
  keeps untracked.txt
  git stash -q
  keeps 'stashed work (stash@{0}'
  git stash drop -q
  echo more >>tracked.txt
  keeps tracked.txt
  git checkout -q .
  git bisect start
  keeps 'a bisect is under way'
}

@test "retire keeps unlanded commits, on the branch or on a detached HEAD that was left" {
  git -C "$TREE" checkout -q --detach
  commit one a.txt detached
  keeps '"detached" has not landed'
  stray=$(git -C "$TREE" rev-parse HEAD)
  git -C "$TREE" checkout -q fm/one
  keeps '"detached" has not landed'
  commit one b.txt branch
  git -C "$PROJECT" merge -q "$stray"
  keeps '"branch" has not landed'
  tip=$(git -C "$TREE" rev-parse HEAD)
  ref=$(fm-custody retire one --keep-unlanded --json | jq -r '.kept[0]')
  [[ $(git -C "$PROJECT" rev-parse "$ref") == "$tip" ]]
  spawn one
}

@test "retire keeps commits that exist only in a submodule" {
  git clone -q "$PROJECT" "$SCRATCH/library"
  git -C "$TREE" -c protocol.file.allow=always submodule -q add "$SCRATCH/library" library
  git -C "$TREE/library" commit -q --allow-empty -m private
  git -C "$TREE" commit -qam 'use the library'
  git -C "$PROJECT" merge -q fm/one
  keeps 'the submodule library has work'
}

@test "retire keeps a task with a waiting instruction, a busy worker or a hold" {
  mood one hold-turn ignore-inbox
  fm-task-inbox send one 'Look into it.'
  eventually field_is one .turn busy
  run -75 fm-custody retire one
  mood one ignore-inbox
  eventually is_idle one
  keeps 'fm-task-inbox ack one 1'
  fm-task-inbox ack one 1
  run -75 fm-custody hold one -- fm-custody retire one
  is_running "$(worker_pid one)"
}

@test "a squash counts as landed, even after the main line has changed the same lines" {
  commit one tracked.txt two
  commit one tracked.txt three
  git -C "$PROJECT" merge -q --squash fm/one
  git -C "$PROJECT" commit -qm squashed
  change_main tracked.txt rewritten
  commit one late.txt late
  keeps '"late" has not landed'
  git -C "$TREE" reset -q --hard HEAD~
  fm-custody retire one
}

@test "a rebase that landed at origin counts, before the project has fetched it" {
  git clone -q "$PROJECT" "$SCRATCH/origin"
  git -C "$PROJECT" remote add origin "$SCRATCH/origin"
  commit one a.txt first
  commit one a.txt second
  cd "$SCRATCH/origin"
  git commit -q --allow-empty -m other
  git fetch -q origin fm/one
  git cherry-pick FETCH_HEAD~ FETCH_HEAD
  echo rewritten >a.txt
  git commit -qam rewritten
  fm-custody retire one
}

@test "ignored files go to the archive, apart from known caches" {
  printf '%s\n' .env node_modules target venv >>"$PROJECT/.git/info/exclude"
  mkdir "$TREE"/{deep,node_modules,target,venv}
  echo secret >"$TREE/deep/.env"
  touch "$TREE"/{node_modules/package,target/CACHEDIR.TAG,venv/notes}
  archive=$(fm-custody retire one --json | jq -r .archive)
  [[ $(<"$archive/ignored/deep/.env") == secret && -e $archive/ignored/venv/notes ]]
  [[ $(ls "$archive/caches") == $'node_modules\ntarget' ]]
}

@test "retire sets aside an edit that git is told to overlook, and says where" {
  git -C "$TREE" update-index --assume-unchanged tracked.txt
  echo mine >"$TREE/tracked.txt"
  run -0 fm-custody retire one
  [[ ${lines[1]} == "Kept $STATE/archive/one."*/ignored/tracked.txt && $(<"${lines[1]#Kept }") == mine ]]
}

@test "read-only and closed directories are no obstacle" {
  commit one a.txt work
  git -C "$PROJECT" merge -q fm/one
  printf '%s\n' out node_modules >>"$PROJECT/.git/info/exclude"
  mkdir -p "$TREE"/{out,node_modules}/inner
  echo mine >"$TREE/out/inner/notes"
  chmod 0 "$TREE/out/inner"
  chmod 555 "$TREE"/{out,node_modules/inner,node_modules,}
  # Modes mean nothing to root.
  as_user=()
  ((EUID != 0)) || as_user=(setpriv '--bounding-set=-dac_override,-dac_read_search')
  archive=$("${as_user[@]}" fm-custody retire one --json | jq -r .archive)
  [[ ! -e $TREE && $(<"$archive/ignored/out/inner/notes") == mine && -d $archive/caches/node_modules/inner ]]
}

@test "a task that was spawned from another's worktree outlives it" {
  commit one a.txt work
  PROJECT=$TREE spawn two
  [[ $(<"$(worktree two)/a.txt") == work ]]
  git -C "$PROJECT" merge -q fm/one
  fm-custody retire one
  fm-control two relaunch --note again 3>&-
  eventually is_idle two
  fm-custody retire two
}

@test "a task whose worktree is gone is retired once its branch has landed" {
  commit one a.txt work
  fm-control one exit
  rm -rf "$TREE"
  run -3 fm-custody retire one
  git -C "$PROJECT" merge -q fm/one
  fm-custody retire one
  spawn one
}

@test "retire leaves a worktree in which a stranger writes" {
  echo notes.log >>"$PROJECT/.git/info/exclude"
  sleep 600 >"$TREE/notes.log" 3>&- &
  run -3 fm-custody retire one
  [[ $output == *"pid $! "* && -f $TREE/notes.log ]]
}

@test "retire leaves a FirstMate home to its own teardown" {
  mkdir "$FM_HOME/bin"
  touch "$FM_HOME/bin/fm-teardown.sh"
  keeps 'bin/fm-teardown.sh one'
}

@test "retire gives a treehouse slot back" {
  ln -s "$REPO/tests/support/treehouse.mjs" "$SCRATCH/bin/treehouse"
  spawn two
  slot=$(worktree two)
  commit two a.txt work
  run -3 fm-custody retire two
  git -C "$PROJECT" merge -q fm/two
  fm-custody retire two
  jq -e '.worktrees[0].leased | not' "$slot/../../treehouse-state.json"
  spawn two
  [[ $(worktree two) == "$slot" ]]
}

@test "a retirement that is killed as it closes the window is finished by the same command" {
  intercept tmux "case \$* in *kill-pane*) mkdir ~/killed && kill -KILL \$PPID && exit ;; esac"
  run -137 fm-custody retire one
  fm-custody retire one
  spawn one
}
