# Helpers for black-box tests. `load helpers/crew`, and each test gets a scratch home, a project, a private
# tmux server and a stand-in worker that answers to `claude`. bats/README.md describes them.
# shellcheck disable=SC2034,SC2154  # variables are shared with bats and the test files

bats_require_minimum_version 1.5.0

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
FM_BIN=${FM_BIN:-$REPO/bin}

setup() { crew_setup; }
teardown() { crew_teardown; }

# crew_setup [NAME]: NAME is the directory that holds the home and the project.
crew_setup() {
  SCRATCH=$(cd "$(mktemp -d /tmp/fm-bats.XXXXXX)" && pwd -P)
  local place="$SCRATCH/${1:-crew}" node name
  node=$(node -p process.execPath)
  for name in $(compgen -e); do
    [[ $name == BATS_* || $name == PATH ]] || export -n "${name?}"
  done
  mkdir -p "$SCRATCH"/{bin,user,tmux,stand-in} "$place/home"
  ln -s "$node" "$SCRATCH/bin/node"
  ln -s "$REPO/bin/fm-stand-in" "$SCRATCH/bin/claude"
  for name in tmux git jq; do ln -s "$(command -v "$name")" "$SCRATCH/bin/$name"; done
  export PATH="$SCRATCH/bin:$FM_BIN:$BATS_LIBEXEC:/usr/bin:/bin" HOME="$SCRATCH/user" SHELL=/bin/bash LANG=C
  export FM_HOME="$place/home" TMUX_TMPDIR="$SCRATCH/tmux" FM_STAND_IN_DIR="$SCRATCH/stand-in"
  export FM_TASK_INBOX_GRACE_SECS=0.3 FM_RECOVERY_STOP_GRACE_SECS=0.3 FM_POLL=1 FM_CONTROL_SETTLE_WAIT=60
  export GIT_CONFIG_NOSYSTEM=1
  printf '[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n' >"$HOME/.gitconfig"
  echo 'set -g default-command "exec bash --noprofile --norc"' >"$HOME/.tmux.conf"
  STATE="$FM_HOME/state" PROJECT="$place/project"
  git init -q "$PROJECT"
  echo one >"$PROJECT/tracked.txt"
  git -C "$PROJECT" add .
  git -C "$PROJECT" commit -qm first
}

# The processes that carry this test's own scratch path in their environment.
own_pids() (
  unset FM_STAND_IN_DIR
  grep -lsxz "FM_STAND_IN_DIR=$SCRATCH/stand-in" /proc/[0-9]*/environ | cut -d/ -f3
)

crew_teardown() {
  local pid pids
  for _ in 1 2 3 4 5; do
    pids=$(own_pids)
    [[ -n $pids ]] || break
    for pid in $pids; do kill -KILL "$pid" 2>/dev/null || true; done
  done
  chmod -R u+w "$SCRATCH"
  rm -rf "$SCRATCH"
}

# eventually COMMAND...: repeats it until it succeeds, for at most PATIENCE (60) seconds.
eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-60}))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "never happened: $*" >&2; cat "$SCRATCH/watch.log" >&2; return 1; }
    sleep 0.1
  done
}

# spawn ID [BRIEF [FLAG...]]: starts a stand-in, and waits for its first turn to end.
spawn() {
  local id=$1 brief=${2:-Wait for instructions.}
  shift $(($# < 2 ? 1 : 2))
  printf '%s\n' "$brief" | fm-spawn "$id" "$PROJECT" claude --brief - "$@" >/dev/null 3>&-
  eventually is_settled "$id"
}

# lookalike AGENT: has a lookalike of cursor, devin, grok, hermes, kimi, muse or pi answer to that name, logged in.
lookalike() {
  local name=${1/cursor/cursor-agent}
  mkdir -p "$HOME"/{.config/muse,.hermes,.kimi-code}
  echo '{}' | tee "$HOME/.hermes/config.yaml" >"$HOME/.config/muse/auth.json"
  touch "$HOME/.kimi-code/config.toml"
  cat >"$SCRATCH/bin/$name" <<SCRIPT
#!/usr/bin/env bash
[[ \$1 != --list-models ]] || exec echo 'big - A big model'
[[ \$1 != --version ]] || exec echo "\${RELEASE:-9.0.0}"
[[ \$1 != config ]] || exec echo '$HOME/.hermes/config.yaml'
exec -a $name node '$REPO/tests/support/lookalike.mjs' $1 "\$@"
SCRIPT
  chmod +x "$SCRATCH/bin/$name"
}

# watch [FLAG...]: runs `fm-watch --follow` in the background, logging to $SCRATCH/watch.log.
watch() {
  fm-watch --follow "$@" >>"$SCRATCH/watch.log" 2>&1 3>&- &
  WATCHER=$!
  disown
}

# mood ID WORD...: changes how the running stand-in behaves. next_mood does so for its successors.
mood() { echo "${*:2}" >"$FM_STAND_IN_DIR/$1.mood"; }
next_mood() { echo "${*:2}" >"$FM_STAND_IN_DIR/$1.next-mood"; }
configure() { mkdir -p "$FM_HOME/config" && echo "$2" >"$FM_HOME/config/$1"; }

meta() { sed -n "s/^$2=//p" "$STATE/$1.meta" | tail -n 1; }
worktree() { meta "$1" worktree; }
pane() { tmux list-panes -a -F '#{pane_id} #{window_name}' | awk -v name="fm-$1" '$2 == name { print $1 }'; }
screen() { tmux capture-pane -p -J -S -200 -t "$(pane "$1")"; }
worker_log() { cat "$FM_STAND_IN_DIR/$1.log"; }
told() { cat "$FM_STAND_IN_DIR/$1.told"; }
starts() { worker_log "$1" | grep -c '^start '; }
worker_pid() { worker_log "$1" | awk '$1 == "start" { pid = $2 } END { print pid }'; }
live_workers() { worker_log "$1" | awk '$1 == "start" { print $2 }' | while read -r pid; do ! is_running "$pid" || echo "$pid"; done; }
notes() { grep -c '^## Progress note' "$FM_HOME/data/$1/brief.md" || true; }
wakes() { grep -c -- "$1" "$STATE/.wake-queue" || true; }

# field ID FILTER: one value of `fm-control ID status --json`.
field() { fm-control "$1" status --json | jq -r "$2"; }
field_is() { [[ $(field "$1" "$2") == "$3" ]]; }
disposition_is() { field_is "$1" .disposition "$2"; }
is_idle() { grep -q 'state=idle .* event=stop ' "$STATE/$1.busy-state"; }
is_settled() { is_idle "$1" && ls "$STATE/$1".turn-ended*; }
has_logged() { worker_log "$1" | grep -q -- "$2"; }
is_running() { [[ $(ps -o stat= -p "$1") == [^Z]* ]]; }
is_gone() { ! is_running "$1"; }
is_handled() { [[ -f $STATE/$1.inbox/handled/${2:-001}.msg ]]; }

# stall ID [SEND ARGUMENT...]: wedges the worker and spends its ladder, but leaves the recovery to the test.
stall() {
  local id=$1
  shift
  (($#)) || set -- 'run: echo done >result.txt'
  echo swallow >>"$FM_STAND_IN_DIR/$id.mood"
  configure auto-recovery off
  fm-task-inbox send "$id" "$@" >/dev/null
  watch
  eventually test -f "$STATE/$id.inbox/.escalated"
  kill "$WATCHER"
  eventually is_gone "$WATCHER"
  [[ -e $FM_HOME/config/notify ]] || { fm-custody notify due >/dev/null && eventually is_quiet; }
  configure auto-recovery on
}

# is_quiet: none of the test's processes has work in hand, and none of those runs that a watcher leaves behind to
# deliver an alert, follow a branch or recover a worker.
is_quiet() {
  local pids
  pids=$(own_pids | paste -sd,)
  [[ -z $pids ]] || ! ps -L -o stat=,args= -p "$pids" | grep -E '^[RD]| notify due$| --on-behalf='
}

# make_work ID: leaves an unpushed commit, a stash, and staged, modified, untracked and binary files.
make_work() (
  cd "$(worktree "$1")" || exit
  echo stashed >>tracked.txt
  git stash -q
  echo committed >committed.txt
  git add .
  git commit -qm unpushed
  echo staged >staged.txt
  git add staged.txt
  echo 'and changed' >>staged.txt
  echo modified >>tracked.txt
  head -c 4096 /dev/urandom >'untracked file.bin'
)

# work_digest ID: differs if any byte of that work does.
work_digest() (
  cd "$(worktree "$1")" || exit
  git rev-parse HEAD refs/stash && git ls-files --stage && cksum committed.txt staged.txt tracked.txt 'untracked file.bin'
)

# disk_digest: lists every file of the home and the project's repository with its sum, once all is quiet.
disk_digest() {
  eventually is_quiet || return
  find "$FM_HOME" "$PROJECT" \( -type f -exec cksum {} + \) -o -print | sort
}

# is_unchanged DIGEST: the disk is as it was then. If not, it prints the difference.
is_unchanged() { diff - <(disk_digest) <<<"$1"; }

# refuses CODE TEXT COMMAND...: it exits CODE with one line that holds TEXT, and changes nothing on disk.
refuses() {
  local before
  before=$(disk_digest)
  run "-$1" --separate-stderr "${@:3}"
  [[ ${#stderr_lines[@]} == 1 && $stderr == *"$2"* && -z $output ]] || { echo "it said: $output $stderr"; return 1; }
  is_unchanged "$before"
}

# declines EXIT REASON [PREFIX...]: `recover` gives that reason, and the wedged worker is as it was.
declines() {
  local pid
  pid=$(worker_pid a)
  run "-$1" "${@:3}" fm-control a recover --json
  [[ $(jq -r .reason <<<"$output") == "$2" ]]
  [[ $(ps -o stat= -p "$pid") == [RS]* && $(starts a) == 1 && $(notes a) == 0 ]]
  field_is a .budget.used 0
}

# recovers: one more `recover` replaces the worker of task a, once.
recovers() {
  fm-control a recover --wait 3>&-
  disposition_is a recovered
  [[ $(starts a) == 2 && $(live_workers a | wc -l) == 1 ]]
}

# intercept PROGRAM TEXT: runs the shell text before each call of git or tmux, with that call's arguments.
intercept() {
  [[ -e $SCRATCH/real-$1 ]] || mv "$SCRATCH/bin/$1" "$SCRATCH/real-$1"
  printf '#!/bin/bash\n%s\nexec "%s" "$@"\n' "$2" "$(readlink "$SCRATCH/real-$1")" >"$SCRATCH/bin/$1.new"
  chmod +x "$SCRATCH/bin/$1.new"
  mv "$SCRATCH/bin/$1.new" "$SCRATCH/bin/$1"
}

# in_phase PHASE TEXT: runs the text once, when task a's relaunch first calls git in that phase.
in_phase() {
  local journals="'$STATE'/a.recovery/transactions/*.json" once="$SCRATCH/once.$1"
  intercept git "if grep -qs '\"phase\":\"$1\"' $journals && mkdir '$once' 2>/dev/null; then { $2; } >'$once/log' 2>&1; fi"
}

is_frozen() { [[ $(ps -o stat= -p "$(worker_pid "$1")") == T* ]]; }
