#!/usr/bin/env bats
# shellcheck disable=SC2016
load ../helpers/crew
load ../helpers/checkout

setup() { firstmate_setup; }

# forever COMMAND...: in the background, started again whenever it dies.
forever() {
  while [[ ! -e $SCRATCH/stop ]]; do "$@" || true; done >/dev/null 2>&1 3>&- &
  disown
}
count() { grep -c "^$1" "$SCRATCH/log"; }
is_enough() { sleep 1 && (($(count enter) >= ${ROUNDS:-5000})); }

@test "bash and Node contend for one lock, with holders killed, and never overlap" {
  "$REPO/node_modules/.bin/esbuild" "$REPO/tests/support/lock-racer.ts" --bundle --platform=node \
    --packages=external --log-level=error --outfile="$SCRATCH/racer.cjs"
  program bash-racer '. "$1/bin/fm-wake-lib.sh"
    while :; do
      until fm_lock_try_acquire "$2"; do sleep 0.01; done
      echo "enter bash $$" >>"$3"
      sleep 0.001
      ((RANDOM % 25)) || kill -KILL $$
      echo "leave bash $$" >>"$3"
      fm_lock_release "$2"
    done'
  for _ in 1 2; do
    forever bash-racer "$CHECKOUT" "$STATE/.race.lock" "$SCRATCH/log"
    forever node "$SCRATCH/racer.cjs" "$STATE/.race.lock" "$SCRATCH/log"
  done
  PATIENCE=3600 eventually is_enough
  touch "$SCRATCH/stop"
  for side in bash node; do
    turns=$(count "enter $side") killed=$((turns - $(count "leave $side")))
    echo "# $side held the lock $turns times, and was killed holding it $killed times" >&3
    ((turns * 10 >= ${ROUNDS:-5000} && killed > 1))
  done
  # A holder that leaves was the last to enter. One that was killed never leaves.
  awk '$1 == "leave" && $3 != holder { print "overlap at line " NR; bad = 1 } { holder = $1 == "enter" ? $3 : "" } END { exit bad }' "$SCRATCH/log"
}
