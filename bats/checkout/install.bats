#!/usr/bin/env bats
# shellcheck disable=SC2154
load ../helpers/crew
load ../helpers/checkout

setup() {
  crew_setup
  stand_in_checkout dnth
  cd "$CHECKOUT" || return
}

# Every name, mode and byte, and the repository's settings.
tree_digest() {
  find . -path ./.git -prune -o -printf '%p %m\n' -type f -exec cksum {} + | sort | cksum
  cksum .git/config .git/info/*
}
is_ours() { [[ $("$1" --help) != bash* ]]; }
is_clean() { [[ -z $(git status --porcelain) ]]; }

@test "install leads every script to us, keeps the tree clean, and uninstall restores each byte" {
  chmod 775 bin/fm-watch.sh
  printf 'mine' >.git/info/exclude
  before=$(tree_digest)
  run -0 fm-custody install . --dry-run
  [[ $output == *'change bin/fm-spawn.sh'* && $(tree_digest) == "$before" ]]

  fm-custody install . --replace
  for name in watch spawn control task-inbox; do is_ours "bin/fm-$name.sh"; done
  cmp "$REPO/skills/fm-custody-recovery/SKILL.md" .agents/skills/fm-custody-recovery/SKILL.md
  is_clean
  [[ $(fm-custody install . --json | jq -c .edits) == '[]' ]]

  fm-custody uninstall .
  [[ $(tree_digest) == "$before" ]]
  is_clean
  [[ $(fm-custody uninstall .) == 'already uninstalled: '* ]]
}

@test "a shim keeps its pid however it is called, and a script can still be sourced" {
  fm-custody install . --replace
  # shellcheck disable=SC2016
  [[ $(bash -c '. bin/fm-watch.sh && own_function') == sourced ]]
  (cd bin && [[ $(bash fm-spawn.sh --help) != bash* ]])
  ln -s "$CHECKOUT" "$SCRATCH/link"
  cd "$SCRATCH/link"
  export PWD
  bin/fm-watch.sh >/dev/null 3>&- &
  eventually test -s "$STATE/.watch.lock/watcher-path"
  [[ $(<"$STATE/.watch.lock/pid") == "$!" && $(<"$STATE/.watch.lock/watcher-path") == "$SCRATCH/link/bin/fm-watch.sh" ]]
  kill "$!"
}

@test "a fast-forward updates a shimmed script, shims a new one, and leaves other worktrees alone" {
  git clone -q . "$SCRATCH/next"
  git rm -q bin/fm-stall-recovery.sh
  git commit -qm 'before the stall hook'
  git -C "$SCRATCH/next" pull -q
  git -C "$SCRATCH/next" revert --no-edit HEAD
  printf 'echo newer' >>"$SCRATCH/next/bin/fm-spawn.sh"
  git -C "$SCRATCH/next" commit -qam newer
  fm-custody install . --replace

  git pull -q --ff-only "$SCRATCH/next"
  grep -q 'added by fm-custody' bin/fm-stall-recovery.sh
  [[ $(bin/fm-spawn.sh a) == *newer ]]
  touch bin/*
  is_clean
  [[ $(fm-custody install .) == 'already installed: '* ]]
  git worktree add -q --detach "$SCRATCH/mate"
  diff -r "$SCRATCH/mate/bin" "$SCRATCH/next/bin"
  fm-custody uninstall .
  diff -r bin "$SCRATCH/next/bin"
}

@test "a local change to a script stays the user's own, unstaged" {
  echo '# mine' >>bin/fm-control.sh
  change=$(git diff)
  fm-custody install . --replace
  [[ $(git diff) == "$change" && $(git status --porcelain) == ' M bin/fm-control.sh' ]]
  git commit -qam mine
  run ! git grep fm-custody HEAD
  fm-custody uninstall .
  is_clean
}

@test "two worktrees of one repository are installed and uninstalled apart" {
  git worktree add -q --detach "$SCRATCH/mate"
  fm-custody install . --replace
  fm-custody install "$SCRATCH/mate" --replace
  fm-custody uninstall .
  cd "$SCRATCH/mate"
  touch bin/*
  is_ours bin/fm-spawn.sh
  is_clean
  fm-custody uninstall .
  run ! git config --get-regexp fm-custody
}

@test "a copy without git, at an awkward path, is installed too" {
  # shellcheck disable=SC2016
  copy=$SCRATCH/'it'\''s fm-é $(touch pwned)'
  mkdir "$copy"
  cp -r bin "$copy"
  cd "$copy"
  before=$(find . | sort)
  fm-custody install . --replace
  [[ $("$copy/bin/fm-spawn.sh" a --secondmate) == 'bash fm-spawn.sh <a> <--secondmate>' ]]
  is_ours "$copy/bin/fm-spawn.sh"
  fm-custody uninstall .
  [[ $(find . | sort) == "$before" ]]
}

@test "when fm-custody has gone, the checkout's own scripts run and say so" {
  mkdir "$SCRATCH/it's ours"
  cp -r "$REPO"/{bin,dist,skills} "$SCRATCH/it's ours"
  "$SCRATCH/it's ours/bin/fm-custody" install . --replace
  is_ours bin/fm-watch.sh
  rm -r "$SCRATCH/it's ours"
  PATH=${PATH//$FM_BIN:} run -0 --separate-stderr bin/fm-watch.sh
  [[ $output == 'bash fm-watch.sh <>' && $stderr == *'run fm-custody install again' ]]
  [[ $(fm-custody install . --json | jq -r '.edits[].path') == bin/.fm-custody/shim.sh ]]
}

@test "a plain install leaves scripts that we do not know in charge, and an inbox command of their own" {
  echo theirs >bin/fm-task-inbox.sh
  [[ $(fm-custody install . --json | jq -r .mode) == beside && $(<bin/fm-task-inbox.sh) == theirs ]]
  for name in watch spawn control; do run ! is_ours "bin/fm-$name.sh"; done
  [[ $(env -u FM_HOME bin/fm-custody.sh doctor) == *'mode: beside (its scripts are no revision'* ]]
  fm-custody uninstall .
  [[ $(<bin/fm-task-inbox.sh) == theirs ]]
}

@test "--replace lists what it would lose, refuses while that is configured, and gives way once it is" {
  # shellcheck disable=SC2016
  echo '# $CONFIG/crew-harness
    [ ! -f "$CONFIG/sandbox" ] || bin/fm-jail.sh "${FM_JAIL:-}" "${FM_POLL:-}"' >>bin/fm-spawn.sh
  sibling fm-jail.sh 'cat config/jail-rules'
  [[ $(fm-custody install . --replace --dry-run --json | jq -c .unknown) == \
    '{"config":["jail-rules","sandbox"],"settings":["FM_JAIL"],"scripts":["fm-jail.sh"]}' ]]
  configure sandbox on
  run -3 fm-custody install . --replace
  [[ $output == *'would ignore '*/config/sandbox* && ! -e bin/.fm-custody ]]
  rm "$FM_HOME/config/sandbox"
  fm-custody install . --replace
  [[ $(fm-custody install .) == *'mode: replacing'* ]]
  configure sandbox on
  [[ $(bin/fm-spawn.sh a "$PROJECT" 2>&1) == *'only its own scripts read config/sandbox'*'bash fm-spawn.sh <a>'* ]]
}

@test "what cannot be shimmed is refused before any change" {
  refuses 2 'not a FirstMate checkout' fm-custody install "$PROJECT"
  echo theirs >bin/fm-custody.sh
  refuses 3 'is not ours' fm-custody install .
  fm-custody uninstall .
  rm bin/fm-custody.sh
  sed -i 's/$/\r/' bin/fm-spawn.sh
  refuses 3 'LF line endings' fm-custody install .
  ln -sf fm-watch.sh bin/fm-spawn.sh
  refuses 3 'not a regular file' fm-custody install . --replace
  [[ ! -e bin/.fm-custody ]]
}
