#!/usr/bin/env bats
# The life of a no-mistakes run, on the real program if NO_MISTAKES names it.
# shellcheck disable=SC2154
load helpers/crew
load helpers/neighbours

setup() {
  crew_setup
  use_no_mistakes
  spawn a
  cd "$(worktree a)" || return
  git checkout -q -B fm/a
  echo work >work.txt
  git add work.txt
  git commit -qm work
  stall a
}

says() { [[ $(no-mistakes "${@:2}") == *$1* ]]; }
gate_refs() { git ls-remote no-mistakes refs/heads/fm/a; }

park() {
  [[ -n ${NO_MISTAKES:-} ]] || no-mistakes stand-in set parked=1
  touch "$SCRATCH/review"
  eventually says 'awaiting_agent: parked' axi
}

# The run commits a fix, and ends with that commit in the gate alone.
strand() {
  [[ -n ${NO_MISTAKES:-} ]] || { no-mistakes stand-in set status=cancelled head=f00d; return; }
  echo fix >"$SCRATCH/review"
  no-mistakes axi respond --action fix --findings f1
  no-mistakes axi abort
}

give_back() {
  if [[ -n ${NO_MISTAKES:-} ]]; then no-mistakes axi sync --recover; else no-mistakes stand-in set returned=1; fi
}

@test "an active, a parked and a stranded run each keep their branch" {
  fm-custody gate-hook install "$PROJECT"
  git push -q no-mistakes fm/a 3>&-
  eventually says 'active_run:*status: running' axi
  declines 4 pipeline-active
  park
  declines 4 pipeline-active
  strand
  says 'state: pipeline_owned*safety: blocked_pipeline_owned_recoverable' axi sync --check
  declines 4 pipeline-stranded
  give_back
  says 'state: custody_returned' axi sync --check
  mv "$SCRATCH/bin/no-mistakes" "$SCRATCH/away"
  declines 4 pipeline-failed
  mv "$SCRATCH/away" "$SCRATCH/bin/no-mistakes"
  declines 4 branch-rerunnable
  configure recovery-reservation detect
  recovers
  grep -rq 'detection only' "$STATE/a.recovery/transactions"
}

@test "the gate refuses a push while the worker is replaced, and takes it afterwards" {
  declines 4 gate-hook-missing
  fm-custody gate-hook install "$PROJECT"
  in_phase stopping "cd '$PWD' && git push no-mistakes fm/a"
  recovers
  grep 'refs/heads/fm/a is reserved while the worker of task a is replaced' "$SCRATCH/once.stopping/log"
  [[ -z $(gate_refs) ]]
  says 'runs: 0 runs yet' axi
  git push -q no-mistakes fm/a 3>&-
  [[ $(gate_refs) == "$(git rev-parse HEAD)"* ]]
  eventually says active_run: axi
}
