#!/usr/bin/env bats
# The agents and options of fm-spawn.sh that only dnth's fork has, against stand-ins for its scripts.
# shellcheck disable=SC2016,SC2154
load ../helpers/crew
load ../helpers/checkout

setup() { checkout_setup dnth; }

SHIP=(--mode local-only --yolo off)

# The hook that this installs follows the pointer to the token, and reports under the generation that it names.
hermes_bridge() {
  lookalike hermes
  write_script "$SCRATCH/bridge" 'entry=$HERMES_HOME/fm-turn-end.d/$(sed s/^token=// .fm-hermes-turnend)
    get() { jq -r ".$1" "$entry"; }
    [[ -e $(get session_file) ]] || echo "$2" >"$(get session_file)"
    [[ $1 == busy ]] || touch "$(get turnend).$(get spawn_gen)"
    record=$(get state)/$(get id).busy-state
    seq=$(sed "s/.* seq=\([0-9]*\) .*/\1/" "$record")
    echo "v1 gen=$(get gen) seq=$((seq + 1)) state=$1 source=hermes-hook event=reported ts=$(date +%s)" >"$record.tmp"
    mv "$record.tmp" "$record"'
  sibling fm-hermes-turnend-hook.sh '[[ $1 == install && -x $HERMES_BIN ]] && cp '"$SCRATCH"'/bridge "$HERMES_HOME/fm-turn-end.sh"'
  sibling fm-task-inbox-lib.sh 'fm_task_inbox_ring() { tmux send-keys -t "$2" ring Enter; }'
}

@test "hermes is typed its effort and its brief, and a wedged one is recovered into its own session" {
  hermes_bridge
  brief "$ID"
  next_mood "$ID" drop-enter
  fm-spawn.sh "$ID" "$PROJECT" hermes "${SHIP[@]}" --effort high 3>&-
  has_logged "$ID" "\"chat\",\"--tui\",\"--in\",\"$(worktree "$ID")\".*\"--model\",\"gpt-5.6-sol\",\"--reasoning\",\"high\"]"
  [[ $(worker_log "$ID" | grep ^input | cut -c 8-22 | xargs -d '\n') == '/reasoning high Read the brief ' ]]
  token=$(meta "$ID" hermes_owner_token)
  [[ $(meta "$ID" model) == gpt-5.6-sol && $(meta "$ID" hermes_home) == "$HOME/.hermes" ]]
  [[ $(ps -o tpgid= -p "$(worker_pid "$ID")" | xargs) == "$(worker_pid "$ID")" ]]
  grep -qxz "FM_HERMES_TASK_TOKEN=$token" "/proc/$(worker_pid "$ID")/environ"

  eventually field_is "$ID" .turn idle
  next_mood "$ID"
  FM_CUSTODY_CHECKOUT=$CHECKOUT stall "$ID"
  fm-control.sh "$ID" recover --wait 3>&-
  disposition_is "$ID" recovered
  has_logged "$ID" "\"--resume\",\"$(<"$STATE/$ID.hermes-session")\""
  [[ $(meta "$ID" hermes_owner_token) == "$token" && $(<"$STATE/$ID.hermes-turnend-token") == "$token" ]]
  [[ $(ls "$HOME/.hermes/fm-turn-end.d") == "$token" && $(git -C "$(worktree "$ID")" status --porcelain) == '?? result.txt' ]]
}

@test "hermes is interrupted only in a turn, and is not stopped for a session that could not be resumed" {
  hermes_bridge
  brief "$ID"
  next_mood "$ID" hold-turn
  fm-spawn.sh "$ID" "$PROJECT" hermes "${SHIP[@]}" 3>&-
  eventually fm-control.sh "$ID" interrupt
  eventually field_is "$ID" .turn idle
  run -1 fm-control.sh "$ID" interrupt
  [[ $output == *'outside one the key would end hermes'* ]]
  echo second >>"$STATE/$ID.hermes-session"
  refuses 1 'does not hold one session id' fm-control.sh "$ID" relaunch --note again
  is_running "$(worker_pid "$ID")"
}

@test "hermes is not rung, and so not replaced, in a turn that only its screen shows" {
  hermes_bridge
  brief "$ID"
  fm-spawn.sh "$ID" "$PROJECT" hermes "${SHIP[@]}" 3>&-
  eventually field_is "$ID" .turn idle
  mood "$ID" unreported hold-turn
  tmux send-keys -t "$(pane "$ID")" work Enter
  shows_turn() { [[ $(screen "$ID") == *computing* ]]; }
  eventually shows_turn
  [[ $(fm-task-inbox.sh send "$ID" --json hello | jq -r .ring.outcome) == skipped ]]
  FM_CUSTODY_CHECKOUT=$CHECKOUT watch
  eventually grep -q 'typing could cancel' "$SCRATCH/watch.log"
  [[ $(starts "$ID") == 1 && $(live_workers "$ID" | wc -l) == 1 ]]
}

@test "an installer refuses before the old worker is stopped, and a token is named before any record has it" {
  hermes_bridge
  ship "$ID"
  cp "$CHECKOUT/bin/fm-hermes-turnend-hook.sh" "$SCRATCH/installer"
  sibling fm-hermes-turnend-hook.sh 'echo no PyYAML >&2; exit 1'
  refuses 1 'no PyYAML' fm-control.sh "$ID" relaunch --note again --harness hermes
  cp "$SCRATCH/installer" "$CHECKOUT/bin/fm-hermes-turnend-hook.sh"
  mood "$ID" swallow
  FM_CONTROL_EXIT_WAIT=600 fm-control.sh "$ID" relaunch --note again --harness hermes 3>&- &
  eventually grep -qx phase=stopping "$STATE/$ID.control-relaunch"
  [[ -s $STATE/$ID.hermes-turnend-token && -z $(meta "$ID" hermes_owner_token) ]]
}

@test "a hermes that takes no brief is not spawned, and leaves no token" {
  hermes_bridge
  brief "$ID"
  next_mood "$ID" swallow
  FM_CONTROL_SETTLE_WAIT=5 run -1 fm-spawn.sh "$ID" "$PROJECT" hermes "${SHIP[@]}" 3>&-
  [[ $output == *'hermes '*' its brief'*'no task was created' && -z $(live_workers "$ID") ]]
  [[ -z $(ls "$HOME/.hermes/fm-turn-end.d") && ! -e $STATE/$ID.hermes-turnend-token ]]
}

@test "devin gets the fork's configuration and a token, and is recovered once it has died" {
  lookalike devin
  brief "$ID"
  sibling fm-devin-config.sh 'echo {} >"$1/$2.devin-config.json"'
  sibling fm-devin-turnend-hook.sh 'mkdir -p "$2/.devin" && echo "$XDG_CONFIG_HOME" >"$2/.devin/config.local.json"'
  sibling fm-harness.sh 'echo devin'
  export FM_CONTROL_SETTLE_WAIT=0.5
  refuses 1 'devin supervise devin' fm-spawn.sh "$ID" "$PROJECT" devin "${SHIP[@]}"
  sibling fm-harness.sh 'echo claude'
  XDG_CONFIG_HOME=$HOME/own fm-spawn.sh "$ID" "$PROJECT" devin "${SHIP[@]}" --model big --effort low 3>&-
  eventually has_logged "$ID" "\"dangerous\",\"--model\",\"big-low\",\"--config\",\"$STATE/$ID.devin-config.json\",\"--prompt-file\",\"$FM_HOME/data/$ID/brief.md\""
  refuses 1 'no key is known' fm-control.sh "$ID" interrupt

  fm-task-inbox.sh send "$ID" --no-ring --expect file:tracked.txt 'run: echo two >>tracked.txt'
  kill -KILL "$(worker_pid "$ID")"
  FM_CUSTODY_CHECKOUT=$CHECKOUT watch
  eventually disposition_is "$ID" recovered
  token=$(<"$STATE/$ID.devin-turnend-token") slot=$(worktree "$ID")
  [[ $(meta "$ID" devin_turnend_dir) == "$HOME/own/devin/fm-turn-end.d" && $(<"$slot/.fm-devin-turnend") == "token=$token" ]]
  [[ $(xargs <"$HOME/own/devin/fm-turn-end.d/$token") == \
    "target=$STATE/$ID.turn-ended spawn_gen=$(meta "$ID" spawn_gen) signal=$CHECKOUT/bin/fm-turnend-signal.sh" ]]
  [[ $(<"$slot/.devin/config.local.json") == "$HOME/own" && $(git -C "$slot" status --porcelain) == ' M tracked.txt' ]]
}

@test "a raw command must be one native program that is not omp and cannot start it" {
  cp "$(type -P sleep)" "$SCRATCH/bin/omp"
  ln "$SCRATCH/bin/omp" "$SCRATCH/bin/twin"
  ln -s "$(type -P env)" "$SCRATCH/bin/innocent"
  program script :
  brief "$ID"
  for raw in 'omp 1' 'twin 1' 'innocent omp' 'script 1' 'A=1 command -p nice omp' 'absent 1' 'python3 x' \
    'sleep 1; omp' 'sleep $(omp)' 'LD_PRELOAD=x sleep 1' 'PATH=.:/bin sleep 1'; do
    run -1 fm-spawn.sh "$ID" "$PROJECT" "$raw" --scout
    [[ $output == *'raw launch command could invoke omp'* && ! -e $STATE/$ID.meta ]]
  done
  run ! grep -q leased "$HOME/.treehouse/project/treehouse-state.json"
  cp "$(type -P sleep)" "$PROJECT/nap"
  git -C "$PROJECT" add nap
  git -C "$PROJECT" commit -qm nap
  git -C "$PROJECT" push -q origin main
  export FM_CONTROL_SETTLE_WAIT=0.2
  run -0 fm-spawn.sh "$ID" "$PROJECT" 'A=1 command -- ./nap 600' --scout 3>&-
  [[ $output == "spawned $ID harness=nap "* ]]
  [[ $(fm-control.sh "$ID" relaunch --note again 3>&-) == "relaunched $ID harness=nap from=nap "* ]]
}

@test "the fallback agent is used only while the usual one is out, and only if the caller chose neither" {
  lookalike grok
  configure crew-harness claude
  configure crew-harness-fallback nobody
  brief "$ID"
  sibling fm-harness.sh 'printf "%s\tbig\tlow\n" "$(cut -d " " -f 1 "$FM_HOME/config/crew-harness-fallback")"'
  sibling fm-quota-axi-lib.sh 'fm_quota_profile_fallback_reason() { [[ $1 == claude ]] && cat "$FM_HOME/quota"; }'
  refuses 1 'unknown harness "nobody"' fm-spawn.sh "$ID" "$PROJECT" --scout
  configure crew-harness-fallback 'grok big low'
  chosen() {
    brief "$ID-$1" "Task $1."
    fm-spawn.sh "$ID-$1" "$PROJECT" --scout "${@:2}" >/dev/null 3>&-
    for key in harness model effort crew_model_source crew_fallback_reason; do meta "$ID-$1" "$key"; done | xargs
  }
  [[ $(chosen a) == 'claude default default primary' ]]
  echo quota_exhausted >"$FM_HOME/quota"
  [[ $(chosen b --effort high) == 'grok big high fallback quota_exhausted' ]]
  [[ $(chosen c --model own) == 'claude own default primary' ]]
  [[ $(chosen d claude) == 'claude default default' ]]
}

@test "an accepted local base must be the local default branch's tip, and is used without a fetch" {
  sibling fm-treehouse-get.sh 'echo "${*:4}" >"$FM_HOME/asked"; treehouse get "${@:1:3}"'
  pushed=$(git -C "$PROJECT" rev-parse HEAD)
  git -C "$PROJECT" commit -q --allow-empty -m accepted
  tip=$(git -C "$PROJECT" rev-parse HEAD)
  brief "$ID"
  spawn=(fm-spawn.sh "$ID" "$PROJECT" claude --accepted-local-base)
  refuses 1 "main is at $tip" "${spawn[@]}" "$pushed" "${SHIP[@]}"
  refuses 1 'full id' "${spawn[@]}" "${tip:0:12}" "${SHIP[@]}"
  refuses 1 'single local-only ship' "${spawn[@]}" "$tip" --scout
  refuses 1 'takes one' "${spawn[@]}" "$tip" --accepted-local-base "$tip" "${SHIP[@]}"
  refuses 1 'single local-only ship' fm-spawn.sh "$ID=$PROJECT" --harness claude --accepted-local-base "$tip" "${SHIP[@]}"
  ship "$ID" '' --accepted-local-base "$tip"
  [[ $(git -C "$(worktree "$ID")" rev-parse HEAD) == "$tip" && $(<"$FM_HOME/asked") == "--accepted-local-base $tip" ]]
}

@test "orchestration and prewalk are only for omp" {
  brief "$ID"
  refuses 1 'only for omp, not claude' fm-spawn.sh "$ID" "$PROJECT" claude --scout --prewalk-into a/b
  brief "$ID" $'---\norchestration: enabled\n---'
  run -1 fm-spawn.sh "$ID" "$PROJECT" claude "${SHIP[@]}"
  [[ $output == *'orchestration is only for a ship on omp'* && ! -e $STATE/$ID.meta ]]
}

@test "--relaunch may repeat a spawn's command line, and changes the delivery only as the brief has it" {
  ship "$ID"
  fm-control.sh "$ID" exit
  refuses 1 'delivery mismatch' fm-spawn.sh "$ID" --relaunch --mode direct-PR
  refuses 1 'takes one id' fm-spawn.sh "$ID" --relaunch --allow-duplicate-brief other
  MODE=direct-PR brief "$ID"
  run -0 fm-spawn.sh "$ID" elsewhere --relaunch --mode direct-PR --yolo on --backend herdr 3>&-
  [[ $output == "spawned $ID harness=claude kind=ship mode=direct-PR yolo=on window=firstmate:fm-$ID "* ]]
  [[ $(grep -c '^mode=\|^yolo=' "$STATE/$ID.meta") == 2 ]]
}
