#!/usr/bin/env bash
# A stand-in for FirstMate's control: <id> exit, or <id> relaunch --note <text>.
set -eu
# shellcheck source=/dev/null
. "${0%/*}/fm-backend.sh"
id=$1 lock=$FM_HOME/state/.control-$1.lock
die() { echo "error: $1" >&2 && exit 1; }
agent_is() { [[ $(fm_backend_agent_state tmux "firstmate:fm-$id") == "$1" ]]; }
mkdir "$lock" 2>/dev/null || die "another lifecycle action is already running for task $id"
echo $$ >"$lock/pid" && trap 'rm -r "$lock"' EXIT
! agent_is missing || die "task $id's recorded endpoint is gone, so there is no agent to stop"
agent_is dead || tmux send-keys -t "firstmate:fm-$id" /exit Enter
until agent_is dead; do sleep 0.1; done
[[ $2 == relaunch ]] || exit 0
printf '\n## Progress note\n%s\n' "$4" >>"$FM_HOME/data/$id/brief.md"
FM_CONTROL_RELAUNCH_TX=$$.$RANDOM "${0%/*}/fm-spawn.sh" "$id" --relaunch
until agent_is alive; do sleep 0.1; done
