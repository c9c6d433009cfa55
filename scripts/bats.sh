#!/usr/bin/env bash
# bats.sh FILE...: runs the files side by side, longest first, and prints each one's results whole as it ends.
set -euo pipefail
bats=$(dirname "$0")/../node_modules/bats/bin/bats
# The tests mostly wait, so more of them run than there are cores.
jobs=${JOBS:-$(($(getconf _NPROCESSORS_ONLN) * 2))}
failed=$(mktemp)
trap 'rm -f "$failed"' EXIT

# shellcheck disable=SC2016,SC2012  # expanded by the shell that xargs starts; our file names are plain
# shellcheck disable=SC2011
ls -S "$@" | xargs -P "$jobs" -n 1 bash -c '
  results=$("$0" --tap --timing --print-output-on-failure "$2" 2>&1) || echo "$2" >>"$1"
  printf "# %s\n%s\n\n" "$2" "$results"' "$bats" "$failed"

if [[ -s $failed ]]; then
  sed 's/^/failed: /' "$failed" >&2
  exit 1
fi
echo "all $# files passed"
