#!/usr/bin/env bats
# Workers in herdr: the real one if HERDR names it.
# shellcheck disable=SC2016,SC2154
load helpers/crew
load helpers/neighbours

setup() {
  crew_setup "it's a \$(crew)"
  use_herdr
  configure backend herdr
}

pane() { meta "$1" herdr_pane_id; }
new_shell() { ask_herdr workspace.create "$(jq -nc --arg cwd "$1" '{label: "mine", $cwd}')" | jq -r .root_pane.pane_id; }
has_variable() { grep -qz "^$2" "/proc/$(worker_pid "$1")/environ"; }

@test "a worker is spawned, rung, recovered with its work by the watcher, and retired" {
  spawn a
  [[ $(meta a backend) == herdr && $(meta a window) == "crew:$(pane a)" && $(herdr_tabs) == fm-a ]]
  fm-task-inbox send a 'run: true'
  eventually is_handled a
  make_work a
  before=$(work_digest a) first=$(pane a) old=$(worker_pid a)
  mood a swallow ignore-term
  fm-task-inbox send a 'run: echo done >result.txt'
  watch
  eventually disposition_is a recovered
  is_gone "$old"
  [[ $(work_digest a) == "$before" && $(starts a) == 2 && $(live_workers a | wc -l) == 1 ]]
  [[ $(pane a) != "$first" && $(meta a window) == "crew:$(pane a)" && $(herdr_tabs) == fm-a ]]
  eventually is_settled a
  git -C "$(worktree a)" add -A
  git -C "$(worktree a)" commit -qm rest
  git -C "$(worktree a)" stash clear
  fm-custody retire a --keep-unlanded
  [[ -z $(herdr_tabs) && -z $(live_workers a) ]]
}

@test "a spawn from a herdr pane opens beside it, and its worker gives herdr nothing to resume" {
  rm "$FM_HOME/config/backend"
  mine=$(new_shell "$SCRATCH")
  herdr_enter "$mine" 'echo Wait. | fm-spawn a "$FM_HOME/../project" claude --brief -; fm-custody doctor >doctor; echo "ended $?"'
  eventually herdr_shows "$mine" 'ended [0-9]'
  [[ $(meta a herdr_workspace_id) == "${mine%:*}" && $(herdr_tabs) == '1 fm-a' ]]
  has_variable a "HERDR_PANE_ID=$(pane a)\$"
  run -1 has_variable a HERDR_ENV=
  grep '^ok  *herdr  *0\.' "$SCRATCH/doctor"
  run -1 grep tmux "$SCRATCH/doctor"
}

@test "attach shows the worker's pane from outside herdr, and focuses its tab from inside" {
  [[ -n ${HERDR:-} ]] || skip 'the stand-in has no client'
  mine=$(new_shell "$SCRATCH")
  spawn a
  tmux new-session -d 'fm-custody attach a' 3>&-
  eventually sh -c 'tmux capture-pane -p | grep -F "$0"' "$(herdr_screen "$(pane a)" | grep -m 1 '[a-z]' | cut -c1-20)"
  herdr_enter "$mine" 'fm-custody attach a'
  is_focused() { ask_herdr pane.get "{\"pane_id\":\"$(pane a)\"}" | jq -e .pane.focused; }
  eventually is_focused
}

@test "while herdr is down nothing is started, and afterwards the worker is replaced once" {
  spawn a
  stop_herdr
  eventually is_gone "$(worker_pid a)"
  fm-task-inbox send a 'run: echo done >result.txt'
  refuses 1 'herdr --session crew' fm-spawn b "$PROJECT" claude --brief "$FM_HOME/data/a/brief.md"
  run -1 fm-control a relaunch --note again
  field_is a .agent unknown
  [[ $(starts a) == 1 && ! -e $SOCKET ]]
  start_herdr
  field_is a .agent dead
  recovers
  [[ $(herdr_tabs) == 'was-fm-a fm-a' ]]
}

@test "a stranger who is given the task's pane id gets no key, and is not closed" {
  spawn a
  first=$(pane a)
  ask_herdr pane.close "{\"pane_id\":\"$first\"}"
  stop_herdr
  start_herdr
  mine=$(new_shell "$SCRATCH")
  theirs=$(ask_herdr layout.apply "$(jq -nc --arg workspace_id "${mine%:*}" --arg cwd "$SCRATCH" \
    '{$workspace_id, tab_label: "fm-a", root: {type: "pane", $cwd, command: ["sh", "-c", "cat >keys"]}}')" | jq -r .layout.root.pane_id)
  [[ $theirs == "$first" ]]
  field_is a .agent missing
  fm-task-inbox send a 'run: echo done >result.txt'
  fm-control a relaunch --note again 3>&-
  eventually is_handled a
  herdr_enter "$theirs" 'only mine'
  eventually test -s "$SCRATCH/keys"
  [[ $(<"$SCRATCH/keys") == 'only mine' && $(pane a) != "$first" ]]
}

@test "an agent that herdr resumes, however late, is neither rung nor joined by a successor" {
  spawn a
  ask_herdr pane.report_agent_session \
    "{\"pane_id\":\"$(pane a)\",\"source\":\"herdr:claude\",\"agent\":\"claude\",\"agent_session_id\":\"abc-123\",\"seq\":1}"
  stop_herdr
  cat >>"$HOME/.bashrc" <<'RC'
until [ -e ~/go ]; do sleep 0.1; done
claude() { (echo "$@" >~/resumed; exec -a claude node -e 'process.stdin.pipe(fs.createWriteStream(os.homedir() + "/keys"))'); }
RC
  start_herdr
  fm-task-inbox send a 'run: echo done >result.txt'
  eventually ask_herdr pane.process_info "{\"pane_id\":\"$(pane a)\"}"
  run ! fm-control a relaunch --note again
  [[ $output == *'herdr may be about to resume an agent'* ]]

  touch "$HOME/go"
  eventually test -e "$HOME/keys"
  fm-task-inbox send a 'run: true'
  run -4 fm-control a recover --json
  [[ $(jq -r .reason <<<"$output") == foreign-writer ]]
  [[ $(fm-custody doctor) == *'resumes an agent of its own'* ]]
  run ! fm-control a relaunch --note again
  herdr_enter "$(pane a)" 'only mine'
  eventually test -s "$HOME/keys"
  [[ $(<"$HOME/resumed") == '--resume abc-123' && $(<"$HOME/keys") == 'only mine' && $(starts a) == 1 ]]
}

@test "a worker that herdr takes to be in a turn is not stopped" {
  report() { ask_herdr pane.report_agent "$(jq -nc --arg pane_id "$(pane a)" --arg state "$1" '{$pane_id, source: "test", agent: "mine", $state}')"; }
  worker_check() { fm-control a recover --dry-run --json | jq -r '.checks[] | select(.name == "worker") | .answer'; }
  spawn a
  stall a
  for state in working blocked; do
    report "$state"
    [[ $(worker_check) == no ]]
  done
  report idle
  [[ $(worker_check) == yes ]]
}
