# Helpers for tests in a FirstMate checkout. Load helpers/crew first. bats/README.md describes them.
# shellcheck disable=SC2034,SC2154  # variables are shared with helpers/crew and the test files

# checkout_setup [upstream|dnth]: the checkout that FM_BIN is in, or else a stand-in with our shims.
checkout_setup() {
  crew_setup
  if [[ -f $FM_BIN/fm-spawn.sh ]]; then
    CHECKOUT=${FM_BIN%/*}
  else
    stand_in_checkout "$@"
    accept
  fi
  use_checkout
}

# firstmate_setup: a copy of the real checkout that FIRSTMATE names, without our shims.
firstmate_setup() {
  crew_setup
  [[ -n ${FIRSTMATE:-} ]] || skip 'FIRSTMATE does not name a checkout'
  CHECKOUT=$SCRATCH/firstmate
  "$REPO/scripts/copy-checkout.sh" "$FIRSTMATE" "$CHECKOUT"
  use_checkout
}

# use_checkout: puts $CHECKOUT/bin on PATH, and provides what FirstMate's scripts expect around them.
use_checkout() {
  export PATH="$SCRATCH/bin:$CHECKOUT/bin:$PATH" FM_SPAWN_NO_GUARD=1
  # FirstMate keeps a task's files in /tmp/fm-<id>, so ids must differ between tests that run at once.
  ID=t$(tr -dc '[:alnum:]' <<<"${SCRATCH##*.}" | tr '[:upper:]' '[:lower:]')
  mkdir -p "$STATE"
  ln -s "$REPO/tests/support/treehouse.mjs" "$SCRATCH/bin/treehouse"
  git clone -q --bare "$PROJECT" "$SCRATCH/origin.git"
  git -C "$PROJECT" remote add origin "$SCRATCH/origin.git"
  # The bash knows an agent by its process's name, and does not tell it its task.
  rm "$SCRATCH/bin/claude"
  program claude "id=\${GOTMPDIR#/tmp/fm-} && id=\${id%/gotmp} && id=\${id#$UID-}
    FM_TASK_ID=\$id FM_TASK_INBOX='$STATE'/\$id.inbox exec -a claude node '$REPO/bin/fm-stand-in' \"\$@\""
}

teardown() {
  crew_teardown
  [[ -z ${ID:-} ]] || rm -rf "/tmp/fm-$ID"* "/tmp/fm-$UID-$ID"*
}

# stand_in_checkout [upstream|dnth]: a git repository at $CHECKOUT whose scripts only say how they were called.
stand_in_checkout() {
  CHECKOUT=$SCRATCH/firstmate
  git init -q "$CHECKOUT"
  mkdir -p "$CHECKOUT/bin" "$CHECKOUT/.agents/skills/other"
  touch "$CHECKOUT/.agents/skills/other/SKILL.md"
  sibling fm-crew-state.sh 'echo "state: unknown · source: none · stand-in"'
  local name names=(watch spawn control)
  if [[ ${1:-} == dnth ]]; then
    names+=(stall-recovery)
    sibling fm-wake-lib.sh 'fm_wake_status_seen_commit() { :; }'
  else
    sibling fm-wake-lib.sh 'fm_wake_signal_seen_current() { :; }'
  fi
  for name in "${names[@]}"; do
    # shellcheck disable=SC2016
    sibling "fm-$name.sh" '# Usage: see above.
set -eu
own_function() { echo sourced; }
[[ ${BASH_SOURCE[0]} == "$0" ]] || return 0
echo "bash ${0##*/}$(printf " <%s>" "$@")"
eval "${THEN:-}"'
  done
  git -C "$CHECKOUT" add .
  git -C "$CHECKOUT" commit -qm first
}

# program NAME TEXT: a bash script on PATH. sibling NAME TEXT: one in the checkout's bin/.
program() { write_script "$SCRATCH/bin/$1" "$2"; }
sibling() {
  write_script "$CHECKOUT/bin/$1" "$2"
  # A library that we compare has to be accepted again.
  [[ $1 != *-lib.sh && $1 != fm-backend.sh || ! -f $CHECKOUT/bin/.fm-custody/accepted.json ]] || accept
}
accept() { fm-custody install --replace "$CHECKOUT" >/dev/null; }
write_script() { printf '#!/usr/bin/env bash\n%s\n' "$2" >"$1" && chmod +x "$1"; }

# brief ID [TEXT]: the brief of a local-only ship.
brief() {
  mkdir -p "$FM_HOME/data/$1"
  printf '%s\n\nDelivery contract: mode=%s\n' "${2:-Wait for instructions.}" "${MODE:-local-only}" >"$FM_HOME/data/$1/brief.md"
}

# ship ID [BRIEF [FLAG...]]: as `spawn`, but through the checkout's fm-spawn.sh.
ship() {
  brief "$1" "${2:-}"
  fm-spawn.sh "$1" "$PROJECT" claude --mode "${MODE:-local-only}" --yolo off "${@:3}" >/dev/null 3>&- || return
  eventually is_settled "$1"
}

# record ID LINE...: a task that exists only as a record.
record() {
  printf '%s\n' "window=crew:fm-$1" "worktree=$PROJECT" "project=$PROJECT" "${@:2}" >"$STATE/$1.meta"
}

# drain: prints the waiting wakes, and acknowledges them as the supervisor would.
drain() {
  fm-wake-drain.sh 2>"$SCRATCH/drain.err"
  local -a ack
  read -ra ack < <(sed -n 's/^WAKE_ACK_REQUIRED: .*fm-wake-drain.sh //p' "$SCRATCH/drain.err") || return 0
  fm-wake-drain.sh "${ack[@]}" >/dev/null
}

# holding LOCK COMMAND...: runs it as a direct child of the process that holds state/LOCK.
holding() (
  mkdir "$STATE/$1"
  echo "$BASHPID" >"$STATE/$1/pid"
  local code=0
  "${@:2}" || code=$?
  [[ $(<"$STATE/$1/pid") == "$BASHPID" ]] || return 98
  rm -r "${STATE:?}/$1"
  return "$code"
)
