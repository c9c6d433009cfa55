#!/usr/bin/env bats
load helpers/crew

@test "send stores a record in FirstMate's format, and the doorbell gets it handled" {
  spawn a
  run -0 fm-task-inbox send a --expect file:out.txt --delivery-id d-1 'run: echo hi' '>out.txt'
  [[ $output == "$STATE/a.inbox/001.msg" ]]
  run -0 fm-task-inbox wait a 1 --timeout 60
  [[ $output == "$STATE/a.inbox/handled/001.msg" && $(<"$(worktree a)/out.txt") == hi ]]
  [[ $(sed 2d "$output") == $'schema=fm-task-inbox.v1\ndelivery_id=d-1\nexpect=file:out.txt\n--\nrun: echo hi >out.txt' ]]
  [[ $(stat -c %a "$output") == 600 ]]
}

@test "list, show, ack and ring work on stored records" {
  spawn a
  fm-task-inbox send a --no-ring first
  printf 'second\n--\n\033[31mred\n' | fm-task-inbox send a --no-ring -
  run -0 fm-task-inbox list a
  [[ ${lines[0]} == '001  pending  '*'  first' && ${#lines[@]} == 2 ]]
  run -0 fm-task-inbox show a 002
  [[ $output == $'second\n--\n\\u001b[31mred' ]]
  run -75 fm-task-inbox wait a 1 --timeout 0.1
  fm-task-inbox ack a 1
  fm-task-inbox ack a 1
  [[ $(fm-task-inbox list a --all --json | jq -c 'map(.handled)') == '[true,false]' ]]
  fm-task-inbox ring a
  eventually is_handled a 002
  run -3 fm-task-inbox ring a
}

@test "a delivery id is stored once, and a body cannot pose as one" {
  spawn a
  printf 'x\ndelivery_id=d-1\n' | fm-task-inbox send a --no-ring -
  [[ $(fm-task-inbox send a --no-ring --delivery-id d-1 one) == */002.msg ]]
  fm-task-inbox ack a 2
  [[ $(fm-task-inbox send a --delivery-id d-1 two) == */handled/002.msg ]]
  [[ $(fm-task-inbox list a --all | wc -l) == 2 ]]
}

@test "senders at once get a number each, after the highest handled one" {
  spawn a
  mkdir -p "$STATE/a.inbox/handled"
  touch "$STATE/a.inbox/handled/997.msg"
  for n in 1 2 3 4 5 6; do FM_TASK_INBOX_LOCK_WAIT_SECS=60 fm-task-inbox send a --no-ring "n$n" 3>&- & done
  wait
  [[ $(fm-task-inbox list a --json | jq -c '[map(.seq), (map(.text) | sort)]') == '[[998,999,1000,1001,1002,1003],["n1","n2","n3","n4","n5","n6"]]' ]]
}

@test "a large instruction is kept byte for byte" {
  spawn a
  yes $'line with CRLF\r' | head -c 3000000 >"$SCRATCH/big"
  tail -c 3000000 "$(fm-task-inbox send a --no-ring --file "$SCRATCH/big")" | cmp - "$SCRATCH/big"
}

@test "no doorbell goes into a draft, copy mode or a shell" {
  spawn a
  tmux copy-mode -t "$(pane a)"
  run -0 fm-task-inbox send a hello
  [[ $output == *'copy mode'* ]]
  tmux copy-mode -q -t "$(pane a)"
  tmux send-keys -t "$(pane a)" -l 'half a thought'
  eventually eval 'screen a | grep -q "half a thought"'
  run -75 fm-task-inbox ring a
  [[ $output == *draft* ]]
  kill -KILL "$(worker_pid a)"
  eventually field_is a .agent dead
  run -75 fm-task-inbox ring a
  run ! eval 'screen a | grep -q "Firstmate instruction"'
}

@test "bad input gets one line, the right exit code and no change" {
  spawn a
  refuses 3 'no task b' fm-task-inbox send b hello
  refuses 2 'invalid task id' fm-task-inbox list .a
  refuses 2 'is empty' fm-task-inbox send a ' '
  refuses 2 'limit of 4 MiB' fm-task-inbox send a --file /dev/zero
  refuses 2 '--expect is one line' fm-task-inbox send a --expect $'file:a\nb' hello
  refuses 2 'faulty pattern' fm-task-inbox send a --expect 'status:(' hello
  refuses 2 'delivery id' fm-task-inbox send a --delivery-id 'a b' hello
  refuses 2 'unknown option --no-rnig' fm-task-inbox send a --no-rnig hello
  refuses 3 'no record 9' fm-task-inbox show a 9
  refuses 2 'not a record number' fm-task-inbox ack a ../a.meta
}
