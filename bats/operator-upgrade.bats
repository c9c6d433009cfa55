#!/usr/bin/env bats
# Node, the package or the directory that a command started in goes away under it.
# shellcheck disable=SC2154,SC2016  # variables are set by the helpers, or are meant as text

load helpers/crew
load helpers/operator

# install_version N: Node and the package in a directory of their own, behind links on PATH, as Homebrew has them.
install_version() {
  local keg="$SCRATCH/keg$1" name
  mkdir -p "$keg/node" "$SCRATCH/prefix"
  ln "$REAL_NODE" "$keg/node/node" 2>/dev/null || cp "$REAL_NODE" "$keg/node/node"
  cp -R "$REPO"/{bin,dist,skills} "$keg"
  ln -sf "$keg/node/node" "$keg"/bin/fm-{watch,control,custody} "$SCRATCH/prefix"
}

setup() {
  crew_setup
  REAL_NODE=$(readlink "$SCRATCH/bin/node")
  mkdir "$SCRATCH/tools"
  for name in tmux git bash sh env; do ln -s "$(command -v "$name")" "$SCRATCH/tools"; done
  INSTALLED="$SCRATCH/prefix:$SCRATCH/tools"
}

has_polled() { [[ -f $STATE/.last-watcher-beat ]]; }
doctor_says() { fm-custody doctor --json | jq -e --arg text "$1" '.findings[] | select(.level == "problem" and (.detail | contains($text)))'; }

recovers() {
  mood one swallow
  fm-task-inbox send one 'run: echo done >result.txt'
  eventually grep -q 'recovery of one recovered' "$SCRATCH/watch.log"
  [[ $(starts one) == 2 ]]
}

@test "a watcher recovers a worker after its Node and its package have been replaced" {
  spawn one
  install_version 1
  PATH="$SCRATCH/prefix:$PATH" watch
  eventually has_polled
  install_version 2
  rm -r "$SCRATCH/keg1"
  recovers
  run ! grep 'cannot watch' "$SCRATCH/watch.log"
}

@test "workers go on reporting their turns when the Node and the package that started them are gone" {
  lookalike pi
  install_version 1
  for agent in claude pi; do
    PATH="$SCRATCH/prefix:$PATH" "$SCRATCH/keg1/bin/fm-spawn" "$agent" "$PROJECT" "$agent" --brief - <<<Wait. 3>&-
  done
  rm -r "$SCRATCH/keg1"
  for agent in claude pi; do
    eventually field_is "$agent" .turn idle
    mood "$agent" hold-turn
    fm-task-inbox send "$agent" hello
    eventually grep -q ' state=busy ' "$STATE/$agent.busy-state"
    field_is "$agent" .turn busy
    mood "$agent"
    eventually field_is "$agent" .turn idle
  done
}

@test "a watcher that has lost Node says so, as does doctor, until it is back" {
  install_version 1
  PATH=$INSTALLED watch
  eventually has_polled
  rm -r "$SCRATCH/keg1/node"
  eventually grep -q 'cannot watch recoveries: node is no longer in' "$SCRATCH/watch.log"
  doctor_says 'the watcher can start no recovery'
  install_version 2
  eventually fm-custody doctor
}

@test "a service starts after an upgrade, and doctor says when it cannot" {
  install_version 1
  line=$(PATH=$INSTALLED fm-custody service cron)
  install_version 2
  rm -r "$SCRATCH/keg1"
  env -i /bin/sh -c "${line#'* * * * * '}" 3>&-
  has_polled
  fm-custody doctor
  rm -r "$SCRATCH/keg2"
  doctor_says 'no longer leads to node or fm-watch'
  fm-custody service revoke
  fm-custody doctor
}

@test "a checkout's shims find Node and the package after an upgrade" {
  mkdir -p "$SCRATCH/checkout/bin"
  for name in watch spawn control; do printf '#!/usr/bin/env bash\necho bash\n' >"$SCRATCH/checkout/bin/fm-$name.sh"; done
  install_version 1
  PATH=$INSTALLED fm-custody install --replace "$SCRATCH/checkout"
  install_version 2
  rm -r "$SCRATCH/keg1"
  run -0 env PATH="$INSTALLED" bash "$SCRATCH/checkout/bin/fm-control.sh" --help
  [[ $output == *'fm-control <id> <command>'* ]]
  rm -r "$SCRATCH/keg2"
  run -0 env PATH="$INSTALLED" bash "$SCRATCH/checkout/bin/fm-control.sh" --help
  [[ $output == 'warning: fm-custody or Node has moved'*bash ]]
}

@test "a watcher recovers a worker after the directory that it started in is removed" {
  spawn one
  mkdir "$SCRATCH/start"
  cd "$SCRATCH/start"
  FM_HOME=../crew/home watch
  eventually has_polled
  rmdir "$SCRATCH/start"
  recovers
  run ! grep 'cannot watch' "$SCRATCH/watch.log"
  run -2 fm-task-inbox send one --file bin/sh
  [[ $output == *'no such file' ]]
}
