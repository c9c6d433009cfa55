#!/usr/bin/env bats
# fm-custody status --host, against an sshd of the test's own on loopback.
# shellcheck disable=SC2154  # variables are set by the helpers

load helpers/crew
load helpers/operator

setup() {
  crew_setup "it's a crew"
  needs ssh
  needs sshd
  start_sshd
}

teardown() {
  [[ -z ${SSHD:-} ]] || kill -KILL "$SSHD" 2>/dev/null || true
  crew_teardown
}

free_port() { node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => (console.log(String(s.address().port)), s.close()))'; }

# `near` and `far` lead to the sshd. The connection to `down` fails, and `silent` never answers.
start_sshd() {
  local ssh=$SCRATCH/ssh port
  mkdir "$ssh"
  port=$(free_port)
  ((EUID != 0)) || mkdir -p /run/sshd
  for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "$ssh/$key"; done
  cat >"$ssh/sshd_config" <<END
ListenAddress 127.0.0.1:$port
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
  HostName 127.0.0.1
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
  "$(PATH=$PATH:/usr/sbin command -v sshd)" -D -f "$ssh/sshd_config" -E "$ssh/log" 3>&- &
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
  [[ $output == *'down: unknown, ssh exited 255: no route to host'* ]]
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
