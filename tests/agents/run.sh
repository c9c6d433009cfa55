#!/usr/bin/env bash
# Usage: run.sh DIRECTORY AGENT [NODE ARGUMENT...]
# Runs one agent's tests with an empty environment, in namespaces that have only a loopback interface and
# only their own processes. DIRECTORY is where install.sh put the agents.
# HERDR and FIRSTMATE are passed on, for herdr.test.ts, and ROUNDS and WORKERS for the benchmarks.
set -euo pipefail
directory=$(cd "$1" && pwd) agent=$2
shift 2
cd "$(dirname "$0")/../.."
(($#)) || set -- "tests/agents/$agent.test.ts"

if ((EUID != 0)); then
  entry=(--map-current-user --keep-caps) user=(--ambient-caps=-all --inh-caps=-all)
else
  # Root hands over to nobody where it can.
  entry=() user=(--reuid=65534 --regid=65534 --clear-groups)
  setpriv "${user[@]}" test -r "$PWD/package.json" -a -r "$directory" -a -x "$(command -v node)" || user=()
fi

# The shell stays on as the first process, to collect orphans. When it ends, so does everything else.
# shellcheck disable=SC2016
exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin AGENTS_DIR="$directory" TSX_DISABLE_CACHE=1 \
  HERDR="${HERDR:-}" FIRSTMATE="${FIRSTMATE:-}" ROUNDS="${ROUNDS:-}" WORKERS="${WORKERS:-}" \
  unshare "${entry[@]}" --net --pid --mount-proc --kill-child \
  bash -c 'ip link set lo up && "$@"; exit' - \
  setpriv "${user[@]}" "$(node -p process.execPath)" --import tsx --test-reporter=spec "$@"
