#!/usr/bin/env bats
# --host, against an sshd of the test's own: in a network namespace of its own for root, and otherwise on loopback.
# shellcheck disable=SC2154,SC2016  # variables are set by the helpers, or are meant as text

load helpers/crew
load helpers/operator

setup() {
  crew_setup "it's a crew"
  start_sshd
}

teardown() {
  [[ -z ${SSHD:-} ]] || kill -KILL "$SSHD" 2>/dev/null || true
  crew_teardown
}

free_port() { node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => (console.log(String(s.address().port)), s.close()))'; }

# Two machines with a cable between them. Our ssh runs on the near one.
wire_namespaces() {
  local ip near
  ip=$(PATH=$PATH:/usr/sbin command -v ip)
  unshare --net sleep 3600 3>&- &
  near=$!
  unshare --net sleep 3600 3>&- &
  FAR=$!
  disown -a
  # shellcheck disable=SC2317
  is_apart() { [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]; }
  eventually is_apart "$near"
  eventually is_apart "$FAR"
  nsenter --net --target "$near" "$ip" link add cable type veth peer name cable netns "$FAR"
  printf 'address add 10.9.0.1/24 dev cable\nlink set cable up\n' | nsenter --net --target "$near" "$ip" -batch -
  printf 'address add 10.9.0.2/24 dev cable\nlink set cable up\n' | nsenter --net --target "$FAR" "$ip" -batch -
  printf '#!/bin/sh\nexec nsenter --net --target %s %s "$@"\n' "$near" "$(command -v ssh)" >"$SCRATCH/ssh.sh"
  install "$SCRATCH/ssh.sh" "$SCRATCH/bin/ssh"
}

# `near` and `far` lead to the sshd. The connection to `down` fails, and `silent` never answers.
start_sshd() {
  local ssh=$SCRATCH/ssh port address=127.0.0.1 far=()
  if ((EUID == 0)) && unshare --net true; then
    wire_namespaces
    address=10.9.0.2 far=(nsenter --net --target "$FAR")
  fi
  mkdir "$ssh"
  port=$(free_port)
  ((EUID != 0)) || mkdir -p /run/sshd
  for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "$ssh/$key"; done
  cat >"$ssh/sshd_config" <<END
ListenAddress $address:$port
HostKey $ssh/host
AuthorizedKeysFile $ssh/user.pub
AuthenticationMethods publickey
PidFile none
PermitUserRC no
StrictModes no
SetEnv HOME=$HOME SHELL=/bin/sh TMUX_TMPDIR=$TMUX_TMPDIR FM_STAND_IN_DIR=$FM_STAND_IN_DIR
END
  cat >"$ssh/config" <<END
Host down
  ProxyCommand sh -c 'echo no route to host >&2'
Host silent
  ProxyCommand sleep 600
Host *
  HostName $address
  Port $port
  HostKeyAlias test
  IdentityFile $ssh/user
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile $ssh/known
  GlobalKnownHostsFile none
END
  echo "test $(<"$ssh/host.pub")" >"$ssh/known"
  printf 'echo Welcome.\nexport PATH="%s" FM_HOME="%s"\n' "$PATH" "$FM_HOME" >"$HOME/.profile"
  "${far[@]}" "$(PATH=$PATH:/usr/sbin command -v sshd)" -D -f "$ssh/sshd_config" -E "$ssh/log" 3>&- &
  SSHD=$!
  disown
  eventually grep -q 'Server listening' "$ssh/log"
}

ask() { env -u FM_HOME fm-custody status --ssh-config "$SCRATCH/ssh/config" --timeout "${TIMEOUT:-120}" "$@"; }

@test "status joins the fleets of several hosts, problems first, and an unreachable one is unknown" {
  spawn calm
  keep_busy calm
  FM_HOME="$HOME/it's other" STATE="$HOME/it's other/state"
  fm-custody init
  spawn stuck
  echo 'blocked: no disk' >>"$STATE/stuck.status"
  run -0 ask --host near "far:~/it's other" down
  [[ $(awk '/^[a-z]+:[a-z]/ { printf "%s %s %s,", $1, $2, $3 }' <<<"$output") == 'far:stuck needs-you idle,near:calm ok busy,' ]]
  [[ $output == *'down: unknown, ssh exited 255: '* ]]
  [[ $(fm-custody status --ssh-config "$SCRATCH/ssh/config" --host down --json | jq -c '[.sites[] | [.host, .fleet == null]]') == \
    '[[null,false],["down",true]]' ]]
}

@test "hosts are asked at the same time" {
  # Neither login gets past its profile until both have arrived.
  # shellcheck disable=SC2016
  echo 'echo >>~/arrived; until [ "$(wc -l <~/arrived)" = 2 ]; do sleep 0.1; done' >>"$HOME/.profile"
  [[ $(ask --host near --host far --json | jq -c '[.sites[].problem]') == '[null,null]' ]]
}

@test "a host that is silent, lacks fm-custody or answers rubbish is unknown, with the cause" {
  [[ $(TIMEOUT=0.5 ask --host silent) == 'silent: unknown, ssh did not answer in time' ]]
  [[ $(ask --host near:/nowhere) == *'/nowhere, which is not a directory'* ]]
  echo 'PATH=/nowhere' >"$HOME/.profile"
  [[ $(ask --host near) == *'fm-custody is not on the PATH'* ]]
  echo "echo '{\"sites\":7}'; exit" >"$HOME/.profile"
  [[ $(ask --host near) == *'install the same version there' ]]
  refuses 2 'is not [user@]host' ask '--host=-oProxyCommand=true'
}

# there PROGRAM WORD...: runs it on `far`, from a shell that has no home of its own.
there() { env -u FM_HOME "$1" "${@:2}" --host far --ssh-config "$SCRATCH/ssh/config" 3>&-; }

@test "a task's whole life is run on its host over one connection, and text stays text" {
  odd=$'it\'s "$(touch pwned)" `x` \\n %s é ~\r\n-- second line'
  printf '%s\n' "$odd" >"$SCRATCH/brief.md"
  ln -s "$PROJECT" "$HOME/app"
  # shellcheck disable=SC2088  # the host expands it
  there fm-spawn a '~/app' claude --brief "$SCRATCH/brief.md"
  eventually is_settled a
  [[ $(<"$FM_HOME/data/a/brief.md") == *'$(touch pwned)" `x` \n %s é ~'* ]]
  there fm-task-inbox send a "$odd"
  there fm-task-inbox wait a 1 --timeout 60
  [[ $(<"$STATE/a.inbox/handled/001.msg") == *"$odd" ]]
  there fm-control a relaunch --note=--odd\ \'note
  grep -qF -- "--odd 'note" "$FM_HOME/data/a/brief.md"
  [[ $(there fm-control a status --json | jq -r .agent) == alive ]]
  [[ $(there fm-custody peek a) == 'stand-in worker'* ]]
  [[ $(there fm-custody diff a) == 'no change' ]]
  run -3 there fm-custody log nobody
  [[ $output == *'no task nobody'* ]]
  eventually there fm-custody retire a
  [[ ! -e $STATE/a.meta && ! -e $HOME/pwned ]]
  [[ $(grep -c 'Accepted publickey' "$SCRATCH/ssh/log") == 1 ]]
}

# cut_after PROGRAM: its next run on the host does its work, and then ends the sshd session that it runs under.
cut_after() {
  cat >"$SCRATCH/bin/$1" <<END
#!/bin/bash
[[ \$SSH_CONNECTION ]] || exec '$FM_BIN/$1' "\$@"
rm '$SCRATCH/bin/$1'
'$FM_BIN/$1' "\$@" >/dev/null
kill -KILL "\$(ps -o ppid= -p \$PPID)"
END
  chmod +x "$SCRATCH/bin/$1"
}

@test "a connection that is lost repeats nothing" {
  spawn a
  cut_after fm-task-inbox
  there fm-task-inbox send a 'Once only.'
  [[ $(fm-task-inbox list a --all --json | grep -o '00[0-9]\.msg' | sort -u) == 001.msg ]]
  [[ $(grep -c 'Accepted publickey' "$SCRATCH/ssh/log") == 2 ]]
  cut_after fm-control
  run -1 there fm-control a relaunch --note 'Once only.'
  [[ $output == *'not known whether far ran the command'* ]]
  [[ $(starts a) == 2 ]]
}

@test "a host of a later version still answers" {
  spawn a
  echo 'blocked: no disk' >>"$STATE/a.status"
  fm-custody status --json | jq -c '.news = 1 | .sites[0].fleet.tasks |= [.[0] + { mood: "new" }, .[0] + { task: "b", state: "dreaming" }]' >"$SCRATCH/later.json"
  printf '#!/bin/sh\n[ -z "$SSH_CONNECTION" ] || exec cat "%s"\nexec "%s/fm-custody" "$@"\n' "$SCRATCH/later.json" "$FM_BIN" >"$SCRATCH/bin/fm-custody"
  chmod +x "$SCRATCH/bin/fm-custody"
  [[ $(ask --host far | awk '/^far:[ab]/ { printf "%s %s,", $1, $2 }') == 'far:a needs-you,far:b unknown,' ]]
}

@test "attach gives a worker on another machine this terminal" {
  spawn a
  tmux -S "$SCRATCH/viewer" new-session -d -x 100 -y 30 "fm-custody attach a --host far --ssh-config '$SCRATCH/ssh/config'" 3>&-
  is_shown() { [[ $(tmux list-clients -F '#{pane_id}') == "$(pane a)" ]]; }
  eventually is_shown
}
