#!/usr/bin/env bats
load helpers/crew

# Has the worker's hooks name a session, as Claude Code's do.
converse() {
  echo '{}' >"$SCRATCH/$1.jsonl"
  jq -n --arg id "talk-$1" --arg log "$SCRATCH/$1.jsonl" '{session_id: $id, transcript_path: $log}' |
    "$STATE/$1.launch/report-turn" idle stop 1
}
last_start() { worker_log "$1" | grep '^start ' | tail -n 1; }

@test "resume brings back each unfinished worker that is not running, with its conversation and at no cost" {
  for id in a b finished running; do spawn "$id"; done
  converse a
  echo 'done: all of it' >>"$STATE/finished.status"
  for id in a b finished; do fm-control "$id" exit; done

  run -0 fm-custody resume --json
  [[ $(jq -c '[.tasks[] | [.task, .result]] | sort' <<<"$output") == '[["a","resumed"],["b","relaunched"]]' ]]
  [[ $(last_start a) == *'"--settings"'*'"--resume","talk-a"'* && $(last_start b) != *--resume* ]]
  [[ $(told a) == '## Progress note'*'approves nothing'* ]]
  [[ $(starts finished) == 1 && $(starts running) == 1 && $(field a .budget.used) == 0 ]]

  run -0 fm-custody resume
  [[ $output == 'Every unfinished task has its worker running.' ]]
  refuses 3 'no task c' fm-custody resume finished c
  run -0 fm-custody resume finished running
  [[ $output == *'relaunched finished: '* && $output == *'running running: '* ]]
}

@test "a relaunch needs no note, is fresh unless asked, and points to what was said before" {
  spawn a
  [[ $(last_start a) == *'commit your work'* ]]
  converse a
  echo 'working: half-way' >>"$STATE/a.status"
  fm-task-inbox send a 'run: true'
  eventually is_handled a
  fm-control a relaunch
  [[ $(last_start a) != *--resume* ]]
  [[ $(told a) == *"$STATE/a.status"*"$STATE/a.inbox/handled"*"$SCRATCH/a.jsonl"* ]]

  converse a
  head -c 17000000 /dev/zero | tr '\0' ' ' >"$SCRATCH/a.jsonl"
  run -0 fm-control a relaunch --resume
  [[ $output == *'could not be resumed'* && $(last_start a) != *--resume* ]]
}
