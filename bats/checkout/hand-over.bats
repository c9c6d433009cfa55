#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout

setup() { checkout_setup; }

SHIP=(--mode local-only --yolo off)

# handed SCRIPT ARGUMENT...: the checkout's own script ran, with exactly these arguments.
handed() {
  run -0 "$@"
  [[ $output == "bash $1$(printf ' <%s>' "${@:2}")" ]] || { echo "it said: $output"; return 1; }
}

@test "spawns that are not native go to the checkout's script" {
  handed fm-spawn.sh mate 'a "home"' --secondmate
  handed fm-spawn.sh a "$PROJECT" claude "${SHIP[@]}" --backend zellij
  handed fm-spawn.sh a "$PROJECT" hermes "${SHIP[@]}"
  handed fm-spawn.sh a "$PROJECT" gemini --scout
  lookalike kimi
  RELEASE=0.29.1 handed fm-spawn.sh a "$PROJECT" kimi --scout
  handed fm-spawn.sh a=x b=y --harness hermes --scout
  handed fm-spawn.sh a "$PROJECT" claude --scout --from-a-newer-firstmate
  HERDR_ENV=1 handed fm-spawn.sh a "$PROJECT" claude --scout
  FM_BACKEND=orca handed fm-spawn.sh a "$PROJECT" claude --scout
  sibling fm-harness.sh 'echo hermes'
  handed fm-spawn.sh a "$PROJECT" --scout
  configure backend $'\xef\xbb\xbf Cmux\r'
  handed fm-spawn.sh a "$PROJECT" claude --scout
  refuses 1 'has no --brief' fm-spawn.sh a "$PROJECT" claude --scout --brief -
}

@test "control goes by the task's record, and recovery never does" {
  record mate harness=claude kind=secondmate
  record far harness=claude backend=zellij
  record other harness=hermes
  record own harness=claude
  handed fm-control.sh mate exit
  handed fm-control.sh far interrupt
  handed fm-control.sh other relaunch --note 'a "note"'
  handed fm-control.sh own relaunch --note x --harness hermes
  handed fm-control.sh own switch-model --model provider/id
  handed fm-spawn.sh far --relaunch
  FM_CONTROL_RELAUNCH_TX=1.2.3 handed fm-spawn.sh own --relaunch
  [[ $(fm-control.sh far status --json | jq -r .agent) == unknown ]]
}

@test "the script gets our input and none of the shim's environment, and gives its exit code" {
  THEN='cat; env | grep ^FM_CUSTODY_CHECKOUT || exit 7' run -7 fm-spawn.sh mate --secondmate <<<'typed'
  [[ ${lines[1]} == typed && ${#lines[@]} == 2 ]]
}

@test "a script that was handed a task keeps its own calls, but not those of what it starts" {
  record far harness=claude backend=zellij
  THEN='THEN= fm-spawn.sh a --scout; sh -c "fm-spawn.sh --help || exit"' run -0 fm-control.sh far exit
  [[ ${lines[1]} == 'bash fm-spawn.sh <a> <--scout>' && ${lines[2]} == 'fm-spawn <id>'* ]]
}

@test "a script that inherits a lock is the direct child of its holder" {
  record far harness=claude backend=zellij
  export THEN='[[ $(<"$FM_HOME/state/.control-far.lock/pid") == "$PPID" ]] && echo inherited'
  run -0 holding .control-far.lock fm-spawn.sh far --relaunch
  [[ ${lines[1]} == inherited ]]
  run -0 holding .control-far.lock fm-control.sh far relaunch --lock-preheld --note x
  [[ ${lines[1]} == inherited ]]
}

@test "nothing is handed over while a relaunch of ours is open" {
  ship "$ID"
  mood "$ID" swallow
  FM_CONTROL_EXIT_WAIT=600 fm-control.sh "$ID" relaunch --note again 3>&- &
  eventually grep -qx phase=stopping "$STATE/$ID.control-relaunch"
  kill -KILL "$!"
  refuses 1 'is open' fm-control.sh "$ID" relaunch --note x --harness hermes
}

@test "a task on another backend is rung through the checkout, and its recovery escalates" {
  record far harness=claude backend=zellij
  sibling fm-backend.sh 'fm_backend_agent_state() { echo alive; }
    fm_backend_composer_state() { cat "$FM_HOME/composer"; }
    fm_backend_send_text_submit() { echo "$1 $2 $3" >>"$FM_HOME/typed"; echo empty; }'
  echo pending >"$FM_HOME/composer"
  run -0 fm-task-inbox.sh send far hello
  [[ $output == *'the input box is not empty'* && ! -e $FM_HOME/typed ]]
  echo empty >"$FM_HOME/composer"
  fm-task-inbox.sh ring far
  grep -q '^zellij crew:fm-far : Firstmate instruction waiting: ' "$FM_HOME/typed"
  fm-watch.sh --follow >"$SCRATCH/watch.log" 2>&1 3>&- &
  disown
  eventually disposition_is far escalated
  field_is far .budget.used 0
  field_is far .reason unsupported-task
}

@test "a box that our row does not find is left to a checkout that proves it empty" {
  mkdir -p "$FM_HOME/config/harnesses"
  ship "$ID"
  echo '{"version":1,"executable":"claude","signals":"claude-hooks","processName":"claude","interruptKeys":[],"composer":{"prompt":"^none"}}' \
    >"$FM_HOME/config/harnesses/claude.json"
  sibling fm-backend.sh 'fm_backend_agent_state() { echo alive; }; fm_backend_composer_state() { echo empty; }
    fm_backend_send_text_submit() { echo empty; }'
  [[ $(fm-task-inbox.sh send "$ID" --json hello) == *behind-turn*"rang FirstMate's doorbell"* ]]
  sibling fm-task-inbox-lib.sh 'fm_task_inbox_ring() { :; }'
  [[ $(fm-task-inbox.sh ring "$ID" --json) == *'no input box'* ]]
}

@test "a raw claude's hooks name no task, and a user's own file is kept" {
  brief "$ID"
  fm-spawn.sh "$ID" "$PROJECT" 'claude __BRIEF__' --scout 3>&-
  settings=$(worktree "$ID")/.claude/settings.local.json
  grep -q Stop "$settings"
  run ! grep "$ID" "$settings"
  echo '{"own": 1}' >"$settings"
  fm-control.sh "$ID" relaunch --note again 3>&-
  [[ $(<"$settings") == '{"own": 1}' ]]
  field_is "$ID" .turn unknown
}

@test "a raw opencode gets our plugin, and keeps its own permissions" {
  program opencode "echo \"\$OPENCODE_CONFIG_CONTENT\" >$SCRATCH/seen; exec sleep 600"
  brief "$ID"
  FM_CONTROL_SETTLE_WAIT=0.2 fm-spawn.sh "$ID" "$PROJECT" 'opencode --own' --scout 3>&-
  eventually jq -e 'keys == ["plugin"]' "$SCRATCH/seen"
}

@test "a worker inherits neither the shim's checkout nor its supervisor's identity" {
  CURSOR_AGENT=1 ship "$ID" "run: env >$SCRATCH/env"
  run -1 grep 'FM_CUSTODY\|CURSOR_AGENT=1' "$SCRATCH/env"
}

@test "the guard's warning and a weaker mode than the project's are passed on" {
  sibling fm-guard.sh 'echo "no watcher is running" >&2; exit 1'
  sibling fm-project-mode.sh '[[ $* == "--raw project" ]] && echo no-mistakes off'
  sibling fm-harness.sh 'echo claude'
  brief "$ID"
  FM_SPAWN_NO_GUARD='' run -0 --separate-stderr fm-spawn.sh "$ID" "$PROJECT" "${SHIP[@]}" 3>&-
  [[ ${stderr_lines[0]} == 'no watcher is running' && ${stderr_lines[1]} == 'notice: '*'posture for project is no-mistakes' ]]
}

@test "a slow guard finds an empty home empty, and is heard before a refusal" {
  sibling fm-guard.sh 'sleep 2; echo "in flight: $(find "$FM_STATE_OVERRIDE" -name "*.meta" | wc -l)" >&2'
  brief "$ID"
  FM_SPAWN_NO_GUARD='' run -0 --separate-stderr fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" 3>&-
  [[ ${stderr_lines[0]} == 'in flight: 0' ]]
  FM_SPAWN_NO_GUARD='' run -1 --separate-stderr fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}" 3>&-
  [[ ${stderr_lines[0]} == 'in flight: 1' && ${stderr_lines[1]} == *'already exists'* ]]
}

@test "where we launch, a restricted permission mode refuses a spawn and a relaunch" {
  ship "$ID"
  configure claude-permission-mode auto
  run ! ship "$ID-b"
  [[ $output == *'claude-permission-mode restricts this worker'* && ! -e $STATE/$ID-b.meta ]]
  run -1 fm-control.sh "$ID" relaunch --note again
  [[ $output == *'restricts this worker'* && $(starts "$ID") == 1 && $(live_workers "$ID" | wc -l) == 1 ]]
}
