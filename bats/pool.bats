#!/usr/bin/env bats
# A home that stands alone, with treehouse on PATH.
# shellcheck disable=SC2016,SC2154
load helpers/crew
load pool

setup() {
  crew_setup
  use_treehouse
}

try_spawn() { run "-$1" fm-spawn "$2" "$PROJECT" claude --brief - <<<'Go.' 3>&-; }

@test "a task gets a leased slot on its own branch, and keeps it when its window goes" {
  spawn a
  pool_is .lease_holder '["fm-a"]'
  [[ $(git -C "$(worktree a)" branch --show-current) == fm/a ]]
  make_work a
  before=$(work_digest a) worker=$(worker_pid a)
  tmux new-window -d
  tmux kill-pane -t "$(pane a)"
  eventually is_gone "$worker"
  run -0 --separate-stderr fm-control a relaunch --note again 3>&-
  [[ -z $stderr && $(work_digest a) == "$before" ]]
}

@test "a spawn that fails gives its slot back" {
  git -C "$PROJECT" branch fm/a
  try_spawn 1 a
  [[ $output == *'already has a branch fm/a'* && ! -e $HOME/.treehouse ]]
  git -C "$PROJECT" rev-parse --verify fm/a

  rm "$SCRATCH/bin/claude"
  printf '#!/bin/sh\nexit 9\n' >"$SCRATCH/bin/claude"
  chmod +x "$SCRATCH/bin/claude"
  try_spawn 1 b
  [[ $output == *'no task was created' && -z $(git -C "$PROJECT" branch --list fm/b) ]]
  pool_is .leased '[null]'
}

@test "a slot that treehouse's hook has changed is refused, and given back" {
  mkdir -p "$HOME/.config/treehouse"
  printf '[hooks]\npost_create = ["touch made.txt"]\n' >"$HOME/.config/treehouse/config.toml"
  try_spawn 1 a
  [[ $output == *'with changes to made.txt; '*post_create* ]]
  pool_is .leased '[null]'
  echo made.txt >>"$PROJECT/.git/info/exclude"
  spawn a
}

@test "a full pool is refused by name, until a task is retired" {
  echo 'max_trees = 1' >"$PROJECT/treehouse.toml"
  spawn a
  try_spawn 1 b
  [[ $output == "error: the treehouse pool of $PROJECT has no free slot"*'no task was created' ]]
  fm-custody retire a
  spawn b
  pool_is .lease_holder '["fm-b"]'
}

@test "a treehouse that cannot lease is named as too old" {
  rm "$SCRATCH/bin/treehouse"
  printf '#!/bin/sh\necho "unknown flag: --lease" >&2; exit 1\n' >"$SCRATCH/bin/treehouse"
  chmod +x "$SCRATCH/bin/treehouse"
  try_spawn 1 a
  [[ $output == *'too old'*'1.8 or later'* ]]
}

@test "a free slot of another clone is passed over, and left free" {
  git clone -q --bare "$PROJECT" "$SCRATCH/origin.git"
  git -C "$PROJECT" remote add origin "$SCRATCH/origin.git"
  git clone -q "$SCRATCH/origin.git" "$SCRATCH/other/project"
  (cd "$SCRATCH/other/project" && treehouse return --force "$(treehouse get --lease)")
  echo 'max_trees = 1' >"$PROJECT/treehouse.toml"
  try_spawn 1 a
  pool_is .leased '[null]'
  rm "$PROJECT/treehouse.toml"
  spawn a
  pool_is .lease_holder '[null,"fm-a"]'
}

@test "in a pool behind a link a task is recovered and retired" {
  link_pool
  spawn a
  stall a
  recovers
  eventually is_idle a
  rm "$(worktree a)/result.txt"
  fm-custody retire a
  pool_is .leased '[null]'
}

@test "retiring archives a slot's ignored files, and leaves its caches to the next task" {
  printf '.env\nnode_modules\n' >>"$PROJECT/.git/info/exclude"
  spawn a
  slot=$(worktree a)
  echo secret >"$slot/.env"
  mkdir "$slot/node_modules"
  touch "$slot/node_modules/package"
  archive=$(fm-custody retire a --json | jq -r .archive)
  [[ $(<"$archive/ignored/.env") == secret && ! -e $slot/.env && -e $slot/node_modules/package ]]
}

@test "a slot goes back without the task's hidden edits, which are set aside" {
  spawn a
  slot=$(worktree a)
  git -C "$slot" update-index --skip-worktree tracked.txt
  echo mine >"$slot/tracked.txt"
  [[ $(<"$(fm-custody retire a --json | jq -r '.set_aside[0]')") == mine ]]
  cmp "$slot/tracked.txt" "$PROJECT/tracked.txt"
}

@test "a lease that a killed spawn never heard of is given back, and another home's is not" {
  (cd "$PROJECT" && treehouse get --lease --lease-holder fm-a)
  mkdir -p "$HOME/.config/treehouse"
  printf '[hooks]\npost_create = ["kill -KILL $(cat $FM_HOME/state/.spawn-a.lock/pid)"]\n' >"$HOME/.config/treehouse/config.toml"
  try_spawn 137 a
  pool_is .lease_holder '["fm-a","fm-a"]'
  rm "$HOME/.config/treehouse/config.toml"
  spawn a
  pool_is .lease_holder '["fm-a","fm-a"]'
  [[ $(worktree a) == */2/* ]]
}

@test "a slot is not returned from under someone who is in it" {
  spawn a
  visitor=$(tmux new-window -dP -F '#{pane_pid}' -c "$(worktree a)")
  run -3 fm-custody retire a
  [[ $output == *"pid $visitor "*'treehouse would end it'* ]]
  is_running "$visitor"
  kill -KILL "$visitor"
  eventually is_gone "$visitor"
  fm-custody retire a
}
