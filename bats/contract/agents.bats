#!/usr/bin/env bats
# The agents whose turns are read from their logs, and raw commands. It holds for ours and for the bash.
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout

setup() { checkout_setup; }

SHIP=(--mode local-only --yolo off)

# lives AGENT ARGUMENTS: it is started with those arguments, does its brief, and is interrupted, relaunched and ended.
lives() {
  lookalike "$1"
  brief "$ID" "run: env >$SCRATCH/env"
  next_mood "$ID" hold-turn
  CLAUDECODE=1 run -0 --separate-stderr fm-spawn.sh "$ID" "$PROJECT" "$1" "${SHIP[@]}" --model big --effort max 3>&-
  [[ $output == "spawned $ID harness=$1 kind=ship "* && -z $(meta "$ID" busy_gen) ]]
  eventually test -s "$SCRATCH/env"
  has_logged "$ID" "^start .*${2//WORKTREE/$(worktree "$ID")}"
  run -0 --separate-stderr fm-control.sh "$ID" interrupt
  [[ $output == "interrupt-delivered $ID harness=$1 backend=tmux verified=agent-alive cancel="* ]]
  CANCEL=${output##*=}
  eventually has_logged "$ID" '^cancelled'
  next_mood "$ID"
  run -0 --separate-stderr fm-control.sh "$ID" relaunch --note again 3>&-
  [[ $output == "relaunched $ID harness=$1 from=$1 model=big effort=max "* ]]
  eventually has_logged "$ID" '^completed'
  mood "$ID" drop-enter
  FM_CONTROL_EXIT_WAIT=60 run -0 --separate-stderr fm-control.sh "$ID" exit
  [[ $output == "stopped $ID harness=$1 "* && $(worker_log "$ID" | grep -c '^input "/exit"') == 2 ]]
  [[ -z $(git -C "$(worktree "$ID")" status --porcelain) ]]
}

@test "cursor is pinned to its worktree, and is not taken for its supervisor" {
  lives cursor '"--trust","--yolo","--model","big","--workspace","WORKTREE",".*launch-brief: '
  run ! grep ^CLAUDECODE= "$SCRATCH/env"
  grep -qx "workspace_root=$(worktree "$ID")" "$STATE/$ID.cursor-session"
  [[ $(grep -c ^prior_conversation= "$STATE/$ID.cursor-session") == 1 && $CANCEL == unconfirmed ]]
}

@test "grok is started without an effort that it lacks" {
  lives grok '"--always-approve","--model","big","[^"]*launch-brief: '
}

@test "kimi is typed the path of its brief" {
  lives kimi '"--model","big"'
  has_logged "$ID" '"--auto"'
  has_logged "$ID" "^input \"Read the brief at $FM_HOME/data/$ID/brief.md and follow it exactly.\"\$"
}

@test "muse keeps the user's other rules to itself, and confirms a cancel" {
  lives muse '"--yolo","--model","big","--reasoning-effort","ultra",".*launch-brief: '
  grep -qx MUSE_EXPERIMENTAL_FOREIGN_PERSONAL_CONTEXT_KILL=on "$SCRATCH/env"
  [[ $(grep -c ^prior_log= "$STATE/$ID.muse-session") == 1 && $CANCEL == confirmed ]]
}

@test "cursor needs a model that it lists, and muse a credential that its pane will have" {
  lookalike cursor
  lookalike muse
  brief "$ID"
  run -1 fm-spawn.sh "$ID" "$PROJECT" cursor --scout --model bi
  rm "$HOME/.config/muse/auth.json"
  tmux new-session -d -s firstmate 3>&-
  run -1 fm-spawn.sh "$ID" "$PROJECT" muse --scout
  [[ ! -e $STATE/$ID.meta ]]
  tmux set-environment -t firstmate META_API_KEY key
  run -0 fm-spawn.sh "$ID" "$PROJECT" muse --scout 3>&-
}

@test "an agent is found where its installer puts it, and a stranger called agent is not cursor" {
  lookalike cursor
  lookalike kimi
  brief "$ID"
  brief "$ID-b"
  mkdir -p "$HOME/.kimi-code/bin" "$HOME/.local/"{bin,share/cursor-agent/versions/1}
  mv "$SCRATCH/bin/kimi" "$HOME/.kimi-code/bin"
  mv "$SCRATCH/bin/cursor-agent" "$HOME/.local/share/cursor-agent/versions/1"
  program agent :
  run -1 fm-spawn.sh "$ID" "$PROJECT" cursor --scout
  ln -s ../share/cursor-agent/versions/1/cursor-agent "$HOME/.local/bin/agent"
  FM_CONTROL_SETTLE_WAIT=30 run -0 fm-spawn.sh "$ID" "$PROJECT" cursor --scout 3>&-
  run -0 fm-spawn.sh "$ID-b" "$PROJECT" kimi --scout 3>&-
}

@test "a raw command is recorded by its program, and has its placeholders filled" {
  program tool "printf '%s\n' \"\$OWN\" \"\$@\" >$SCRATCH/seen; exec sleep 600"
  brief "$ID"
  raw='OWN=1 tool __BRIEF__ __WORKTREE__ __TURNEND__ __OTHER__'
  FM_CONTROL_SETTLE_WAIT=0.2 run -0 --separate-stderr fm-spawn.sh "$ID" "$PROJECT" "$raw" --scout 3>&-
  [[ $output == "spawned $ID harness=tool kind=scout "* ]]
  eventually grep -q OTHER "$SCRATCH/seen"
  [[ $(xargs <"$SCRATCH/seen") == "1 $FM_HOME/data/$ID/brief.md $(worktree "$ID") $STATE/$ID.turn-ended __OTHER__" ]]
}

@test "a raw command that starts claude still reports its turns" {
  brief "$ID"
  fm-spawn.sh "$ID" "$PROJECT" 'claude __MODELFLAG__--own "$(cat __BRIEF__)"' --scout --model big 3>&-
  eventually is_idle "$ID"
  has_logged "$ID" '"--model","big","--own","Wait for'
  [[ -e $STATE/$ID.turn-ended && -z $(git -C "$(worktree "$ID")" status --porcelain) ]]
}

# was_wired AGENT PATH...: an ended task of that agent, with files such as FirstMate's own spawn leaves.
was_wired() {
  fm-control.sh "$ID" exit
  sed -i "s/^harness=.*/harness=$1/" "$STATE/$ID.meta"
  for path in "${@:2}"; do
    mkdir -p "${path%/*}"
    echo "${TEXT:-fm.0123456789ab}" >"$path"
  done
}

@test "a relaunch retires the hooks and tokens of the last agent" {
  lookalike cursor
  ship "$ID"
  tree=$(worktree "$ID")
  printf '%s\n' .opencode '.fm-*' .claude >>"$PROJECT/.git/info/exclude"
  retires() {
    was_wired "$@"
    fm-spawn.sh "$ID" --relaunch --harness cursor 3>&-
    eventually has_logged "$ID" '^completed'
    for path in "${@:2}"; do [[ ! -e $path ]]; done
  }
  TEXT=bin/fm-busy-event.sh retires claude "$tree/.claude/settings.local.json"
  TEXT=bin/fm-busy-event.sh retires opencode "$tree/.opencode/plugins/fm-busy-state.js"
  retires grok-2 "$tree/.fm-grok-turnend" "$STATE/$ID.grok-turnend-token" "$HOME/.grok/hooks/fm-turn-end.d/fm.0123456789ab"
  retires kimi "$tree/.fm-kimi-turnend" "$STATE/$ID.kimi-turnend-token" "$HOME/.kimi-code/fm-turn-end.d/fm.0123456789ab"
  retires muse "$STATE/$ID.muse-session" "$STATE/$ID.muse-session-current"
}

@test "the hooks of a raw claude do not outlive it" {
  lookalike cursor
  brief "$ID"
  fm-spawn.sh "$ID" "$PROJECT" 'claude "$(cat __BRIEF__)"' --scout 3>&-
  eventually is_idle "$ID"
  fm-control.sh "$ID" relaunch --harness cursor --note again 3>&-
  [[ ! -e $(worktree "$ID")/.claude/settings.local.json ]]
}

# bats test_tags=bash-fault
@test "a relaunch leaves settings that are the worker's own, or that git sees" {
  ship "$ID"
  own=$(worktree "$ID")/.claude/settings.local.json seen=$(worktree "$ID")/.opencode/plugins/fm-busy-state.js
  echo .claude >>"$PROJECT/.git/info/exclude"
  TEXT='{}' was_wired claude "$own"
  TEXT=bin/fm-busy-event.sh was_wired claude "$seen"
  fm-spawn.sh "$ID" --relaunch 3>&-
  [[ $(<"$own") == '{}' && -e $seen ]]
}

@test "a relative settings directory is the caller's, not the worktree's" {
  lookalike muse
  brief "$ID" "run: env >$SCRATCH/env"
  cd "$HOME"
  mkdir data
  XDG_CONFIG_HOME=.config XDG_DATA_HOME=data fm-spawn.sh "$ID" "$PROJECT" muse --scout 3>&-
  eventually grep -qx "XDG_CONFIG_HOME=$HOME/.config" "$SCRATCH/env"
  grep -qx "sessions_root=$HOME/data/muse/sessions" "$STATE/$ID.muse-session"
}
