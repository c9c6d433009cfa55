#!/usr/bin/env bats
# A worker has the environment of its spawn in every generation, and nothing private is stored or shown for that.
# shellcheck disable=SC2016,SC2154
load helpers/crew

SECRET=sk-test-$'a b\'"$(c)\n\\'-7f3a9c

variable() { grep -z "^$2=" "/proc/$(worker_pid "$1")/environ" | cut -zd= -f2- | tr -d '\0'; }
restart() {
  tmux kill-server
  eventually is_gone "$(worker_pid a)"
}

@test "each worker keeps its own account, whoever started the server and whoever relaunches it" {
  CLAUDE_CONFIG_DIR=/first API_KEY=$SECRET FLAVOUR=mint CLAUDECODE=1 spawn a 'The brief is private.'
  tmux set-environment -g GIVEN later
  spawn b
  CLAUDE_CONFIG_DIR=/other API_KEY=other fm-control b relaunch --note again
  [[ -z $(variable b CLAUDE_CONFIG_DIR)$(variable b API_KEY)$(variable b FLAVOUR) && $(variable b GIVEN) == later ]]
  run ! eval 'tmux show-environment -g | grep -e first -e API_KEY'

  CLAUDE_CONFIG_DIR=/other API_KEY=other fm-control a relaunch --note 'The note is private.'
  [[ $(variable a CLAUDE_CONFIG_DIR) == /first && $(variable a API_KEY) == "$SECRET" && $(variable a FLAVOUR) == mint ]]
  [[ -z $(variable a CLAUDECODE) && $(variable a TMUX_PANE) == "$(pane a)" ]]
  run ! grep -rq 7f3a9c "$SCRATCH"
  ps -Aww -o args= >"$SCRATCH/ps"
  run ! grep -e 7f3a9c -e 'is private[.]' "$SCRATCH/ps"
}

@test "a server that a person started under another account lends the worker nothing" {
  CLAUDE_CONFIG_DIR=/theirs API_KEY=theirs tmux new-session -d -s firstmate 3>&-
  spawn a
  [[ -z $(variable a CLAUDE_CONFIG_DIR)$(variable a API_KEY) ]]
}

@test "a watcher without the secret heals a crash from the pane, and a person from the watcher" {
  API_KEY=$SECRET spawn a
  watch
  kill -KILL "$(worker_pid a)"
  eventually eval '[[ $(starts a) == 2 ]]'
  [[ $(variable a API_KEY) == "$SECRET" ]]

  eventually is_idle a
  kill "$WATCHER"
  eventually is_gone "$WATCHER"
  configure auto-recovery off
  API_KEY=$SECRET watch
  eventually eval '[[ $(<"$STATE/.watch.lock/pid") == "$WATCHER" ]]'
  restart
  fm-control a relaunch --note again 3>&-
  [[ $(variable a API_KEY) == "$SECRET" ]]
}

@test "a secret that is nowhere refuses the relaunch, until the start-up files have it or a person gives another" {
  API_KEY=$SECRET spawn a
  restart
  echo 'export API_KEY=another' >"$HOME/.bashrc"
  refuses 1 'a value of API_KEY that is not stored' fm-control a relaunch --note again
  printf 'export API_KEY=%q\n' "$SECRET" >"$HOME/.bashrc"
  fm-control a relaunch --note again 3>&-
  [[ $(variable a API_KEY) == "$SECRET" ]]
  API_KEY=rotated fm-control a relaunch --note again --new-environment
  [[ $(variable a API_KEY) == rotated ]]
}

@test "start-up files are waited for once, and may log, leave helpers and wrap the shell in a pty" {
  cat >"$HOME/.bashrc" <<RC
echo >>~/runs; sleep 0.5; export SLOW=1 API_KEY=7f3a9c FLAVOUR=theirs
[[ -n \$TMUX ]] || exec tmux
[[ -n \$WRAPPED ]] || { sleep 600 & WRAPPED=1 exec script -qc bash ~/typescript; }
exec > >(tee ~/log)
RC
  FLAVOUR=mine spawn a
  fm-control a relaunch --note again
  [[ $(variable a SLOW) == 1 && $(variable a API_KEY) == 7f3a9c && $(variable a FLAVOUR) == mine ]]
  [[ $(wc -l <"$HOME/runs") == 2 ]]
  run ! grep 7f3a9c "$HOME/log" "$HOME/typescript"
  fm-task-inbox send a 'run: true'
  eventually is_handled a
}

@test "a worker whose environment nobody recorded hands its own to its successor" {
  API_KEY=$SECRET CLAUDE_CONFIG_DIR=/first spawn a
  record=$STATE/a.launch/worker.json
  jq -c '.profile |= (del(.withheld) | .inherited = {})' "$record" >"$SCRATCH/old"
  mv "$SCRATCH/old" "$record"
  CLAUDE_CONFIG_DIR=/other fm-control a relaunch --note again
  [[ $(variable a API_KEY) == "$SECRET" && $(variable a CLAUDE_CONFIG_DIR) == /first ]]
}
