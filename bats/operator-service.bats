#!/usr/bin/env bats
# fm-custody service: what it prints is valid, and keeps a home watched.
# shellcheck disable=SC2154,SC2016  # variables are set by the helpers, or are meant as text

load helpers/crew
load helpers/operator

ODD='it'\''s 100%h "a" $HOME <&> \\%b é'

setup() { crew_setup "$ODD"; }

# The executables, in a directory with an odd name too.
move_executables() {
  cp -R "$REPO"/{bin,dist} "$SCRATCH/$ODD"
  CUSTODY="$SCRATCH/$ODD/bin/fm-custody"
}

# as_cron LINE: runs a crontab line as cron does: a bare % ends it, \% is a %, and there is almost no environment.
as_cron() {
  local command
  command=$(sed -e 's/^\* \* \* \* \* //' -e 's/\([^\\]\)%.*/\1/' -e 's/\\%/%/g' <<<"$1")
  (cd / && env -i HOME="$HOME" SHELL=/bin/sh PATH=/usr/bin:/bin FM_STAND_IN_DIR="$FM_STAND_IN_DIR" /bin/sh -c "$command" 3>&-)
}

cron_pass_recovers() { as_cron "$1" && disposition_is one recovered; }

@test "the cron line recovers a wedged worker from a bare environment, and is silent" {
  spawn one
  line=$(SECRET_TOKEN=hunter2 fm-custody service cron)
  [[ $line != *hunter2* && $line != *\\\\* ]]
  run -0 as_cron "$line"
  [[ -z $output ]]
  [[ $(fm-custody status --json | jq -r '.sites[0].fleet.watcher.state') == scheduled ]]
  mood one swallow
  fm-task-inbox send one 'run: echo done >result.txt'
  PATIENCE=120 eventually cron_pass_recovers "$line"
  [[ $(starts one) == 2 ]]
}

@test "cron accepts the line" {
  crontab -h 2>&1 | grep -q -- '-n' || [[ -n ${CI:-} ]] || skip 'this crontab cannot check a file'
  move_executables
  "$CUSTODY" service cron >"$SCRATCH/crontab"
  crontab -n "$SCRATCH/crontab"
  as_cron "$(<"$SCRATCH/crontab")"
  [[ -f $STATE/.last-watcher-beat ]]
}

@test "systemd accepts the unit, and reads its paths as they were meant" {
  move_executables
  "$CUSTODY" service systemd >"$SCRATCH/crew.service"
  run -0 env XDG_RUNTIME_DIR="$SCRATCH" systemd-analyze --user --man=no verify "$SCRATCH/crew.service"
  [[ $output != *crew.service* ]]
  run -0 env XDG_RUNTIME_DIR="$SCRATCH" SYSTEMD_LOG_LEVEL=debug systemd-analyze --user --man=no verify "$SCRATCH/crew.service"
  grep -qF "Environment: FM_HOME=$FM_HOME" <<<"$output"
  eval "words=($(sed -n 's/.*Command Line: \(.*--follow\)$/\1/p' <<<"$output"))"
  [[ ${words[*]} == '/usr/bin/env fm-watch --follow' ]]
  grep -qF "Environment: PATH=${CUSTODY%/*}:" <<<"$output"
}

@test "the plist parses, and holds its paths as they were meant" {
  move_executables
  plist=$("$CUSTODY" service launchd | python3 -c 'import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))')
  [[ $(jq -r .EnvironmentVariables.FM_HOME <<<"$plist") == "$FM_HOME" ]]
  [[ $(jq -r '.ProgramArguments | join(" ")' <<<"$plist") == '/usr/bin/env fm-watch --follow' ]]
  [[ $(jq -r .EnvironmentVariables.PATH <<<"$plist") == "${CUSTODY%/*}:"* ]]
}

@test "a follower that is killed and restarted carries on with the same instruction" {
  spawn one
  mood one swallow
  FM_TASK_INBOX_RING_MAX=1000 watch
  fm-task-inbox send one 'run: echo done >result.txt'
  eventually jq -e '.unanswered > 0' "$STATE/one.inbox/.ladder.json"
  kill -KILL "$WATCHER"
  eventually is_gone "$WATCHER"
  watch
  eventually grep -q 'recovery of one recovered' "$SCRATCH/watch.log"
  kill "$WATCHER"
  eventually is_gone "$WATCHER"
  watch
  echo 'blocked: again' >>"$STATE/one.status"
  eventually grep -q one.status "$SCRATCH/watch.log"
  [[ $(starts one) == 2 && $(grep -c 'recovery of one' "$SCRATCH/watch.log") == 1 ]]
}

@test "service says that it grants unattended recovery, and revoke takes that back" {
  authority() { fm-control one recover --dry-run --json | jq -r '.checks[] | select(.name == "authority") | .answer'; }
  spawn one
  stall one
  sleep 600 3>&- &
  echo $! >"$STATE/.lock"
  [[ $(authority) == no ]]
  refuses 3 'your own shell' env FM_TASK_ID=one fm-custody service cron
  run -0 --separate-stderr fm-custody service cron
  [[ $stderr == *'fm-custody service revoke' && $(authority) == yes ]]
  fm-custody service revoke
  [[ $(authority) == no ]]
}

# fake PROGRAM SCRIPT: a manager that logs its arguments, and then runs the script.
fake() {
  printf '#!/bin/sh\necho "%s $*" >>"%s/managed"\n%s\n' "$1" "$SCRATCH" "${2:-}" >"$SCRATCH/bin/$1"
  chmod +x "$SCRATCH/bin/$1"
}

start_cron() {
  cp "$(command -v sleep)" "$SCRATCH/cron"
  "$SCRATCH/cron" 600 3>&- &
  eventually grep -qx cron "/proc/$!/comm"
}

@test "--install puts one cron line among the user's own, and --uninstall leaves those as they were" {
  start_cron
  printf '# mine\n0 1 * * * echo é  \n' | tee "$SCRATCH/before" >"$SCRATCH/table"
  fake crontab "if [ \"\$1\" = -l ]; then cat '$SCRATCH/table'; else cat >'$SCRATCH/table'; fi"
  fm-custody service cron --install
  fm-custody service cron --install
  [[ $(<"$SCRATCH/table") == "$(<"$SCRATCH/before")"$'\n'"$(fm-custody service cron)" ]]
  fm-custody service cron --uninstall
  cmp "$SCRATCH/before" "$SCRATCH/table"
}

@test "--install claims nothing where no cron runs" {
  unshare -rpf --mount-proc true || skip 'this system allows no private process table'
  fake crontab
  run -4 unshare -rpf --mount-proc fm-custody service cron --install
  [[ $output == *'no cron daemon'*'fm-watch --follow'* && ! -e $SCRATCH/managed ]]
}

@test "a crontab that cannot be read is not written" {
  start_cron
  fake crontab 'echo "permission denied" >&2; exit 1'
  run -4 fm-custody service cron --install
  [[ $output == *'permission denied'* ]]
  [[ $(<"$SCRATCH/managed") == 'crontab -l' ]]
}

@test "--install has systemd keep the unit past a logout, and leaves nothing where there is no user manager" {
  fake loginctl
  fake systemctl 'echo "Failed to connect to bus" >&2; exit 1'
  run -4 fm-custody service systemd --install
  [[ ! -e $HOME/.config/systemd ]]
  fake systemctl
  fm-custody service systemd --install
  units=("$HOME"/.config/systemd/user/*.service)
  [[ $(<"${units[0]}") == "$(fm-custody service systemd)" ]]
  [[ $(<"$SCRATCH/managed") == *'enable-linger'*"enable ${units[0]##*/}"*"restart ${units[0]##*/}" ]]
  fm-custody service systemd --uninstall
  [[ ! -e ${units[0]} && $(<"$SCRATCH/managed") == *"disable --now ${units[0]##*/}"* ]]
}

@test "--install makes the folder of launch agents, and --uninstall boots the agent out" {
  fake launchctl
  fm-custody service launchd --install
  plists=("$HOME"/Library/LaunchAgents/*.plist)
  [[ $(<"${plists[0]}") == *ProcessType*StandardErrorPath* ]]
  [[ $(tail -n 1 "$SCRATCH/managed") == "launchctl bootstrap gui/$UID ${plists[0]}" ]]
  fm-custody service launchd --uninstall
  [[ ! -e ${plists[0]} && $(tail -n 1 "$SCRATCH/managed") == 'launchctl bootout '* ]]
}
