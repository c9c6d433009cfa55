#!/usr/bin/env bats
# A spawn's worktree: made ready for work, and taken back if the spawn fails or is killed.
# shellcheck disable=SC2016,SC2154
load helpers/crew

try_spawn() { run "-$1" fm-spawn a "$PROJECT" claude --brief - <<<'Go.' 3>&-; }
script() { printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1"; }
KILL_SPAWN='kill -KILL "$(cat "$FM_HOME/state/.spawn-a.lock/pid")"'

nothing_remains() {
  [[ -z $(find "$FM_HOME" ! -type d ! -path '*/archive/*' ! -path '*/.task-set.lock*') && -z $(pane a) ]]
  [[ $(git -C "$PROJECT" worktree list | wc -l) -eq 1 && -z $(git -C "$PROJECT" branch --list fm/a) ]]
}

add_submodule() {
  git clone -q "$PROJECT" "$SCRATCH/library"
  git -C "$PROJECT" -c protocol.file.allow=always submodule -q add "$SCRATCH/library" library
  git -C "$PROJECT" commit -qm library
}

@test "a failing hook or filter is named and leaves nothing, but for what it wrote" {
  script "$PROJECT/.git/hooks/post-checkout" 'echo mine >by-hook; echo no licence >&2; exit 1'
  try_spawn 1
  [[ $output == *'no licence; kept '*'/ignored/by-hook; no task was created' ]]
  nothing_remains
  rm "$PROJECT/.git/hooks/post-checkout"
  echo '* filter=broken' >"$PROJECT/.git/info/attributes"
  git -C "$PROJECT" config filter.broken.smudge false
  git -C "$PROJECT" config filter.broken.required true
  try_spawn 1
  [[ $output == *'filter broken failed; no task was created' ]]
  nothing_remains
  rm "$PROJECT/.git/info/attributes"
  spawn a
}

@test "what an agent wrote before it ended is kept, and does not show in the next task" {
  echo report.md >>"$PROJECT/.git/info/exclude"
  script "$SCRATCH/bin/quick" 'echo findings >report.md; echo "done: all" >>"$1/a.status"'
  run -1 fm-spawn a "$PROJECT" 'quick __STATE__' --brief - <<<'Go.' 3>&-
  [[ $output == *'kept '*'/ignored/report.md'*'no task was created' ]]
  [[ $(cat "$STATE"/archive/a.*/{ignored/report.md,status}) == $'findings\ndone: all' ]]
  nothing_remains
}

@test "an agent that changed the worktree before it ended keeps its task" {
  script "$SCRATCH/bin/quick" 'echo work >new.txt'
  run -1 fm-spawn a "$PROJECT" 'quick --now' --brief - <<<'Go.' 3>&-
  [[ $output == *'the agent left work'* ]]
  try_spawn 1
  [[ $output == *'already exists'* && $(<"$(worktree a)/new.txt") == work ]]
}

@test "a killed spawn is taken back by the next, and what it left running is ended" {
  git -C "$PROJECT" config fm-spawn.setup "echo \$\$ >~/setup.pid; sleep 0.2; $KILL_SPAWN; exec sleep 600"
  try_spawn 137
  git -C "$PROJECT" config --unset fm-spawn.setup
  try_spawn 0
  [[ $output == *'an interrupted spawn of a was taken back'*'spawned a '* && ! -e $STATE/a.setup-log ]]
  is_gone "$(<"$HOME/setup.pid")"
}

@test "a killed spawn is taken back by retire" {
  script "$PROJECT/.git/hooks/post-checkout" "$KILL_SPAWN"
  try_spawn 137
  fm-custody retire a
  nothing_remains
}

@test "a spawn that is killed once its worker runs is finished by the same command, and no other" {
  mv "$SCRATCH/bin/claude" "$SCRATCH/bin/agent"
  script "$SCRATCH/bin/claude" "case \$1 in --version | --help) ;; *) $KILL_SPAWN ;; esac; exec agent \"\$@\""
  try_spawn 137
  eventually eval 'starts a | grep -qx 1'
  run -1 fm-spawn a "$PROJECT" claude --brief - <<<'Something else.' 3>&-
  [[ $output == *'already exists'* ]]
  try_spawn 0
  [[ $(starts a) == 1 && ! -e $STATE/a.spawn ]]
  field_is a .agent alive
}

@test "a shallow clone follows origin to its new default branch" {
  git clone -q --depth 1 "file://$PROJECT" "$SCRATCH/clone"
  old=$(git -C "$PROJECT" branch --show-current)
  git -C "$PROJECT" checkout -qb trunk
  for id in a b c; do
    git -C "$PROJECT" commit -q --allow-empty -m "for $id"
    [[ $id != c ]] || git -C "$PROJECT" branch -qD "$old"
    PROJECT=$SCRATCH/clone spawn "$id"
    [[ $(git -C "$(worktree "$id")" log -1 --format=%s) == "for $id" ]]
  done
}

@test "a worktree has its submodules, included files and set-up, and only a changed copy is archived" {
  add_submodule
  printf '%s\n' '.env*' built >>"$PROJECT/.git/info/exclude"
  printf '.env*\r\n' >"$PROJECT/.worktreeinclude"
  echo secret | tee "$PROJECT"/.env{,.test}
  chmod 600 "$PROJECT/.env"
  git -C "$PROJECT" config --add fm-spawn.setup 'cat .env library/tracked.txt >built'
  git -C "$PROJECT" config --add fm-spawn.setup 'echo "from $FM_PROJECT" >&2'
  mkdir "$PROJECT/inner"
  PROJECT=$PROJECT/inner spawn a
  tree=$(worktree a)
  [[ $(<"$tree/built") == "secret"$'\n'"$(<"$PROJECT/tracked.txt")" && -n $(find "$tree/.env" -perm 600) ]]
  grep -qxF "from $PROJECT" "$STATE/a.setup-log"
  echo changed >>"$tree/.env.test"
  mkdir "$tree/empty"
  [[ $(fm-custody retire a --json | jq -c '[.set_aside[] | sub(".*/"; "")]') == '[".env.test","built"]' ]]
}

@test "a set-up that fails or hangs says why, and leaves no copy of a secret" {
  echo .env | tee "$PROJECT/.worktreeinclude" >>"$PROJECT/.git/info/exclude"
  echo secret >"$PROJECT/.env"
  git -C "$PROJECT" config fm-spawn.setup 'echo no registry; exit 7'
  try_spawn 1
  [[ $output == *'exited 7: no registry;'*'/setup-log; no task was created' && -z $(find "$FM_HOME" -name .env) ]]
  git -C "$PROJECT" config fm-spawn.setup 'sleep 600'
  git -C "$PROJECT" config fm-spawn.setupTimeout 0.2
  try_spawn 1
  [[ $output == *'was ended after 0.2 s'* ]]
  git -C "$PROJECT" config fm-spawn.setupTimeout soon
  try_spawn 1
  [[ $output == *'must be a number of seconds' ]]
  nothing_remains
}

@test "a submodule that cannot be had is named, with the way to do without" {
  add_submodule
  rm -rf "$SCRATCH/library"
  try_spawn 1
  [[ $output == *library*'git config fm-spawn.submodules false'*'no task was created' ]]
  nothing_remains
  git -C "$PROJECT" config fm-spawn.submodules false
  spawn a
}

@test "a spawn says so if no watcher runs" {
  run -0 --separate-stderr fm-spawn a "$PROJECT" claude --brief - <<<'Go.' 3>&-
  [[ $stderr == 'warning: no watcher is running'*'fm-watch --follow'* ]]
  fm-watch --follow >/dev/null 3>&- &
  eventually test -e "$STATE/.last-watcher-beat"
  run -0 --separate-stderr fm-spawn b "$PROJECT" claude --brief - <<<'Go.' 3>&-
  [[ -z $stderr ]]
}

@test "an instruction with NUL bytes is refused" {
  spawn a
  printf 'G\0o\0' >"$SCRATCH/utf16"
  run ! fm-task-inbox send a --file "$SCRATCH/utf16"
  [[ $output == *'holds NUL bytes'* && -z $(find "$STATE" -name '*.msg') ]]
}
