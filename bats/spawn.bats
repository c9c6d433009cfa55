#!/usr/bin/env bats
load helpers/crew

prompt() { worker_log "$1" | grep '^start' | tail -n 1 | cut -d' ' -f3- | jq -r '.[-1]'; }

@test "a ship starts on its own branch in a locked worktree of a project with no remote" {
  run -0 --separate-stderr fm-spawn a "$PROJECT" claude --brief - <<<'run: pwd >where.txt'
  [[ $output == "spawned a harness=claude kind=ship mode=local-only yolo=off window=firstmate:fm-a worktree=$FM_HOME/worktrees/a" ]]
  is_running "$(worker_pid a)"
  eventually grep -qx "$FM_HOME/worktrees/a" "$FM_HOME/worktrees/a/where.txt"
  [[ $(git -C "$(worktree a)" branch --show-current) == fm/a ]]
  git -C "$PROJECT" worktree list --porcelain | grep -qx 'locked fm-a'
  [[ $(git -C "$(worktree a)" status --porcelain) == '?? where.txt' ]]
}

@test "a scout starts from the tip of origin, with the configured agent and a brief written by hand" {
  git clone -q "$PROJECT" "$SCRATCH/clone"
  git -C "$PROJECT" commit -q --allow-empty -m newer
  mkdir -p "$FM_HOME/data/s" "$FM_HOME/config"
  printf '\xef\xbb\xbfLook\r\naround' >"$FM_HOME/data/s/brief.md"
  printf '\xef\xbb\xbf Claude \r\n' >"$FM_HOME/config/crew-harness"
  run -0 --separate-stderr fm-spawn s "$SCRATCH/clone" --scout --json
  [[ $(jq -c '[.result, .kind, .harness, .mode]' <<<"$output") == '["spawned","scout","claude",null]' ]]
  [[ $(git -C "$(worktree s)" log -1 --format=%s) == newer ]]
  [[ $(told s | tr -d '\r') == *$'Look\naround' ]]
}

@test "paths, ids, models and briefs stay text under LANG=C" {
  crew_teardown
  # shellcheck disable=SC2016
  crew_setup 'it'\''s "né" $(touch pwned) #(touch pwned) #{pid} 100% a;'
  # shellcheck disable=SC2016
  text='"; touch pwned; '\''$(touch pwned)'\'' `touch pwned` $& {model} é;'
  spawn v1.2 "$text" --model "$text"
  [[ $(told v1.2) == "$text" ]]
  worker_log v1.2 | head -n 1 | cut -d' ' -f3- | jq -e --arg text "$text" '.[2] == $text'
  fm-task-inbox send v1.2 "$text"
  eventually is_handled v1.2
  fm-control v1.2 relaunch --note "$text"
  field_is v1.2 .agent alive
  [[ -z $(find "$SCRATCH" -name pwned) && ! -e pwned ]]
}

@test "a very long brief is stored whole, and pointed to" {
  head -c 2000000 /dev/zero | tr '\0' x >"$SCRATCH/note"
  fm-spawn b "$PROJECT" claude --brief "$SCRATCH/note"
  [[ $(prompt b) == *"Read the brief at $FM_HOME/data/b/brief.md and follow it exactly."* ]]
  cmp "$SCRATCH/note" "$FM_HOME/data/b/brief.md"
}

@test "an agent that ends as it starts leaves nothing half-made" {
  next_mood a crash
  run -1 fm-spawn a "$PROJECT" claude --brief - <<<'Go.'
  [[ $output == *'the stand-in crashed'*'no task was created' ]]
  [[ -z $(find "$FM_HOME" ! -type d) && -z $(pane a) ]]
  [[ $(git -C "$PROJECT" worktree list | wc -l) == 1 && $(git -C "$PROJECT" branch | wc -l) == 1 ]]
  next_mood a
  spawn a
}

@test "start-up files that never finish are a failure, and start no worker" {
  echo 'sleep 600' >"$HOME/.bashrc"
  FM_CONTROL_LAUNCH_WAIT=1 run -1 fm-spawn a "$PROJECT" claude --brief - <<<'Go.'
  [[ $output == *'start-up files of /bin/bash did not finish'* && ! -e $FM_STAND_IN_DIR/a.log && ! -e $STATE/a.meta ]]
}

@test "an agent that comes up in a dialog is reported, and nothing is typed into it" {
  next_mood a dialog
  run -0 fm-spawn a "$PROJECT" claude --brief - <<<'Go.'
  [[ $output == *'waits in a dialog'*'Do you trust this folder?'* ]]
  run -0 fm-task-inbox send a hello
  [[ $output == *'the agent shows a dialog'* ]]
  run ! eval 'screen a | grep -q Firstmate'
}

@test "a new task is not bound by the sweep that an earlier one left at its worktree's path" {
  spawn a
  records="$PROJECT/.git/fm/pr-sweep/$(printf %s "$(worktree a)" | sha256sum | cut -d' ' -f1)"
  mkdir -p "$records"
  echo left >"$records/state.json"
  field_is a .pr_sweep.phase damaged
  fm-custody retire a
  spawn a
  field_is a .pr_sweep null
  [[ $(cat "$records".*/state.json) == left ]]
}

@test "spawns of different tasks may run at once" {
  for id in a b c; do fm-spawn "$id" "$PROJECT" claude --brief - <<<'Go.' 3>&- & done
  wait
  for id in a b c; do field_is "$id" .agent alive; done
}

@test "bad input gets one line, FirstMate's exit code and no change" {
  brief="$SCRATCH/brief"
  echo Go. >"$brief"
  refuses 2 'invalid task id' fm-spawn 'a;b' "$PROJECT" claude --brief "$brief"
  refuses 1 'export FM_HOME=' env -u FM_HOME fm-spawn a "$PROJECT" claude --brief "$brief"
  refuses 1 'no brief at' fm-spawn a "$PROJECT" claude
  refuses 1 'no such file' fm-spawn a "$PROJECT" claude --brief "$SCRATCH/absent"
  refuses 1 'is empty' fm-spawn a "$PROJECT" claude --brief /dev/null
  refuses 1 'limit of 4 MiB' fm-spawn a "$PROJECT" claude --brief /dev/zero
  refuses 1 'choose an agent' fm-spawn a "$PROJECT" --brief "$brief"
  refuses 1 'unknown harness' fm-spawn a "$PROJECT" nope --brief "$brief"
  refuses 1 'pi is not on PATH' fm-spawn a "$PROJECT" pi --brief "$brief"
  refuses 1 'not a git working tree' fm-spawn a "$SCRATCH/user" claude --brief "$brief"
  refuses 1 'invalid model name' fm-spawn a "$PROJECT" claude --brief "$brief" --model=--help
  refuses 1 'not a scout' fm-spawn a "$PROJECT" claude --brief "$brief" --scout --yolo on
  refuses 1 'cannot start a worker on' fm-spawn a "$PROJECT" claude --brief "$brief" --backend zellij
  mkdir "$SCRATCH/bare"
  ln -s "$SCRATCH"/bin/{node,git,claude} "$SCRATCH/bare"
  refuses 1 'tmux could not be started' env PATH="$SCRATCH/bare:$FM_BIN" fm-spawn a "$PROJECT" claude --brief "$brief"
  printf '\xff\xfeG\0o\0' >"$SCRATCH/utf16"
  refuses 1 'save it as UTF-8' fm-spawn a "$PROJECT" claude --brief "$SCRATCH/utf16"
  spawn a
  refuses 1 'already exists' fm-spawn a "$PROJECT" claude --brief "$brief"
  (cd "$STATE" && seq -f 't%g.meta' 1999 | xargs touch)
  refuses 1 'limit of 2000 tasks' fm-spawn b "$PROJECT" claude --brief "$brief"
}

@test "a raw command runs as shell text, and runs again on a relaunch" {
  run -0 --separate-stderr fm-spawn a "$PROJECT" 'OWN=1 claude --own-flag __BRIEF__' --brief - <<<'Go.'
  [[ $output == 'spawned a harness=claude '* ]]
  fm-control a relaunch --note again
  eventually eval 'starts a | grep -qx 2'
  [[ $(worker_log a | grep -cF "[\"--own-flag\",\"$FM_HOME/data/a/brief.md\"]") == 2 && $(live_workers a | wc -l) == 1 ]]
}
