#!/usr/bin/env bats
# What ends with a worker and what does not, with real processes and a real tmux.
# shellcheck disable=SC2016  # shell text is passed on, to be expanded where it runs
load helpers/crew

# does TEXT: has the worker of task a run the shell text, and waits until it has.
does() {
  printf '%s\n' "$1" >"$SCRATCH/script"
  rm -f "$SCRATCH/ran"
  fm-task-inbox send a "run: cd $SCRATCH && bash script >/dev/null 2>&1 </dev/null; touch $SCRATCH/ran" >/dev/null
  eventually test -e "$SCRATCH/ran"
  eventually eval '[[ -z $(compgen -G "$STATE/a.inbox/*.msg") ]] && is_idle a'
}

# `job NAME [PROGRAM...]` leaves its pid in $SCRATCH/NAME.pid, and then sleeps or becomes the program.
setup() {
  crew_setup 'two  spaces'
  printf '#!/bin/sh\necho $$ >"%s/$1.pid"; shift; [ $# = 0 ] && exec sleep 600; exec "$@"\n' "$SCRATCH" >"$SCRATCH/bin/job"
  chmod +x "$SCRATCH/bin/job"
}

pid_of() { eventually test -s "$SCRATCH/$1.pid" && cat "$SCRATCH/$1.pid"; }

# ends NAME...: each job has ended, and the last command named it. spares: each still runs.
ends() {
  for name; do
    is_gone "$(pid_of "$name")" || { echo "$name still runs"; return 1; }
    [[ $output == *"pid $(pid_of "$name") ("* ]] || { echo "$name is not named in: $output"; return 1; }
  done
}
spares() { for name; do is_running "$(pid_of "$name")" || { echo "$name was ended"; return 1; }; done; }
started() { for name; do pid_of "$name" >/dev/null; done; }

# as_macos: from here on, fm-spawn and fm-control take this machine for a Mac.
as_macos() {
  export APPLE_LOG=$SCRATCH/apple.log
  for name in fm-spawn fm-control fm-task-inbox; do
    printf '#!/bin/sh\nexec node -r "%s" "%s" "$@"\n' "$REPO/tests/support/apple.cjs" "$FM_BIN/$name" >"$SCRATCH/bin/$name"
    chmod +x "$SCRATCH/bin/$name"
  done
}

@test "a job ends with its worker wherever it has gone, and is named: relaunch, exit and retire" {
  spawn a
  for command in 'fm-control a relaunch --note again' 'fm-custody retire a' 'fm-control a exit --json'; do
    [[ -e $STATE/a.meta ]] || { rm "$FM_STAND_IN_DIR/a.log" && spawn a; }
    rm -f "$SCRATCH"/*.pid
    eventually is_idle a
    does 'setsid -f job detached
      setsid -f env -i FM_STAND_IN_DIR="$FM_STAND_IN_DIR" PATH=/usr/bin:/bin "$PWD/bin/job" cleared
      setsid -f env PATH=/usr/bin:/bin "$PWD/bin/job" closed 97>&-
      tmux new -d "job session"
      tmux new-window -d "job window"
      tmux -L own new -d "job server"'
    started detached cleared closed session window server
    # shellcheck disable=SC2086  # the command is its words
    run -0 $command
    ends detached cleared closed session window server
  done
}

@test "the same id in another home, a person's pane, one that they watch, and shared daemons are spared" {
  spawn a
  configure shared-daemons $'\xef\xbb\xbf# Ours\r\nSleep  6*1\r'
  does 'setsid -f job daemon bash -c "exec -a \"adb -L tcp:5037 fork-server server\" sleep 600"
    setsid -f job listed sleep 601
    setsid -f job browser bash -c "exec -a firefox sleep 600"
    setsid -f job automated bash -c "exec -a \"firefox --headless\" sleep 600"
    tmux new -d -s watched "job watched"
    tmux -L own new -d -s first "job first"'
  tmux -L own new -d -s theirs "job theirs"
  tmux new -d -c "$(worktree a)" "FM_TASK_ID=a job tagged"
  tmux -L person new -d "env -u TMUX tmux attach -t watched"
  eventually eval '[[ -n $(tmux list-clients) ]]'
  echo 'run: setsid -f job neighbour >/dev/null 2>&1' >"$SCRATCH/brief"
  mkdir "$SCRATCH/other" && git clone -q "$PROJECT" "$SCRATCH/clone"
  FM_HOME=$SCRATCH/other TMUX_TMPDIR=$SCRATCH/other fm-spawn a "$SCRATCH/clone" claude --brief "$SCRATCH/brief" 3>&-
  started daemon listed browser automated watched first theirs tagged neighbour

  run -0 fm-control a relaunch --note again --json
  spares daemon listed browser watched theirs tagged neighbour
  spared=$(jq -r .spared <<<"$output") output=$(jq -r .ended <<<"$output")
  ends automated first
  for name in daemon listed browser watched; do [[ $spared == *"pid $(pid_of $name) ("* ]]; done
}

@test "macOS: jobs whose environment is hidden end, a reader is no obstacle, and doubt escalates" {
  as_macos
  spawn a
  fm-control a relaunch --note plain
  grep -q lsof "$APPLE_LOG"
  eventually is_idle a

  does 'setsid -f job hidden
    setsid -f job titled node -e "process.title = \"dev\"; setTimeout(() => {}, 6e5)"
    setsid -f job wrapper sh -c "job visible node -e \"setTimeout(() => {}, 6e5)\"; sleep 600" 97>&-'
  (cd / && setsid -f job reader <"$(worktree a)/tracked.txt" >/dev/null 2>&1 3>&-)
  started hidden titled wrapper visible reader
  run -0 fm-control a relaunch --note again
  ends hidden titled wrapper visible
  spares reader

  eventually is_idle a
  does "setsid -f job lost sh -c 'while sleep 600; do date >>\"$(worktree a)/log\"; done' 97>&-"
  started lost
  run -1 fm-control a relaunch --note refused
  [[ $output == *"pid $(pid_of lost) "*'not provably'* && $(starts a) == 3 && $(live_workers a | wc -l) == 1 ]]
}

@test "a worker is not stopped while its work cannot be fingerprinted, and no attempt is spent" {
  spawn a
  echo '* filter=absent' >"$PROJECT/.git/info/attributes"
  git -C "$PROJECT" config filter.absent.clean no-such-filter
  git -C "$PROJECT" config filter.absent.required true
  echo two >"$(worktree a)/tracked.txt"
  refuses 1 no-such-filter fm-control a relaunch --note again
  stall a
  declines 4 worktree-invalid
  git -C "$PROJECT" config filter.absent.clean cat
  recovers
}

@test "a worker is not stopped while its successor's files cannot be written" {
  spawn a
  pid=$(worker_pid a)
  rm -r "$(meta a tasktmp)" && touch "$(meta a tasktmp)"
  run -1 fm-control a relaunch --note again
  [[ $(live_workers a) == "$pid" && $(notes a) == 0 ]]
}

@test "exit ends a worker on a full disk, and it stays ended" {
  unshare -rm true || skip 'this system allows no private mount namespace'
  on_small_disk() {
    mkdir -p "$STATE" && mount -t tmpfs -o size=2m tmpfs "$STATE"
    spawn a
    does 'setsid -f job filler'
    cat /dev/zero >"$STATE/ballast" || true
    output=$(fm-control a exit 2>&1)
    ends filler
    is_gone "$(worker_pid a)"
    rm "$STATE/ballast"
    fm-control a recover
    [[ $(starts a) == 1 ]]
  }
  { declare -p SCRATCH STATE PROJECT && declare -f; } >"$SCRATCH/scenario"
  echo on_small_disk >>"$SCRATCH/scenario"
  unshare -rm bash -e "$SCRATCH/scenario" 3>&-
}
