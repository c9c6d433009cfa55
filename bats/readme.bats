#!/usr/bin/env bats
# The manual's commands, as they are written. Stand-ins answer for the agent, npm and systemd.
# shellcheck disable=SC2016  # the backquotes are Markdown's, and the variables are the stand-ins'
load helpers/crew

stand_in() {
  printf '#!/bin/sh\n%s\n' "$2" >"$SCRATCH/bin/$1"
  chmod +x "$SCRATCH/bin/$1"
}

setup() {
  crew_setup
  mv "$PROJECT" "$HOME/app"
  cd "$HOME/app" || exit
  printf '.env\nnode_modules\n' >.gitignore
  echo 'PORT=3000' >.env
  git add .
  git commit -qm ignore
  stand_in npm 'mkdir node_modules'
  stand_in loginctl :
  stand_in systemctl 'case $* in
    *restart*) fm-watch --follow >"$HOME/watch.log" 2>&1 & echo $! >"$HOME/watch.pid" ;;
    *disable*) kill "$(cat "$HOME/watch.pid")" ;;
  esac'
  local fix='test -f .env -a -d node_modules && touch fixed && git add fixed && git commit -qm fix'
  echo "run: $fix" >"$FM_STAND_IN_DIR/login.rest"
  echo 'run: echo "done: no index" >>~/crew/state/search.status' >"$FM_STAND_IN_DIR/search.rest"
}

# Runs a page's shell blocks, and gives the worker time wherever a reader would. tests/package.bats and CI run `make`.
follow_page() {
  {
    declare -f eventually
    echo 'at_rest() { grep -q "state=idle .* event=stop " ~/crew/state/login.busy-state && ! ls ~/crew/state/login.inbox/*.msg; }'
    sed -n '/^```sh$/,/^```$/p' "$REPO/$1" | grep -v '^```\|^make ' |
      sed -E '/^(fm-custody (status|report)|git merge)/i eventually at_rest'
  } >"$SCRATCH/page.sh"
  run -0 env -u FM_HOME -u FM_TASK_INBOX_GRACE_SECS bash -e "$SCRATCH/page.sh" 3>&-
  [[ -f $HOME/app/fixed && ! -e $HOME/crew/state/login.meta ]]
}

@test "the README's commands lead to merged work" {
  follow_page README.md
  [[ $output == *'now keeps a watcher'*'spawned login '*'1 task, none needs you'*'Retired login'* ]]
}

@test "the guide's commands lead to merged work" {
  follow_page docs/guide.md
  [[ $output == *'2 tasks, none needs you'*'Retired login'*'Retired search'*'no longer watches'* ]]
  [[ $(starts login) == 3 && -s $HOME/crew/alerts.txt && -s $HOME/crew.html ]]
}

@test "the reference names every verb" {
  for program in fm-task-inbox fm-control fm-base-sync fm-pr-sweep fm-custody; do
    for verb in $("$program" --help | grep -oP '^  \K[a-z-]+(?=  )'); do
      grep "^| .$program " "$REPO/docs/reference.md" | grep -q "[ \`]$verb\`" || { echo "$program $verb is missing"; false; }
    done
  done
}
