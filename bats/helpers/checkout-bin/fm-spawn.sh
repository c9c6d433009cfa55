#!/usr/bin/env bash
# A stand-in for FirstMate's spawn: <id> <project>, or <id> --relaunch. Like some forks, it keeps few lines of a record.
set -eu
id=$1 state=$FM_HOME/state worktree=$FM_HOME/worktrees/$1 project=$2 generation=s$EPOCHSECONDS.$$ kept=
if [[ $2 == --relaunch ]]; then
  project=$(sed -n 's/^project=//p' "$state/$id.meta") worktree=$(sed -n 's/^worktree=//p' "$state/$id.meta")
  kept=$(grep -E '^(pr|backend)=' "$state/$id.meta" || true)
else
  git -C "$project" worktree add -q --detach --lock --reason "fm-$id" "$worktree"
  tmux has-session -t firstmate 2>/dev/null || tmux new-session -d -s firstmate
  tmux new-window -d -t firstmate: -n "fm-$id" -c "$worktree"
fi
report() { echo "echo v1 gen=$generation seq=\$\$ state=$1 source=claude-hook event=$2 ts=1 >$state/$id.busy-state"; }
echo "$generation" >"$state/$id.busy-gen"
mkdir -p "$worktree/.claude" && echo '*' >"$worktree/.claude/.gitignore"
jq -n --arg open "$(report busy user-prompt-submit)" --arg close "touch $state/$id.turn-ended; $(report idle stop)" \
  '{ hooks: { UserPromptSubmit: $open, Stop: $close } | map_values([{ hooks: [{ command: . }] }]) }' >"$worktree/.claude/settings.local.json"
printf '%s\n' "window=firstmate:fm-$id" "worktree=$worktree" "project=$project" harness=claude "spawn_gen=$generation" \
  ${kept:+"$kept"} ${FM_CONTROL_RELAUNCH_TX:+"control_relaunch_tx=$FM_CONTROL_RELAUNCH_TX"} >"$state/.$id.new"
mv "$state/.$id.new" "$state/$id.meta"
tmux send-keys -t "firstmate:fm-$id" \
  "GOTMPDIR=/tmp/fm-$id/gotmp claude --dangerously-skip-permissions \"\$(cat $FM_HOME/data/$id/brief.md)\"" Enter
